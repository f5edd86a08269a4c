#!/bin/sh
# Ends the jobs on NODE. They would outlive slurmd, and hold their GPUs with nothing left to stop them.
has_steps() {
    for socket in /var/spool/inspan-slurm/node/"$node"_*.*; do
        if [ -S "$socket" ]; then return 0; fi
    done
    return 1
}
node=$1
has_steps || exit 0
timeout 20 scontrol update NodeName="$node" State=DRAIN Reason='inspan: leaving the cluster'
if timeout 20 scancel --nodelist="$node"; then
    # Slurm gives a job KillWait seconds to end by itself.
    deadline=$(($(date +%s) + 150))
    while has_steps && [ "$(date +%s)" -lt $deadline ]; do sleep 0.2; done
fi
if has_steps; then
    timeout 20 scontrol listpids '*' "$node" 2>/dev/null | awk '$1 ~ /^[0-9]+$/ && $1 > 1 { print $1 }' | xargs -r kill -9
fi
exit 0
