#!/bin/sh
# Deletes the Node objects of machines that have left the cluster. Arguments: LABEL, then the members.
set -e
label=$1
shift
kube() { timeout 60 /usr/local/bin/k3s kubectl --kubeconfig=/etc/rancher/k3s/k3s.yaml --cache-dir=/run/k3s/cache "$@"; }
[ "$ACTION" != undo ] || exit 0
known=$(kube get nodes --selector="$label" --output=name)
for node in $known; do
    case " $* " in *" ${node#node/} "*) continue ;; esac
    [ "$ACTION" = apply ] || exit 1
    kube delete "$node" --wait=false
done
