#!/bin/sh
# Succeeds once a job of USER's has run on NODE with COUNT GPUs, or other work is running there. With CUDA, a Python
# program, the job must also pass that, and with a RUNTIME a step must run in a container.
# Arguments: NODE COUNT USER PARTITION CUDA RUNTIME.
node=$1 gpus=$2 user=$3 partition=$4 cuda=$5 runtime=$6

fail() {
    journalctl -q --no-pager -o cat -n 40 -u slurmd.service | grep -iE 'error|fatal|fail' | tail -n 6
    echo "$*"
    exit 1
}

# Arguments: more flags, and the command.
run_step() {
    set -- --partition="$partition" --nodelist="$node" --nodes=1 --ntasks=1 --time=4 --immediate=10 --chdir=/ --job-name=inspan-proof "$@"
    [ "$gpus" = 0 ] || set -- --gres=gpu:"$gpus" "$@"
    # Behind waiting jobs an idle node would not be given out, and only root may pass them.
    if squeue --noheader --states=PENDING --format=%j | grep -qvx inspan-proof; then
        user=root
        set -- --priority=TOP "$@"
    fi
    timeout -k 5 200 setpriv --reuid="$user" --regid="$(id -g "$user")" --init-groups --reset-env srun "$@" 2>&1
}

# shellcheck disable=SC2016
run_job() {
    run_step sh -c 'echo "visible=$CUDA_VISIBLE_DEVICES"; nvidia-smi -L 2>&1; [ -z "$1" ] || python3 -c "$1" "$2" 2>&1; true' \
        inspan "$cuda" "$gpus"
}

count_seen() { echo "$1" | grep -c '^GPU .*(UUID:'; }

judge() {
    given=$(echo "$1" | sed -n 's/^visible=//p' | tr , '\n' | grep -c .) seen=$(count_seen "$1")
    { [ "$given" = "$gpus" ] && [ "$seen" -ge "$gpus" ]; } || fail "A job that asked for $gpus GPUs was given $given and saw $seen: $1"
    [ -z "$cuda" ] || echo "$1" | grep -q '^CUDA made a context' || fail "In a job: $(echo "$1" | tail -n 1)"
}

# shellcheck disable=SC2016
run_container() (
    scratch=$(mktemp -d -p /var/tmp inspan-image.XXXXXX)
    trap 'rm -rf "$scratch"' EXIT
    # Apptainer would leave a folder in the user's home.
    image=$scratch/image home=$scratch/home
    chmod 755 "$scratch" && install -d -m 700 -o "$user" "$home"
    make_image "$image" "$cuda"
    set -- /bin/sh -c '[ -e /etc/inspan ] || echo "contained rank=$NODE_RANK"; [ -z "$1" ] || nvidia-smi -L' inspan "${cuda:+gpus}"
    if [ "$runtime" = enroot ]; then
        mksquashfs "$image" "$image.sqsh" -quiet -no-progress -all-root >/dev/null && chmod 644 "$image.sqsh"
        run_step --container-image="$image.sqsh" --no-container-mount-home "$@"
    else
        run_step env APPTAINER_CONFIGDIR="$home" APPTAINER_CACHEDIR="$home" apptainer exec --userns --no-home ${cuda:+--nv} "$image" "$@"
    fi
)

judge_container() {
    echo "$1" | grep -q '^contained rank=' || fail "A step did not run in a container: $1"
    [ -z "$cuda" ] || [ "$(count_seen "$1")" -ge "$gpus" ] || fail "A container did not see its $gpus GPUs: $1"
}

deadline=$(($(date +%s) + 120))
while [ "$(date +%s)" -lt $deadline ]; do
    systemctl -q is-active slurmd.service || fail 'slurmd stopped.'
    said=$(timeout 20 sinfo --noheader --Node --nodes="$node" --partition="$partition" --format='%T|%E' 2>&1)
    standing=$(printf '%s\n' "$said" | sed 's/|none$//; s/|/: /')
    case $said in
        *'*|'*) ;;
        # The job that has just ended may still count.
        mixed* | allocated* | reserved*) squeue --noheader --nodelist="$node" --format=%j | grep -qvx inspan-proof || [ -z "${has_run:-}" ] && exit 0 ;;
        idle* | planned*)
            if [ -z "${has_run:-}" ] && said=$(run_job); then
                judge "$said"
                [ "$runtime" != none ] || exit 0
                has_run=yes deadline=$(($(date +%s) + 120))
                continue
            elif [ -n "${has_run:-}" ] && said=$(run_container); then
                judge_container "$said"
                exit 0
            fi
            # Another job may have taken the node first. Any other failure will not go away.
            echo "$said" | grep -qE 'busy|not available|Immediate|timed out' || fail "A job could not run${has_run:+ in a container}: $said"
            standing=$said
            ;;
        # Slurm keeps such a node drained after the mismatch is gone, and refuses this while it lasts.
        *'|Low '* | *'|gres/gpu '* | *'|inspan: '*) scontrol update NodeName="$node" State=RESUME 2>/dev/null ;;
        # A disk that is still full drains it again at the next job.
        *'|SlurmdSpoolDir is full'*)
            [ -z "${resumed:-}" ] || fail "Slurm has $node $standing. Free some room in /var/spool."
            scontrol update NodeName="$node" State=RESUME
            resumed=yes
            ;;
        # It returns the node if the fault is gone, and would otherwise not look again for minutes.
        drain*'|inspan-health: '*)
            [ -z "${looked:-}" ] || fail "The periodic check keeps $node $standing"
            /etc/inspan/health-check
            looked=yes
            ;;
        drain*'|inspan-check'*) fail "Slurm has $node $standing. Once that is fixed, the same \`inspan check --drain\` returns it." ;;
        *'|inspan-reboot: '*) fail "Slurm has $node $standing. \`inspan reboot -w $node\` finishes that; then run \`up\` again." ;;
        *'|inspan-drain: '*) fail "Slurm has $node $standing. \`inspan undrain -w $node\` returns it; then run \`up\` again." ;;
        drain* | fail* | maint*) fail "Slurm has $node $standing. Once that is dealt with: scontrol update NodeName=$node State=RESUME" ;;
    esac
    sleep 0.2
done
fail "No job could run on $node: $standing"
