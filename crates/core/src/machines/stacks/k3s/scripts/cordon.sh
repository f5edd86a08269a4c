#!/bin/sh
timeout 60 /usr/local/bin/k3s kubectl --kubeconfig=/etc/rancher/k3s/k3s.yaml --cache-dir=/run/k3s/cache cordon "$@"
