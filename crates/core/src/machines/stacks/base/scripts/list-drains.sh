#!/bin/sh
# On the head: prints NODE|REASON for each drained node of the base or of Ray. Any user may.
for mark in /var/lib/inspan-drained/node-*; do
    if [ -f "$mark" ] && read -r reason <"$mark"; then printf '%s|%s\n' "${mark##*/}" "$reason"; fi
done
