#!/bin/sh
# Adds lines to FILE, as USER, since root may be squashed there. They are never taken back.
# Arguments: FILE USER NAME=ID...
file=$1 user=$2
shift 2
as_user() { timeout -k 1 30 setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups "$@"; }
[ "$ACTION" != undo ] || exit 0
kept=$(as_user grep -sxE '[a-z0-9_-]+=[0-9]+' "$file") || [ $? -le 2 ] || exit 1
missing=$(printf '%s\n' "$@" | grep -vxF "$kept") || exit 0
[ "$ACTION" = apply ] || exit 1
umask 022
set -e
as_user mkdir -p "${file%/*}"
# Another cluster on the same storage may have another login user, who can replace the file but not add to it.
as_user rm -f "$file.new"
printf '%s\n' ${kept:+"$kept"} "$missing" | as_user dd of="$file.new" conv=excl,fsync status=none
as_user mv -fT "$file.new" "$file"
