#!/bin/sh
# Written by inspan. Brings INTERFACE up with ADDRESS, or brings its peers up to date.
set -e
cd /etc/inspan/mesh
if [ ! -e "/sys/class/net/$1" ]; then
    ip link add "$1" type wireguard 2>/dev/null || "$(command -v wireguard-go || command -v wireguard)" "$1"
    wg set "$1" private-key key
    ip address add "$2" dev "$1"
    # WireGuard adds up to 80 bytes, and some clouds carry only 1460.
    ip link set "$1" mtu 1380 up
fi
wg addconf "$1" peers.conf
for peer in $(wg show "$1" peers); do
    grep -qF "$peer" peers.conf || wg set "$1" peer "$peer" remove
done
