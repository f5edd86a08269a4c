#!/bin/sh
# Undoing it leaves the history and the count of GPU-hours, which are data.
kept=/var/lib/inspan-monitoring
case $ACTION in
    check) [ -d $kept ] ;;
    apply) mkdir -p $kept ;;
    undo) rm -rf /run/inspan-monitoring $kept/alerts && { rmdir $kept/stalls $kept 2>/dev/null || true; } ;;
esac
