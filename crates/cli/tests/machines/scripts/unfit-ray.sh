#!/bin/bash
# For SETUP_COMMAND: gives the Ray on the path a fault that keeps it from being closed. Argument: the fault.
# shellcheck disable=SC2317 # ray.sub calls these.
case $1 in
    ancient) ray() { echo 'ray, version 2.9.3'; } ;;
    isolated) ray() { python -I "$(type -P ray)" "$@"; } ;;
    bare)
        mkdir "$RAY_TMPDIR/bin"
        ln -s /usr/bin/* "$RAY_TMPDIR/bin"
        rm "$RAY_TMPDIR/bin/openssl"
        PATH=${PATH%%:*}:$RAY_TMPDIR/bin
        ;;
esac
