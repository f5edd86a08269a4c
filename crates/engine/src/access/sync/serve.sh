#!/bin/sh
# The cluster's half of a sync. The first line of input has the options that the other rsync gives its server. A login may
# print a greeting, so the protocol begins after a line of MARKER.
# Arguments: PATH, MARKER, and a FOLDER to make first, or nothing.
read -r options || exit 1
[ -z "$3" ] || mkdir -p -- "$3" || exit 1
printf '\n%s\n' "$2"
set -f
# shellcheck disable=SC2086 # They are several words, and none holds a name.
exec rsync $options . "$1"
