#!/bin/sh
# Keeps an allocation of salloc's until standard input ends.
echo "@held $SLURM_JOB_ID $(scontrol show hostnames "$SLURM_JOB_NODELIST" | xargs)"
cat >/dev/null
