#!/bin/sh
# Keeps off rpcbind, and the NFSv3 lock monitor that would only fail without it.
set -- rpcbind.socket rpcbind.service rpc-statd.service
case $ACTION in
    check) for unit; do [ "$(readlink "/etc/systemd/system/$unit")" = /dev/null ] || exit 1; done ;;
    apply) systemctl -q mask --now "$@" ;;
    undo) systemctl -q unmask "$@" ;;
esac
