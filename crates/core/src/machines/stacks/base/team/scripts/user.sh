#!/bin/sh
# An account with no password. One that is there already is left as it is, and a home is never removed.
# Arguments: NAME ID HOME.
set -e
case $ACTION in
    check) [ "$(id -u "$1")" = "$2" ] ;;
    apply)
        [ "$(getent group "$1" | cut -d: -f3)" = "$2" ] || groupadd --gid "$2" "$1"
        mkdir -p "${3%/*}"
        # Anyone can make a folder in /shared, and its owner could swap the homes in it.
        owner=$(stat -c %U "${3%/*}")
        if [ -f "/etc/inspan/authorized_keys/$owner" ] && [ "$owner" != "$(stat -L -c %U /shared)" ]; then
            echo "${3%/*} belongs to $owner. Move it away, or give it to root." && exit 1
        fi
        if [ ! -d "$3" ]; then
            cp -rT /etc/skel "$3.new" && chown -R "$2:$2" "$3.new" && chmod 750 "$3.new" && mv -T "$3.new" "$3"
        fi
        # "*" matches no password; the default would also lock the account for keys.
        useradd --uid "$2" --gid "$2" --no-create-home --home-dir "$3" --shell /bin/bash --password '*' "$1"
        ;;
    undo)
        if [ "$(id -u "$1" 2>/dev/null)" = "$2" ]; then userdel --force "$1" 2>&1; fi
        if [ "$(getent group "$1" | cut -d: -f3)" = "$2" ]; then groupdel "$1"; fi
        ;;
esac
