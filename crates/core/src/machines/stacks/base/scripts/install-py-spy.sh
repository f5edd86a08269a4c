#!/bin/sh
# Unpacks PY_SPY, if it could be had. Either way the next `up` has nothing to do. Argument: the version.
set -e
prefix=/opt/inspan/py-spy
case $ACTION in
    check) [ "$(cat $prefix/version)" = "$1" ] ;;
    apply)
        mkdir -p $prefix
        if [ -n "${PY_SPY:-}" ]; then
            gzip -d <"$PY_SPY" >$prefix/draft && chmod 755 $prefix/draft && mv $prefix/draft $prefix/py-spy
        fi
        echo "$1" >$prefix/version
        ;;
    undo) rm -rf $prefix && { rmdir /opt/inspan 2>/dev/null || true; } ;;
esac
