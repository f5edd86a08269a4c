#!/bin/sh
# Has Ray's Python load the module PROGRAM at each start. Nothing restarts for it. Arguments: STAMP PROGRAM.
set -e
for folder in /opt/inspan/ray/lib/python*/site-packages; do
    case $ACTION in
        check) [ -x /opt/inspan/ray/bin/python ] && [ -s "$folder/inspan_guard.py" ] && grep -qx "# $1" "$folder/inspan_guard.pth" || exit 1 ;;
        apply)
            printf %s "$2" >"$folder/inspan_guard.new"
            chmod 644 "$folder/inspan_guard.new"
            mv "$folder/inspan_guard.new" "$folder/inspan_guard.py"
            printf '# %s\nimport inspan_guard\n' "$1" >"$folder/inspan_guard.pth"
            chmod 644 "$folder/inspan_guard.pth"
            ;;
        undo) rm -f "$folder/inspan_guard.pth" "$folder/inspan_guard.py" ;;
    esac
done
