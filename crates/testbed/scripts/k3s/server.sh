#!/bin/bash
# What only `k3s server` does: the control plane, the admission of agents, and the folder of manifests.

manifests=$DATA/server/manifests
declare -A applied=()

write_tokens() (
    umask 077
    token=$(secret_from token "${K3S_TOKEN:-}")
    saved=$(cat ../token 2>/dev/null) || saved=
    token=${token#K10*::server:} saved=${saved#K10*::server:}
    [ -z "$token" ] || [ -z "$saved" ] || [ "$token" = "$saved" ] ||
        fail 'bootstrap data already found and encrypted with different token'
    token=${token:-${saved:-$(openssl rand -hex 16)}}
    agent_token=$(secret_from agent-token "$token")
    prefix=K10$(sha256sum <ca.crt | cut -c1-64)
    echo "$prefix::server:$token" >../token
    echo "$prefix::node:$agent_token" >../agent-token
    ln -sf token ../node-token
    printf '%s,k3s-agent,k3s-agent\n' "$(bearer server "$token")" "$(bearer node "$agent_token")" >tokens.csv
)

certificate_names() {
    local name names=DNS:$NODE_NAME
    for name in "$NODE_IP" "$1" "${SERVICE_RANGE%.*}.1" $(setting bind-address) $(setting tls-san | tr , ' '); do
        if [[ $name =~ ^[0-9.]+$|: ]]; then names+=,IP:$name; else names+=,DNS:$name; fi
    done
    echo "$names"
}

start_server() {
    local bind advertised own flags
    POD_RANGE=$(setting cluster-cidr 10.42.0.0/16) SERVICE_RANGE=$(setting service-cidr 10.43.0.0/16)
    DNS_IP=$(setting cluster-dns "${SERVICE_RANGE%.*}.10")
    bind=$(setting bind-address 0.0.0.0) advertised=$(setting advertise-address "$NODE_IP")
    own=${bind/#0.0.0.0/127.0.0.1}
    install -d -m 700 "$DATA/server" "$DATA/server/tls" "$manifests"
    cd "$DATA/server/tls" || return
    make_credentials "$(certificate_names "$advertised")"
    write_tokens

    mapfile -t flags < <(flags_from kube-apiserver-arg)
    DATASTORE=$DATA/server/db start_api_server "https://$own:6443" "$SERVICE_RANGE" --bind-address="$bind" --advertise-address="$advertised" \
        --token-auth-file=tokens.csv "${flags[@]}"
    # k3s listens on loopback too, whatever it is bound to.
    [ "$own" = 127.0.0.1 ] || start socat TCP-LISTEN:6443,bind=127.0.0.1,fork,reuseaddr,nodelay "TCP:$own:6443,nodelay"
    mapfile -t flags < <(flags_from kube-controller-manager-arg)
    start_controllers --allocate-node-cidrs --cluster-cidr="$POD_RANGE" "${flags[@]}"

    mkdir -p /etc/rancher/k3s
    print_kubeconfig default "https://$own:6443" |
        install -m "$(setting write-kubeconfig-mode 600)" /dev/stdin /etc/rancher/k3s/k3s.yaml
    kubectl apply --server-side --filename="$KIT/k3s/admission.yaml"
    kubectl create secret generic k3s-join --namespace=kube-system --from-file=ca.crt --from-file=kubeconfig \
        --from-literal="ranges=$POD_RANGE $SERVICE_RANGE $DNS_IP" --dry-run=client --output=json |
        kubectl apply --server-side --filename=-
    [[ ,$(setting disable), == *,runtimes,* ]] || cp "$KIT/k3s/runtimes.yaml" "$manifests/"
    cp ca.crt "$DATA/agent/"
    apply_manifests
}

# Applies each file that is new or changed. One that fails is tried again, and a deleted one leaves its objects.
apply_manifests() {
    local file digest
    while read -r digest file; do
        if [ "${applied[$file]:-}" = "$digest" ] || [ -e "$file.skip" ]; then continue; fi
        if [[ ${file##*/} == *_* ]]; then
            log "$file is not applied: its name is not a valid object name"
        else
            kubectl apply --server-side --force-conflicts --field-manager=deploy@k3s --filename="$file" </dev/null || continue
        fi
        applied[$file]=$digest
    done < <(find "$manifests" -type f \( -name '*.yaml' -o -name '*.yml' -o -name '*.json' \) -exec sha256sum {} +)
}
