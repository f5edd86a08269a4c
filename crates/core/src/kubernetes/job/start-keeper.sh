#!/bin/sh
# Arguments: watch-pods.pl and its three, then keep-output.pl and its three. The log is the keeper's alone.
perl -e "$1" "$2" "$3" "$4" >/dev/null 2>&1 &
shift 4
exec perl -e "$@"
