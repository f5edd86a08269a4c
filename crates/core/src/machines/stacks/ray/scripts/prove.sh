#!/bin/sh
# Runs the Python PROGRAM as USER, with ARGUMENT. Arguments: USER PROGRAM ARGUMENT CUDA_PROGRAM [DRAIN_REASON].
if [ -n "${5:-}" ]; then
    printf '%s\n' "It is drained: $5. \`inspan undrain -w NODE\` returns it; then run \`up\` again."
    exit 1
fi
deadline=$(($(date +%s) + 240))
# After the head restarts, a worker's Ray takes a moment to notice and join again.
until said=$(timeout -k 5 400 setpriv --reuid="$1" --regid="$(id -g "$1")" --init-groups --reset-env \
    env INSPAN_CUDA="$4" /opt/inspan/ray/bin/python -c "$2" "$3" 2>&1); do
    if [ "$(date +%s)" -ge $deadline ] || echo "$said" | grep -q '^Ray has'; then
        journalctl -q --no-pager -o cat -n 6 -u inspan-ray.service
        echo "$said" | tail -n 6
        exit 1
    fi
    sleep 1
done
