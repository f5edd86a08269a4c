#!/bin/sh
# Loses all that comes to this machine, for 30 seconds, so that TCP backs off at both ends. With an argument, takes its link down instead.
if [ $# = 0 ]; then
    ip rule add pref 10 lookup local && ip rule add pref 5 iif eth0 blackhole && ip rule del pref 0
    sleep 30
    ip rule add pref 0 lookup local && ip rule del pref 5 && ip rule del pref 10
else
    ip link set eth0 down && sleep 30 && ip link set eth0 up
fi
