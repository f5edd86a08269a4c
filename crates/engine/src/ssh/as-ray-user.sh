#!/bin/sh
# Runs LINE as the owner of Ray's token, where sudo allows that. Arguments: TOKEN_FILE REFUSAL LINE.
if [ -r "$1" ] || [ ! -e "$1" ]; then exec sh -c "$3"; fi
owner=$(stat -c %U "$1")
sudo -n -u "$owner" true 2>/dev/null || { echo "$2" >&2 && exit 1; }
# shellcheck disable=SC2016
exec sudo -n -H -u "$owner" sh -c 'cd && exec sh -c "$1"' inspan "$3"
