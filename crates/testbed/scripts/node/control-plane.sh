#!/bin/bash
# Sourced after common.sh. Runs etcd, the API server, the scheduler and the controllers, with their state in the current
# folder, and leaves `kubeconfig` and `ca.crt` there.

# issue NAME SUBJECT OPENSSL_ARGUMENT...
issue() {
    openssl req -x509 -config /dev/null -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 365 \
        -keyout "$1.key" -out "$1.crt" -subj "$2" "${@:3}" 2>>openssl.log
}

# make_credentials NAMES: the API server's own, as IP:ADDRESS,DNS:NAME. The authority survives a restart.
make_credentials() (
    umask 077
    if [ ! -f accounts.key ]; then
        issue ca /CN=testbed-ca -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
        issue admin /O=system:masters/CN=admin -CA ca.crt -CAkey ca.key -addext extendedKeyUsage=clientAuth
        openssl ecparam -name prime256v1 -genkey -noout -out accounts.key
    fi
    issue server /CN=kube-apiserver -CA ca.crt -CAkey ca.key -addext extendedKeyUsage=serverAuth \
        -addext "subjectAltName=IP:127.0.0.1,DNS:localhost,DNS:kubernetes.default.svc,$1"
)

# print_kubeconfig CONTEXT URL
print_kubeconfig() {
    cat <<END
apiVersion: v1
clusters:
- cluster:
    certificate-authority-data: $(base64 -w0 ca.crt)
    server: $2
  name: $1
contexts:
- context:
    cluster: $1
    user: $1
  name: $1
current-context: $1
kind: Config
users:
- name: $1
  user:
    client-certificate-data: $(base64 -w0 admin.crt)
    client-key-data: $(base64 -w0 admin.key)
END
}

# start_api_server URL SERVICE_RANGE FLAG...
start_api_server() {
    (umask 077 && print_kubeconfig testbed "$1" >kubeconfig)
    export KUBECONFIG=$PWD/kubeconfig
    # These are sockets in this folder, so etcd opens no port. It wants their names to look like addresses.
    local clients=unix://localhost:2379 peers=unix://localhost:2380
    rm -f localhost:2379 localhost:2380
    start etcd --data-dir "${DATASTORE:-etcd}" --unsafe-no-fsync --listen-client-urls $clients --advertise-client-urls $clients \
        --listen-peer-urls $peers --initial-advertise-peer-urls $peers --initial-cluster default=$peers \
        --heartbeat-interval 20 --election-timeout 100 --enable-grpc-gateway=false
    wait_for test -S localhost:2379
    start kube-apiserver --etcd-servers=$clients --service-cluster-ip-range="$2" --authorization-mode=RBAC \
        --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt \
        --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=accounts.key \
        --service-account-signing-key-file=accounts.key --allow-privileged \
        --kubelet-client-certificate=admin.crt --kubelet-client-key=admin.key \
        --kubelet-preferred-address-types=InternalIP "${@:3}"
    wait_for kubectl get --raw /readyz
}

# start_controllers FLAG...: the flags are the controller manager's.
start_controllers() {
    local shared=(--kubeconfig=kubeconfig --leader-elect=false --secure-port=0)
    start kube-scheduler "${shared[@]}"
    start kube-controller-manager "${shared[@]}" --root-ca-file=ca.crt --flex-volume-plugin-dir="$PWD/flex" \
        --service-account-private-key-file=accounts.key --kube-api-qps=200 --kube-api-burst=400 "$@"
    wait_for kubectl get --raw /api/v1/namespaces/default/serviceaccounts/default
}
