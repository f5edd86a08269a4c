#!/bin/bash
# Runs a program as one more step of a running job, which needs no login to its node. Arguments: JOB NODE PROGRAM...
job=$1 node=$2 flags=()
shift 2
# A task of an array has a number of its own, and older releases of srun take only that.
number=$(env -u SQUEUE_FORMAT -u SQUEUE_STATES squeue --noheader --all --jobs="$job" --nodelist="$node" --format=%A | head -n 1)
# Before 22.05 a step shares only CPUs, and this one would wait for the job's GPUs and memory.
[[ ! $(srun --version) =~ \ (1.|2[01])\. ]] || flags=(--gres=none --mem=0)
# These would put a label before each line, or a terminal in the way.
unset SLURM_LABELIO SLURM_UNBUFFEREDIO
exec srun --jobid="${number:-$job}" --job-name=inspan-tunnel --overlap --nodes=1 --ntasks=1 --nodelist="$node" --mpi=none \
    --cpu-bind=none --quiet --chdir=/ "${flags[@]}" "$@"
