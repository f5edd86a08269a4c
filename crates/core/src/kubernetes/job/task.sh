#!/bin/sh
# One pod's part of a job. Arguments: NODE_SETTINGS, the Perl that copies its output or nothing, COMMAND...
# One stream keeps its lines in order.
exec 2>&1
settings=$1 copier=$2
shift 2
# shellcheck source=/dev/null
[ ! -f "$settings" ] || . "$settings"
if [ -n "${INSPAN_WORKDIR:-}" ]; then
    # shellcheck disable=SC2086 # It may be a pattern.
    cat $INSPAN_WORKDIR | tar -xzof - -C /inspan/own && cd /inspan/own/work || exit
    unset INSPAN_WORKDIR
fi
if [ -n "$copier" ] && PERL_BADLANG=0 perl -MIO::Socket::INET -MPOSIX -e 1 2>/dev/null; then
    # shellcheck disable=SC2016
    PERL_BADLANG=0 exec perl -e "$copier" -- sh -c 'exec "$@"' inspan "$@"
fi
[ -z "${INSPAN_STALL_TIMEOUT:-}" ] || echo 'inspan: --stall-timeout has no effect: it needs Perl in the image, and the pod that keeps the output.'
exec "$@"
