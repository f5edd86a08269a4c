#!/bin/sh
# Succeeds once each node is ready and has its GPUs allocatable. Arguments: NODE=GPUS...
kube() { timeout 30 /usr/local/bin/k3s kubectl --kubeconfig=/etc/rancher/k3s/k3s.yaml --cache-dir=/run/k3s/cache "$@"; }

# Prints a line for each node that is not there yet.
lacking() {
    ready='{.status.conditions[?(@.type=="Ready")].status}' gpus='{.status.allocatable.nvidia\.com/gpu}'
    kube get nodes -o jsonpath="{range .items[*]}{.metadata.name}|$ready|$gpus{'\n'}{end}" | awk -F'|' -v wanted="$*" '
        { ready[$1] = $2; gpus[$1] = $3 + 0 }
        END {
            count = split(wanted, pairs, " ")
            for (i = 1; i <= count; i++) {
                split(pairs[i], pair, "=")
                node = pair[1]
                if (!(node in ready)) print node " has not joined."
                else if (ready[node] != "True") print node " is not ready."
                else if (gpus[node] < pair[2]) print node " has " gpus[node] " of its " pair[2] " GPUs allocatable."
            }
        }'
}

# Prints why pods of the device plugin cannot run.
stuck() {
    waiting='{.status.containerStatuses[0].state.waiting'
    kube get pods --namespace=kube-system --selector=app.kubernetes.io/name=nvidia-device-plugin \
        -o jsonpath="{range .items[*]}The device plugin on {.spec.nodeName}: $waiting.reason} $waiting.message}{'\n'}{end}" |
        grep -E 'ErrImage|BackOff|Error'
}

start=$(date +%s) since=
while said=$(lacking "$@") && [ -n "$said" ]; do
    now=$(date +%s)
    if why=$(stuck); then since=${since:-$now}; else since=; fi
    if [ $((now - start)) -ge 420 ] || [ $((now - ${since:-$now})) -ge 45 ]; then
        kube get events --namespace=kube-system --field-selector=type=Warning --no-headers 2>/dev/null | tail -n 3
        printf '%s\n' "$why" "$said" | tail -n 10
        exit 1
    fi
    sleep 1
done
