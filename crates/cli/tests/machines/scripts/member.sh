#!/bin/sh
# One member of a sweep, which holds its GPU until it is let go. The member 1 fails.
# Slurm numbers a confined job's GPUs from 0.
echo "$INSPAN_ARRAY_INDEX has $(uname -n):${SLURM_STEP_GPUS:-$CUDA_VISIBLE_DEVICES}"
until [ -e /shared/sweep-on ]; do sleep 0.1; done
echo "$INSPAN_ARRAY_INDEX" >"result-$INSPAN_ARRAY_INDEX"
printf '%s ends' "$INSPAN_ARRAY_INDEX"
[ "$INSPAN_ARRAY_INDEX" != 1 ] || exit 5
