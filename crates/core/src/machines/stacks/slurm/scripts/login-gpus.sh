#!/bin/bash
# Written by inspan. As Slurm's prolog it opens a job's GPUs to its user's logins, and as the epilog it closes them again.
# It always succeeds, since Slurm would drain the node.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin
slice=user-$SLURM_JOB_UID.slice folder=/run/inspan-login-gpus/$SLURM_JOB_UID
settings=/etc/systemd/system/$slice.d/inspan.conf own=$folder/$SLURM_JOB_ID
[[ -f $settings ]] || exit 0

allow() {
    local properties
    mapfile -t properties < <(grep ^DeviceAllow= "$settings" && sed 's/^/DeviceAllow=/' "$folder"/* 2>/dev/null)
    timeout 20 systemctl set-property --runtime "$slice" DeviceAllow= "${properties[@]}"
}

# A device that is open stays so. Arguments: the devices.
end_holders() {
    local process device
    grep -lsF "/$slice/" /proc/[0-9]*/cgroup | cut -d/ -f3 | while read -r process; do
        for device; do
            if [[ -n $(find "/proc/$process/fd" -lname "$device" -print -quit 2>/dev/null) ]]; then kill -KILL "$process"; fi
        done
    done
}

mkdir -p "$folder" && exec 9<"$folder" && flock -w 60 9 || exit 0
if [[ $SLURM_SCRIPT_CONTEXT == prolog_slurmd && -n ${SLURM_JOB_GPUS:-} ]]; then
    # Slurm numbers them by their lines there.
    mapfile -t devices < <(sed -n 's/^Name=gpu File=\([^ ]*\).*/\1/p' /etc/slurm/gres.conf)
    for index in ${SLURM_JOB_GPUS//,/ }; do echo "${devices[index]}"; done >"$own"
    # CUDA would load it on demand, but systemd can allow only the drivers that are there.
    ! command -v nvidia-modprobe >/dev/null || timeout 20 nvidia-modprobe -u -c 0
    allow
elif [[ -f $own ]]; then
    mapfile -t devices <"$own"
    rm "$own"
    allow
    end_holders "${devices[@]}"
fi
exit 0
