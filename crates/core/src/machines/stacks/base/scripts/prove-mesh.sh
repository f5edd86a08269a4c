#!/bin/sh
# Succeeds once the head's sshd answers through the mesh. Arguments: ADDRESS SSH_PORT MESH_PORT.
deadline=$(($(date +%s) + 60))
until ssh-keyscan -T 3 -p "$2" "$1" 2>/dev/null | grep -q .; do
    if [ "$(date +%s)" -ge $deadline ]; then
        echo "The head does not answer at $1 through the mesh. Let UDP port $3 through between the hosts, in the provider's firewall too."
        exit 1
    fi
    sleep 0.5
done
