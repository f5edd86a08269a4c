#!/bin/sh
# Succeeds if the driver answers for COUNT GPUs.
said=$(timeout -k 2 60 nvidia-smi -L 2>&1)
answering=$(echo "$said" | grep -c '^GPU .*(UUID:')
[ "$answering" -lt "$1" ] || exit 0
echo "$said"
if [ "$answering" = 0 ]; then
    echo "GPUs are present ($1), but no NVIDIA driver answers. Install or load the driver."
else
    echo "The NVIDIA driver answers for $answering of $1 GPUs. To go on with fewer, set hardware.gpus in the cluster file."
fi
exit 1
