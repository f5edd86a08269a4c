#!/bin/sh
# Succeeds if this node's own name leads to ADDRESS and each USER can log in to NODE. Arguments: NODE ADDRESS USER...
node=$1 address=$2
shift 2
name=$(uname -n)
name=${name%%.*}
found=$(getent ahostsv4 "$name" | awk '{ print $1; exit }')
if [ "$name" != localhost ] && [ "$found" != "$address" ]; then
    echo "$name resolves to ${found:-nothing}, not $address; correct /etc/hosts or /etc/nsswitch.conf."
    exit 1
fi
# The other node may be reloading its sshd, which then refuses or drops connections for a moment.
deadline=$(($(date +%s) + 20))
for user; do
    until said=$(timeout 60 setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups --reset-env \
        ssh -n -o BatchMode=yes -o ConnectTimeout=15 "$node" true 2>&1); do
        case $said in
            *'Connection refused'* | *'Connection reset'* | *kex_exchange_identification*)
                [ "$(date +%s)" -ge $deadline ] || { sleep 0.3 && continue; }
                ;;
        esac
        printf '%s\n' "$said" "$user cannot log in to $node."
        exit 1
    done
done
