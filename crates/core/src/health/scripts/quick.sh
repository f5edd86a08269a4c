#!/bin/sh
# Reports a node's health. It changes nothing, apart from a file that it makes and removes in the shared folder.
gpu_seconds=$1 seconds=$2 shared=$3 resolve=$4 most_peers=$5 port=$6 network_program=$7 list_ports=$8
shift 8
started=$(date +%s)

# Every peer, or evenly spread ones in both directions, so that each link is tried from both ends.
choose_peers() {
    printf '%s\n' "$@" | awk -v own="$own" -v most="$most_peers" '
        { entry[NR - 1] = $0; if ($0 == own) place = NR - 1 }
        END {
            half = int(NR / 2)
            steps = NR - 1 <= most ? half : int(most / 2)
            for (step = 0; step < steps; step++) {
                offset = 1 + int(step * half / steps)
                print entry[(place + offset) % NR]
                if (2 * offset != NR) print entry[(place + NR - offset) % NR]
            }
        }'
}

rdma_counters() {
    ports=/sys/class/infiniband
    probe "$1" "$seconds" grep -sH . $ports/*/ports/*/counters/link_downed $ports/*/ports/*/counters/symbol_error \
        $ports/*/ports/*/counters/local_link_integrity_errors $ports/*/ports/*/counters/excessive_buffer_overrun_errors
}

# slurmd's limit is what its jobs inherit, whatever a login shell gets.
job_memlock() {
    limits=/proc/self/limits
    # A pod's jobs have this process's capabilities, and IPC_LOCK lifts the limit.
    if [ -n "${KUBERNETES_SERVICE_HOST:-}" ] && grep -q '^CapEff:.*[4-7c-f]...$' /proc/self/status; then
        echo unlimited && return
    fi
    if [ -z "${SLURM_JOB_ID:-}" ]; then
        slurmd=$(timeout "$seconds" grep -lsx slurmd /proc/[0-9]*/comm | head -n 1)
        [ -z "$slurmd" ] || limits=${slurmd%/*}/limits
    fi
    awk '/^Max locked memory/ { print $4 }' "$limits"
}

echo '@@ host'
echo "started=$started"
echo "kernel=$(uname -r)"
echo "boot=$(cat /proc/sys/kernel/random/boot_id)"
echo "uptime=$(cut -d. -f1 /proc/uptime)"
if own=$(own_entry "$@"); then echo 'has_address=yes'; fi
if is_contained || [ -n "${SLURM_JOB_ID:-}" ]; then echo 'confined=yes'; fi
[ -z "${INSPAN_GPUS_WITHHELD:-}" ] || echo 'gpus_withheld=yes'
[ -z "${INSPAN_GUEST:-}" ] || echo 'guest=yes'
if is_login_confined; then echo 'login_confined=yes'; fi
echo "remove_ipc=$(timeout "$seconds" busctl --auto-start=no get-property org.freedesktop.login1 /org/freedesktop/login1 \
    org.freedesktop.login1.Manager RemoveIPC 2>/dev/null)"
echo "pci_gpus=$(timeout "$seconds" grep -lsx 0x10de /sys/bus/pci/devices/*/vendor | sed 's/vendor$/class/' |
    xargs -r grep -h '^0x03' | wc -l)"
if has_nvswitches; then
    echo 'nvswitch=yes'
    if fabric_manager_runs; then echo 'fabric_manager=yes'; fi
fi
for channel in /dev/nvidia-caps-imex-channels/channel*; do
    if [ -e "$channel" ]; then echo 'imex_channel=yes' && break; fi
done
if grep -qs 'Open Kernel' /proc/driver/nvidia/version; then echo 'open_driver=yes'; fi
for module in nvidia_peermem nv_peer_mem efa_nv_peermem; do
    if [ -d /sys/module/$module ]; then echo 'peermem=yes'; fi
done

if [ -d /sys/class/infiniband ]; then
    echo "memlock=$(job_memlock)"
    for device in /dev/infiniband/uverbs*; do
        if [ -w "$device" ]; then echo 'verbs=yes' && break; fi
    done
    ports=/sys/class/infiniband
    probe rdma "$seconds" grep -sH . $ports/*/fw_ver $ports/*/ports/*/state $ports/*/ports/*/phys_state \
        $ports/*/ports/*/rate $ports/*/ports/*/link_layer $ports/*/device/current_link_speed \
        $ports/*/device/max_link_width
    probe port_roles "$seconds" sh -c "$list_ports"
    rdma_counters counters_before
fi

if has nvidia-smi && ! is_login_confined; then
    gpus=$(probe gpus "$gpu_seconds" nvidia-smi -q)
    printf '%s\n' "$gpus" | sed -e '/: N\/A$/d' -e 's/\([^ ]\)  *: /\1 : /'
    case $gpus in *'@status 0') probe nvlink "$gpu_seconds" nvidia-smi nvlink -s ;; esac
    if has nvidia-imex-ctl; then probe imex "$seconds" nvidia-imex-ctl -q; fi
    printf '\n@@ kernel_log\n'
    kernel_log "$seconds"
fi

# Read-only images are always full, and the mounts of containers repeat those of the host.
local_mounts=$(awk '($2 == "/" || $3 ~ /^(ext[234]|xfs|btrfs|zfs|f2fs|tmpfs)$/) && $4 ~ /^rw/ && $2 !~ /\\/ &&
    $2 !~ /^\/(dev$|proc|sys|boot|etc\/|snap|run\/|var\/lib\/(kubelet|docker|container[sd]|rancher)\/)/ { print $2 }' \
    /proc/mounts | sort -u)
set -f
# shellcheck disable=SC2086
probe disks "$seconds" df -Pk /dev/shm $local_mounts
# shellcheck disable=SC2086
probe inodes "$seconds" df -Pi /dev/shm $local_mounts

if [ -n "$shared" ]; then
    # shellcheck disable=SC2016
    probe shared "$seconds" sh -c 'cd "$1" || exit
        echo "inode=$(stat -c %i .)"
        [ -w . ] || echo closed=yes
        df -Pk .
        file=$(mktemp .inspan-check.XXXXXX) || exit
        echo written | dd of="$file" conv=fsync status=none && grep -q written "$file"
        status=$?
        rm -f "$file"
        exit $status' inspan "$shared"
fi

if [ -n "$own" ] && [ $# -gt 1 ]; then
    peers=$(choose_peers "$@")
    if [ "$resolve" = yes ]; then
        # shellcheck disable=SC2016,SC2086
        probe names "$seconds" sh -c 'for peer; do
                echo "${peer%%=*}" $(getent ahostsv4 "${peer%%=*}" | cut -d" " -f1 | uniq)
            done' inspan $peers
    fi
    # shellcheck disable=SC2086
    probe network $((seconds + 10)) perl -e "$network_program" "$port" $peers
fi

set +f
if [ -d /sys/class/infiniband ]; then rdma_counters counters_after; fi
printf '\n@@ end\nended=%s\n' "$(date +%s)"
