#!/bin/sh
# Succeeds if this node sees the head's /shared and USER can write there.
as_user() { timeout -k 2 30 setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups "$@"; }
user=$1
# A network file system may remember an old version for a minute.
deadline=$(($(date +%s) + 70))
until as_user cmp -s /shared/hostfile /etc/inspan/hostfile; do
    if [ "$(date +%s)" -ge $deadline ]; then
        echo '/shared here is not the folder that the head has: the hostfile written there does not show.'
        echo 'Mount the same storage on every node, or write "shared: none".'
        exit 1
    fi
    sleep 0.5
done
file=$(as_user mktemp /shared/.inspan-XXXXXX) || { echo "$user cannot write to /shared; change its owner or mode."; exit 1; }
as_user rm "$file"
