#!/bin/bash
# Prints the share of one core that each node of an idle cluster takes, without the monitoring and with it.
# Arguments: the stack, and the SECONDS of each run. With INSPAN_BINARY set, it measures that program.
set -eu
cd "$(dirname "$0")/.."
stack=${1:-slurm} seconds=${2:-180} name=cost$$
if [[ -z ${INSPAN_BINARY:-} ]]; then
    cargo build --locked --release
    INSPAN_BINARY=${CARGO_TARGET_DIR:-target}/release/inspan
fi
work=$(mktemp -d)
export INSPAN_HOME=$work/state
trap '(($? == 0)) || tail "$work/log"; "$INSPAN_BINARY" sandbox delete $name 2>/dev/null; rm -rf "$work"' EXIT
used() { podman stats --no-stream --format '{{.Name}} {{.CPUNano}}' "$name-0" "$name-1" | sort; }

for monitoring in '' 'monitoring: {}'; do
    printf '%s\n' 'version: 1' "name: $name" 'target: {sandbox: {nodes: 2, gpus: 8}}' "stack: $stack" \
        'tools: {mpi: false, pdsh: false}' "$monitoring" >"$work/cluster.yaml"
    "$INSPAN_BINARY" up "$work/cluster.yaml" --yes >>"$work/log" 2>&1
    sleep 30
    before=$(used)
    sleep "$seconds"
    join <(echo "$before") <(used) | awk -v with="${monitoring:-no monitoring}" -v seconds="$seconds" \
        '{ printf "%s, %s: %.2f%% of a core\n", with, NR == 1 ? "head" : "worker", ($3 - $2) / seconds / 1e7 }'
done
