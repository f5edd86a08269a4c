#!/bin/bash
# On a k3s head: keeps new pods off NODES until standard input ends.
IFS=, read -ra nodes <<<"$1"
trap 'k3s kubectl taint nodes "${nodes[@]}" inspan/check- >/dev/null 2>&1' EXIT
k3s kubectl taint --overwrite nodes "${nodes[@]}" inspan/check=:NoSchedule >&2 || exit 1
echo @held
cat >/dev/null
