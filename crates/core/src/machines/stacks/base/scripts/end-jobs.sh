#!/bin/sh
# Each watcher gives its task ten seconds to end, and then kills it.
find_tasks | cut -d' ' -f1 | xargs -r kill 2>/dev/null
deadline=$(($(date +%s) + 30))
while [ -n "$(find_tasks)" ] && [ "$(date +%s)" -lt $deadline ]; do sleep 0.2; done
