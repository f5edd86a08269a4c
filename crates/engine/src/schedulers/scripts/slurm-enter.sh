#!/bin/bash
# Runs a command in one more step of an interactive job, and in its container. Arguments: RECORD NODE COMMAND...
job=$(<"$1/id") to_enter=() flags=()
if [[ $(srun --version) =~ \ (1.|2[01])\. ]]; then
    echo 'inspan: before 22.05, Slurm cannot share GPUs between steps. Use "srun --pty bash" in place of --interactive.' >&2
    scancel "$job"
    exit 1
fi
# shellcheck source=/dev/null
[[ ! -f $1/container ]] || . "$1/container"
[[ ! -t 0 ]] || flags=(--pty)
exec srun --jobid="$job" --job-name=shell --overlap --nodes=1 --ntasks=1 --nodelist="$2" --mpi=none --cpu-bind=none \
    --quiet --chdir=/ "${flags[@]}" "${to_enter[@]}" "${@:3}"
