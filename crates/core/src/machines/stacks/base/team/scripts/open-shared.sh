#!/bin/sh
# Lets all make folders in /shared, as in /tmp, unless each USER can already, or neither root nor LOGIN may change that.
# Arguments: LOGIN USER...
login=$1
shift
as() {
    user=$1
    shift
    timeout -k 1 30 setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups "$@"
}

is_open() { for name; do as "$name" test -w /shared || return 1; done; }

set_mode() { as root chmod "$1" /shared 2>/dev/null || as "$login" chmod "$1" /shared; }

case $ACTION in
    check)
        mode=$(timeout -k 1 30 stat -L -c %a /shared) || exit 1
        # Storage that squashes root, and is someone else's.
        as root test -w /shared || as "$login" test -O /shared || exit 0
        is_open "$@" || { echo "$mode" && exit 1; }
        ;;
    apply) set_mode a+rwxt ;;
    undo) [ -z "$BEFORE" ] || [ ! -d /shared ] || set_mode "$BEFORE" ;;
esac
