#!/bin/sh
# Written by inspan. k3s does not start without a default route, so this adds one that leads nowhere.
# Argument: "start" or "stop".
set -e
link=cni-nowhere
ip link delete $link 2>/dev/null || true
[ "$1" = start ] || exit 0
# Not every kernel has dummy links, and a bridge with no ports does as well.
ip link add $link type dummy 2>/dev/null || ip link add $link type bridge
ip link set $link up
# These addresses are kept for documentation. Any real route has a lower metric.
ip address add 203.0.113.254/31 dev $link
ip route add default via 203.0.113.255 dev $link metric 50000
