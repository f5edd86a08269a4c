#!/bin/bash
# Runs a line of shell on nodes of a job, and prints each line of output as NODE|LINE.
# Arguments: JOB SECONDS NODES LINE.
job=$1 seconds=$2 line=$4
IFS=, read -ra nodes <<<"$3"

step() {
    # shellcheck disable=SC2016
    timeout -k 5 "$seconds" srun --jobid="$job" --overlap --quiet --mpi=none --cpu-bind=none --kill-on-bad-exit=0 --wait=0 \
        --chdir=/ --nodes=$# --ntasks=$# --ntasks-per-node=1 --nodelist="$(IFS=, && echo "$*")" sh -c \
        'export INSPAN_NODE=$SLURMD_NODENAME; { echo; sh -c "$1" 2>/dev/null; } | sed "s/^/$INSPAN_NODE|/"' inspan "$line" 2>&1 </dev/null
}

said=$(step "${nodes[@]}")
echo "$said"
# One dead node keeps a step from starting on any.
if [[ $said != *'|'* ]] && ((${#nodes[@]} > 1)); then
    for node in "${nodes[@]}"; do step "$node" & done
    wait
fi
