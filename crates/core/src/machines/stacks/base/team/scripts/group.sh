#!/bin/sh
# Makes USER a member of GROUP. None is made here, since its id could differ between nodes. Arguments: USER GROUP.
is_member() { id -nG "$1" 2>/dev/null | tr ' ' '\n' | grep -qxF "$2"; }
case $ACTION in
    check) is_member "$@" ;;
    apply)
        if ! getent group "$2" >/dev/null; then
            echo "There is no group $2 here. Correct \`groups\`, or make it with one id on every node: groupadd --gid ID $2"
            exit 1
        fi
        gpasswd --add "$1" "$2"
        ;;
    undo) if is_member "$@"; then gpasswd --delete "$1" "$2"; fi ;;
esac
