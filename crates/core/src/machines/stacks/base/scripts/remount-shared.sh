#!/bin/sh
# With "bind" only this machine's flags change, so the server is not asked and open files stay open.
systemctl daemon-reload || exit
[ -f /etc/systemd/system/shared.mount.d/inspan.conf ] && grep -q ' /shared ' /proc/mounts || exit 0
timeout -k 5 60 mount --no-canonicalize --internal-only -o remount,bind,nosuid,nodev /shared
