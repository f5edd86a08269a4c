#!/bin/sh
for folder in /usr/lib/*/pmix2/lib; do link=$folder/libpmix.so; done
case $ACTION in
    check) [ -e "$link" ] ;;
    apply) [ ! -e "$link.2" ] || ln -s libpmix.so.2 "$link" ;;
    undo) dpkg -S "$link" >/dev/null 2>&1 || rm -f "$link" ;;
esac
