#!/bin/sh
# Links PATH to /etc/inspan.
set -e
case $ACTION in
    check) [ "$(readlink "$1")" = /etc/inspan ] ;;
    apply)
        if [ -e "$1" ] || [ -L "$1" ]; then
            echo "$1 already exists; move it away, or give the link another path"
            exit 1
        fi
        mkdir -p "$(dirname "$1")"
        ln -s /etc/inspan "$1"
        ;;
    undo) [ "$(readlink "$1")" != /etc/inspan ] || rm "$1" ;;
esac
