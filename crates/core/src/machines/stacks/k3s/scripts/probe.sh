#!/bin/sh
# Reports the Kubernetes that a machine has and, on our head, what its API server says.
echo '@@ k3s'
grep -hxE 'kubelet|k3s-server|k3s-agent|rke2' /proc/[0-9]*/comm 2>/dev/null | sed 's/^/found=a running /'
for path in /usr/local/bin/k3s /var/lib/rancher/k3s/server/db /etc/kubernetes/kubelet.conf; do
    if [ -e $path ]; then echo "found=$path"; fi
done
[ ! -s /etc/rancher/node/password ] || echo has_password=yes
if [ -f /etc/inspan/k3s/server-token ] && [ ! -r /etc/inspan/k3s/server-token ] && [ ! -r /etc/rancher/k3s/k3s.yaml ]; then
    printf '@@ system\nscheduler_closed=yes\n'
elif [ -f /etc/inspan/k3s/server-token ]; then
    sed 's/^/version=/' /var/lib/rancher/k3s/.inspan
    echo '@@ k3s_server'
    ask() { timeout 30 /usr/local/bin/k3s kubectl --kubeconfig=/etc/rancher/k3s/k3s.yaml --cache-dir=/run/k3s/cache get "$@"; }
    ready='{.status.conditions[?(@.type=="Ready")].status}' gpus='{.status.allocatable.nvidia\.com/gpu}'
    if nodes=$(ask nodes -o jsonpath="{range .items[*]}{.metadata.name}|$ready|$gpus|{.spec.unschedulable}{'\n'}{end}"); then
        echo '@@ k3s_nodes' && echo "$nodes" | cut -d'|' -f1-3
        echo '@@ k3s_cordoned' && echo "$nodes" | sed -n 's/|.*|true$//p'
        pod='{.spec.nodeName}|{.metadata.ownerReferences[0].kind}|{.metadata.namespace}/{.metadata.name}'
        pod="$pod|{.spec.containers[*].resources.limits.nvidia\\.com/gpu}"
        unfinished=status.phase!=Succeeded,status.phase!=Failed,metadata.namespace!=kube-system
        if pods=$(ask pods --all-namespaces --field-selector=$unfinished --selector='!inspan/output-of' -o jsonpath="{range .items[*]}$pod{'\n'}{end}"); then
            echo '@@ k3s_pods' && echo "$pods" | cut -d'|' -f1-3
            echo '@@ k3s_requests' && echo "$pods" | cut -d'|' -f1,4
        else
            printf '@@ k3s_pods\n@@ k3s_pods_failed\n'
        fi
    fi
fi
# Pods outlive k3s. containerd keeps such a file for as long as it has the container.
echo '@@ k3s_traces'
for spec in /run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io/*/config.json; do
    if [ ! -f "$spec" ] || [ ! -d /etc/inspan/k3s ]; then continue; fi
    label() { sed -n "s/.*\"io.kubernetes.cri.sandbox-$1\": *\"\([^\"]*\)\".*/\1/p" "$spec"; }
    # A job's keeper is no work of its own.
    echo "$(label namespace)/$(label name)" | grep -vE '^kube-system/|^default/job-[0-9a-f]+-output-'
done
echo '@@ k3s_nccl'
cat /etc/environment /etc/nccl.conf 2>/dev/null | grep -E '^NCCL_(IB|NET_GDR)_[A-Z0-9_]+=' | tr -d '"'
