#!/bin/sh
# A Ray before 2.52 gives its dashboard 20 seconds, which a busy machine misses, and then goes on without waiting.
deadline=$(($(date +%s) + 180))
until ray_http 127.0.0.1:8265 /etc/inspan/ray/token GET /api/version </dev/null | grep -q '^HTTP/1.. 200'; do
    if [ "$(date +%s)" -ge $deadline ]; then
        tail -qn 6 /var/lib/inspan-ray/ray/session_latest/logs/dashboard.log /var/lib/inspan-ray/ray/session_latest/logs/dashboard.err
        echo "Ray's dashboard does not answer."
        exit 1
    fi
    sleep 0.5
done
