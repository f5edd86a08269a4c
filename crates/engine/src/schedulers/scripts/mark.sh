#!/bin/sh
# As root on the head: notes that NODE is drained for REASON. With an empty reason, forgets that.
set -e
marks=/var/lib/inspan-drained
[ -n "$2" ] || exec rm -f "$marks/$1"
if [ -f /etc/inspan/ray/start.sh ] && ! grep -q $marks /etc/inspan/ray/start.sh; then
    echo "This Ray was set up before nodes could be drained. Run \`inspan up\` first." >&2
    exit 1
fi
install -d -m 755 $marks
umask 022
printf '%s\n' "$2" >"$marks/.$1"
sync "$marks/.$1"
mv "$marks/.$1" "$marks/$1"
