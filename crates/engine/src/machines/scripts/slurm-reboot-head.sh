#!/bin/sh
# Reboots Slurm's head once no node has a job or a reboot ahead: every job may need its /shared. Until then no job
# starts. It gives up when the head's reason no longer begins with REASON.
paused=
trap 'for name in $paused; do scontrol update PartitionName="$name" State=UP; done' EXIT
trap exit TERM

is_quiet() {
    partitions=$(sinfo --all --noheader --format='%R %a') || return
    # Jobs still queue. A controller that starts takes these states from slurm.conf again.
    for name in $(echo "$partitions" | sed -n 's/ up$//p'); do
        scontrol update PartitionName="$name" State=DOWN || return
        paused="$paused $name"
    done
    jobs=$(squeue --all --noheader --format=%N) && nodes=$(scontrol show nodes) || return
    ! echo "$jobs" | grep -q . && ! echo "$nodes" | grep -qE '^ *State=[^ ]*REBOOT_'
}

while true; do
    if reason=$(sinfo --all --noheader --Node --nodes=node-0 --states=drain --format=%E); then
        case $reason in "$1"*) ;; *) exit 0 ;; esac
        # `up` holds that lock.
        if is_quiet && { [ ! -e /run/inspan.lock ] || flock -n -s /run/inspan.lock true; }; then
            # The shutdown ends this script, which must not let jobs start then.
            kept=$paused paused=
            systemctl reboot && exit 0
            paused=$kept
        fi
    fi
    sleep 2
done
