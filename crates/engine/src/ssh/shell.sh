#!/bin/sh
# The far end of a long-lived root shell. Lines that start with the marker are ours; the rest is a step's output.
# Its argument is the marker.
marker=$1 login=$INSPAN_LOGIN connection=$INSPAN_CONNECTION
unset INSPAN_LOGIN INSPAN_CONNECTION
umask 022
export LC_ALL=C PATH="/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:$PATH"
cd / || exit

finish() {
    printf '\n%s end %s\n' "$marker" "$1"
    [ "$1" = 0 ] || failed=yes
}

note() { printf '\n%s note %s\n' "$marker" "$*"; }

begin() { failed=; }

# After a failure the rest of the batch is skipped. A step has neither the lock nor our input to hand on.
step() {
    [ -z "$failed" ] || return 0
    (
        exec 9>&- </dev/null 2>&1
        set -e
        eval "$1"
    )
    finish $?
}

probe() { timeout -k 5 120 sh -c "$1" inspan "$login" "$connection" 2>/dev/null || true; }

# The kernel frees the lock when this shell ends, which after a killed run is when its current step does.
# Arguments: HOLDER STATE RUN. One run at a time has a local STATE, so another run with ours is dead and worth a wait.
lock() {
    exec 9>>/run/inspan.lock
    waited=0
    until flock -w 1 9; do
        case $(sed 1d /run/inspan.lock) in
            "$2 $3") limit=0 ;;
            "$2 "*) limit=900 whose='an interrupted run, until its last step ends' ;;
            *) limit=20 whose='another run, in case it was interrupted' ;;
        esac
        waited=$((waited + 1))
        if [ "$waited" -gt "$limit" ]; then
            sed 1q /run/inspan.lock
            finish 1
            return
        fi
        note "waiting for the lock of $whose"
    done
    printf '%s\n' "$1 (since $(date -u '+%F %T') UTC, as process $$)" "$2 $3" >/run/inspan.lock
    finish 0
}

unlock() {
    exec 9>&-
    finish 0
}
