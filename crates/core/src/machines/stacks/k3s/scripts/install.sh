#!/bin/sh
# Installs the program in K3S, whose checksum the operator's machine has verified. Arguments: VERSION SHA256-or-nothing.
set -e
program=/usr/local/bin/k3s data=/var/lib/rancher/k3s

remove_data() {
    # A volume that is still mounted there holds someone's files.
    if grep -E " (/var/lib/kubelet|$data/agent)/" /proc/mounts; then
        echo 'These are still mounted. Unmount them, and run the command again.'
        exit 1
    fi
    # `storage` has the local volumes, which are the user's.
    if [ -d $data ]; then find $data -mindepth 1 -maxdepth 1 ! -name storage -exec rm -rf --one-file-system {} +; fi
    rm -rf --one-file-system /var/lib/kubelet/* /var/lib/cni /var/log/pods /var/log/containers /run/k3s /run/flannel \
        /etc/rancher/k3s /etc/rancher/node
    rmdir $data/storage $data /var/lib/rancher /var/lib/kubelet /etc/rancher 2>/dev/null || true
}

case $ACTION in
    check) [ "$(cat $data/.inspan)" = "$1" ] && [ -x $program ] && { [ -z "$2" ] || echo "$2  $program" | sha256sum -c --status; } ;;
    apply)
        install -m 755 "$K3S" $program.new
        mv -f $program.new $program
        command -v kubectl >/dev/null || ln -s k3s /usr/local/bin/kubectl
        mkdir -p $data
        echo "$1" >$data/.inspan
        ;;
    undo)
        remove_data
        [ "$(readlink /usr/local/bin/kubectl)" != k3s ] || rm /usr/local/bin/kubectl
        rm -f $program $program.new
        ;;
esac
