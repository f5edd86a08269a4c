#!/bin/sh
# Unpacks the environment in CONDA. Argument: the package and version that it holds.
set -e
prefix=/opt/inspan/apptainer
case $ACTION in
    check) [ "$(cat $prefix/.inspan)" = "$1" ] ;;
    apply)
        rm -rf $prefix
        mkdir -p $prefix
        tar -x --no-same-owner -f "$CONDA" -C $prefix
        # A minimal system has no time zone, and Apptainer stops at a file that it cannot mount.
        [ -e /etc/localtime ] || sed -i '\|^bind path = /etc/localtime|d' $prefix/etc/apptainer/apptainer.conf
        $prefix/bin/apptainer --version
        echo "$1" >$prefix/.inspan
        ;;
    undo) rm -rf $prefix && { rmdir /opt/inspan 2>/dev/null || true; } ;;
esac
