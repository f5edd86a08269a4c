#!/bin/sh
# Brings back the dashboard of a running Ray, which a restart of the unit would do only at the cost of every job.
# Arguments: USER PROGRAM.
answers() { ray_http 127.0.0.1:8265 /etc/inspan/ray/token GET /api/version </dev/null | grep -q '^HTTP/1.. 200'; }
processes() { grep -slzE "$1" /proc/[0-9]*/cmdline | xargs -r grep -slF /var/lib/inspan-ray/ | cut -d/ -f3; }
family() { echo "$1" && grep -slx "PPid:.$1" /proc/[0-9]*/status | cut -d/ -f3 | while read -r child; do family "$child"; done; }

raylet=$(processes '/raylet/raylet$' | head -n 1)
# A Ray that is not running brings its dashboard when it starts.
[ "$ACTION" != undo ] && [ -n "$raylet" ] || exit 0
if [ "$ACTION" = check ]; then answers; exit; fi

# The old one may only hang, and so hold the port.
for old in $(processes '/ray/dashboard/dashboard\.py$'); do
    family "$old" | xargs kill -KILL 2>/dev/null
    timeout 10 tail --pid="$old" -s 0.1 -f /dev/null
done
log=/var/lib/inspan-ray/ray/session_latest/logs/dashboard
# shellcheck disable=SC2016
setsid -f setpriv --reuid="$1" --regid="$(id -g "$1")" --init-groups --reset-env bash -c 'cd; set -a
    . /etc/inspan/ray/client.env; . /etc/inspan/ray/node.sh
    exec /opt/inspan/ray/bin/python -c "$1" "$2" >>"$3.err" 2>&1' inspan "$2" "$raylet" $log </dev/null >/dev/null 2>&1
deadline=$(($(date +%s) + 180))
until answers; do
    if [ "$(date +%s)" -ge $deadline ]; then
        tail -qn 6 $log.log $log.err
        echo "Ray's dashboard did not come back."
        exit 1
    fi
    sleep 0.5
done
