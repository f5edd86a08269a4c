#!/bin/sh
export WORLD_SIZE=$((WORLD_NODES * RANKS))
for place in $(seq 0 $((RANKS - 1))); do
    RANK=$((NODE_RANK * RANKS + place)) python3 -B rank.py &
done
wait
