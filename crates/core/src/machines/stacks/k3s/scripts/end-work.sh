#!/bin/sh
# Ends k3s and its pods, which outlive it, and takes back their mounts, links and firewall rules. Argument: UNIT.
set -e
systemctl stop "$1" 2>/dev/null || true

pods=$(grep -ls kubepods /proc/[0-9]*/cgroup | cut -d/ -f3) || true
shims=$(find /proc/[0-9]*/exe -maxdepth 0 -lname '/var/lib/rancher/k3s/data/*' 2>/dev/null | cut -d/ -f3) || true
# On a machine that is itself a pod, every process would match.
if grep -qs kubepods /proc/1/cgroup; then pods=; fi
for process in $pods $shims; do kill -KILL "$process" 2>/dev/null || true; done

awk '$2 ~ "^(/run/k3s|/var/lib/kubelet|/var/lib/rancher/k3s/agent)/|^/run/netns/cni-" { print $2 }' /proc/mounts | sort -r |
    while read -r mount; do umount -l "$mount" || true; done
rm -f /run/netns/cni-*
for link in cni0 flannel.1 flannel-wg kube-ipvs0; do ip link delete $link 2>/dev/null || true; done

PATH=$PATH:/var/lib/rancher/k3s/data/current/bin/aux
for tables in iptables ip6tables; do
    if rules=$($tables-save 2>/dev/null) && echo "$rules" | grep -qE 'KUBE-|CNI-|FLANNEL'; then
        echo "$rules" | grep -vE 'KUBE-|CNI-|FLANNEL' | $tables-restore
    fi
done
