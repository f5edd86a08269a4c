#!/bin/bash
# Written by inspan. Starts Ray, and ends when it does: `ray start --block` would outlive a stopped raylet.
set -eu
head='' arguments=()
# Images tell NCCL of their network in the login profile, which `inspan check` runs under too. The rest of it is left
# out: its ranks and addresses are not a task's.
while IFS= read -rd '' pair; do
    [[ ! $pair =~ ^((NCCL|FI|OFI|UCX|RDMAV|SHARP)_[A-Z0-9_]+|LD_LIBRARY_PATH|CUDA_HOME|PATH)= ]] || export "${pair?}"
done < <(grep -s "^[A-Z]" /etc/environment | tr -d \" | tr '\n' '\0'; timeout 60 bash -lc 'printf "\0"; env -0' </dev/null 2>/dev/null)
# shellcheck source=/dev/null
. /etc/inspan/ray/node.sh
export VIRTUAL_ENV=/opt/inspan/ray PATH=/opt/inspan/ray/bin:$PATH

until [[ -z $head ]] || (: <>"/dev/tcp/$head") 2>/dev/null; do sleep 0.5; done
[[ -z $head ]] || stay_out "${node:?}"
# Ray's own error says only that the node timed out.
launch_ray "${arguments[@]}" || { grep -sm 1 . "$RAY_TMPDIR/ray/session_latest/logs/raylet.err" || true; exit 1; }

daemons=()
for process in /proc/[0-9]*; do
    { read -r name <"$process/comm"; } 2>/dev/null || continue
    if [[ $name == raylet || $name == gcs_server ]] && grep -qsF "$RAY_TMPDIR/" "$process/cmdline"; then
        daemons+=("${process#/proc/}")
        [[ $name != raylet ]] || raylet=${process#/proc/}
    fi
done
[[ -n ${raylet:-} ]] || { echo "The raylet ended at once; see $RAY_TMPDIR/ray/session_latest/logs." && exit 1; }

# A raylet that is asked to end tells the head, which would otherwise wait for it to miss its health checks.
trap 'kill "$raylet" && timeout 3 tail --pid="$raylet" -s 0.1 -f /dev/null; exit 0' TERM
[[ -z ${NOTIFY_SOCKET:-} ]] || systemd-notify --ready
while true; do
    for daemon in "${daemons[@]}"; do
        # One that has ended stays in /proc, with no command line, until it is collected.
        { read -rn1 _ <"/proc/$daemon/cmdline"; } 2>/dev/null || { echo "Ray's process $daemon has ended." && exit 1; }
    done
    sleep 1 &
    wait $!
done
