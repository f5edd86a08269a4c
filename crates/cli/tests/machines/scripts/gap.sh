#!/bin/sh
# Drops all that comes to this machine or leaves it, for 30 seconds. With an argument, takes its link down instead.
if [ $# = 0 ]; then
    tc qdisc add dev eth0 root tbf rate 8bit burst 1 limit 1 && sleep 30 && tc qdisc del dev eth0 root
else
    ip link set eth0 down && sleep 30 && ip link set eth0 up
fi
