#!/bin/sh
# Makes a change to the slice of the user ID count. Once that user is no longer confined, their jobs' list goes too.
if [ ! -f "/etc/systemd/system/user-$1.slice.d/inspan.conf" ]; then
    # A running slice would keep its devices as they are.
    systemctl set-property --runtime "user-$1.slice" DevicePolicy=auto DeviceAllow=
    rm -rf "/run/systemd/system.control/user-$1.slice.d"/50-Device*.conf "/run/inspan-login-gpus/$1"
    rmdir /run/inspan-login-gpus 2>/dev/null
fi
systemctl daemon-reload
