#!/bin/sh
# Says what PATH leads to, and whether rsync is there. Argument: PATH.
printf '\n@@ found\n'
if [ -d "$1" ]; then
    echo kind=folder
elif [ -f "$1" ]; then
    echo kind=file
elif [ -e "$1" ] || [ -L "$1" ]; then
    echo kind=other
fi
! command -v rsync >/dev/null || echo rsync=yes
