#!/bin/sh
# Makes /shared a folder that USER can write. One that holds files keeps its owner, and is never removed.
is_empty() { [ -z "$(ls -A /shared)" ]; }
case $ACTION in
    check)
        # Without touching the mount, which hangs while its server is away.
        if [ "$1" = root ] && grep -q ' /shared ' /proc/mounts; then exit 0; fi
        [ -d /shared ] || { echo absent; exit 1; }
        setpriv --reuid="$1" --regid="$(id -g "$1")" --init-groups test -w /shared || ! is_empty ||
            { stat -c %u:%g /shared; exit 1; }
        ;;
    apply) mkdir -p /shared && chown "$1:" /shared ;;
    undo)
        if [ -d /shared ] && is_empty; then
            if [ "$BEFORE" = absent ]; then rmdir /shared; else chown "$BEFORE" /shared; fi
        fi
        ;;
esac
