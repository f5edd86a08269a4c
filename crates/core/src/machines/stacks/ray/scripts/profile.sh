#!/bin/sh
# Written by inspan: lets a Ray client in any Python environment find this cluster.
if [ -r /etc/inspan/ray/token ]; then
    set -a
    # shellcheck source=/dev/null
    . /etc/inspan/ray/client.env
    set +a
fi
