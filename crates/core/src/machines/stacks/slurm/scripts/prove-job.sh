#!/bin/sh
# Succeeds once a job of USER's has run on NODE and seen COUNT GPUs, or other work is running there.
# Arguments: NODE COUNT USER PARTITION.
node=$1 gpus=$2 user=$3 partition=$4

fail() {
    journalctl -q --no-pager -o cat -n 40 -u slurmd.service | grep -iE 'error|fatal|fail' | tail -n 6
    echo "$*"
    exit 1
}

run_job() {
    set -- --partition="$partition" --nodelist="$node" --nodes=1 --ntasks=1 --time=2 --immediate=10 --chdir=/ --job-name=inspan-proof
    [ "$gpus" = 0 ] || set -- "$@" --gres=gpu:"$gpus"
    # Behind waiting jobs an idle node would not be given out, and only root may pass them.
    if squeue --noheader --states=PENDING --format=%j | grep -qvx inspan-proof; then
        user=root
        set -- "$@" --priority=TOP
    fi
    # shellcheck disable=SC2016
    timeout -k 5 90 setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups --reset-env \
        srun "$@" sh -c 'echo "visible=$CUDA_VISIBLE_DEVICES"; nvidia-smi -L 2>&1 || true' 2>&1
}

judge() {
    given=$(echo "$1" | sed -n 's/^visible=//p' | tr , '\n' | grep -c .)
    seen=$(echo "$1" | grep -c '^GPU .*(UUID:')
    if [ "$given" = "$gpus" ] && [ "$seen" -ge "$gpus" ]; then exit 0; fi
    fail "A job that asked for $gpus GPUs was given $given and saw $seen: $1"
}

deadline=$(($(date +%s) + 120))
while [ "$(date +%s)" -lt $deadline ]; do
    systemctl -q is-active slurmd.service || fail 'slurmd stopped.'
    said=$(timeout 20 sinfo --noheader --Node --nodes="$node" --partition="$partition" --format='%T|%E' 2>&1)
    case $said in
        *'*|'*) ;;
        mixed* | allocated* | reserved*) exit 0 ;;
        idle* | planned*)
            if said=$(run_job); then judge "$said"; fi
            # Another job may have taken the node first. Any other failure will not go away.
            echo "$said" | grep -qE 'busy|not available|Immediate|timed out' || fail "A job could not run: $said"
            ;;
        # Slurm keeps such a node drained after the mismatch is gone, and refuses this while it lasts.
        *'|Low '* | *'|gres/gpu '* | *'|inspan: '*) scontrol update NodeName="$node" State=RESUME 2>/dev/null ;;
        # A disk that is still full drains it again at the next job.
        *'|SlurmdSpoolDir is full'*)
            [ -z "${resumed:-}" ] || fail "Slurm has $node $said. Free some room in /var/spool."
            scontrol update NodeName="$node" State=RESUME
            resumed=yes
            ;;
        # It returns the node if the fault is gone, and would otherwise not look again for minutes.
        drain*'|inspan-health: '*)
            [ -z "${looked:-}" ] || fail "The periodic check keeps $node $said"
            /etc/inspan/health-check
            looked=yes
            ;;
        drain*'|inspan-check'*) fail "Slurm has $node $said. Once that is fixed, the same \`inspan check --drain\` returns it." ;;
        drain* | fail* | maint*) fail "Slurm has $node $said. Once that is dealt with: scontrol update NodeName=$node State=RESUME" ;;
    esac
    sleep 0.2
done
fail "No job could run on $node: $said"
