#!/bin/sh
# Argument: what KNOWN_FAILURES is.
set -e
table=/etc/inspan/monitoring/known-failures
case $ACTION in
    check) [ "$(cat $table.version)" = "$1" ] ;;
    apply) install -D -m 644 "$KNOWN_FAILURES" $table.json && echo "$1" >$table.version ;;
    undo) rm -f $table.json $table.version && { rmdir ${table%/*} /etc/inspan 2>/dev/null || true; } ;;
esac
