#!/bin/sh
# Makes a change to the slice of the user ID count. Once that user is no longer confined, their jobs' list goes too.
if [ ! -f "/etc/systemd/system/user-$1.slice.d/inspan.conf" ]; then
    # On cgroup v2 a running slice keeps its last filter, also once it should have none.
    systemctl set-property --runtime "user-$1.slice" DevicePolicy=closed 'DeviceAllow=char-*' 'DeviceAllow=block-*'
    rm -rf "/run/systemd/system.control/user-$1.slice.d"/50-Device*.conf "/run/inspan-login-gpus/$1"
    rmdir /run/inspan-login-gpus 2>/dev/null
fi
systemctl daemon-reload
