#!/bin/sh
# Puts the hardware in /srv/hardware where a kernel and a driver would have it. The variable `rack` is set for a GB200.
set -e
cd /srv/hardware
chmod 755 .
install nvidia-smi /usr/bin/nvidia-smi
install programs/libcuda.so.1 "/usr/lib/$(uname -m)-linux-gnu/"
ldconfig
install -D -t /usr/local/cuda-12.8/lib64 programs/libcublas.so.*
install -m 666 /dev/null /run/cuda-contexts
mount --bind sys/bus/pci/devices /sys/bus/pci/devices
mount --bind proc/driver /proc/driver
for program in dmesg journalctl; do install stand-ins/kernel-log.sh /usr/local/bin/$program; done

if [ -d sys/class/infiniband ]; then
    for class in /sys/class/*; do
        mkdir "./$class"
        mount --bind "$class" "./$class"
    done
    mount --rbind sys/class /sys/class
    install -D -m 666 /dev/null /dev/infiniband/uverbs0
    install stand-ins/ib_write_bw.sh /usr/bin/ib_write_bw
fi

if [ -n "${rack:-}" ]; then
    # Of all the memory, 6 GiB are beside the CPUs.
    cp -r /sys/devices/system/node sys/node 2>/dev/null || true
    find sys/node -mindepth 1 -maxdepth 1 -name 'node*' ! -name node0 -exec rm -r {} +
    mkdir sys/node/node2
    echo >sys/node/node2/cpulist
    echo 0 >sys/node/node2/cpumap
    echo 'Node 2 MemTotal: 192937984 kB' >sys/node/node2/meminfo
    echo 'Node 0 MemTotal: 6291456 kB' >sys/node/node0/meminfo
    mount --bind sys/node /sys/devices/system/node
    { echo '234 nvidia-caps-imex-channels' && cat /proc/devices; } >proc/devices
    mount --bind proc/devices /proc/devices
    for program in nvidia-imex nvidia-imex-ctl; do install stand-ins/nvidia-imex.sh /usr/bin/$program; done
    printf '%s\n' SERVER_PORT=50000 BIND_INTERFACE_IP= IMEX_CMD_BIND_INTERFACE_IP= | install -D -m 644 /dev/stdin /etc/nvidia-imex/config.cfg
    printf '%s\n' '[Service]' ExecStart=/usr/bin/nvidia-imex '[Install]' WantedBy=multi-user.target >/lib/systemd/system/nvidia-imex.service
    systemctl daemon-reload
fi
