#!/bin/sh
# Multiplies matrices on this node's GPUs. With a time in `watch`, it also reads their state while they are loaded.
seconds=$1 patience=$2 size=$3 environment=$4 program=$5 simulation=$6 watch=$7
if [ -n "$simulation" ]; then
    set -- sh "$simulation" "$seconds"
else
    set -- python3 -c "$program" "$seconds" "$patience" "$size" "$environment"
fi

state_under_load() {
    sleep $((seconds * 3 / 4))
    # Kept whole first, since nothing reads it until the load ends.
    gpus=$(probe gpus "$watch" nvidia-smi -q)
    printf '%s\n' "$gpus" | sed -e '/: N\/A$/d' -e 's/\([^ ]\)  *: /\1 : /'
}

{ [ -z "$watch" ] || state_under_load; } | {
    probe matmul $((seconds + patience + 15)) "$@"
    cat
}
