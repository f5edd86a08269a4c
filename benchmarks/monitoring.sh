#!/bin/bash
# Prints the share of one core that each node of an idle cluster takes, without the monitoring and with it.
# Arguments: the stack, and the SECONDS of each run. With INSPAN_BINARY set, it measures that program.
set -eu
cd "$(dirname "$0")/.."
stack=${1:-slurm} seconds=${2:-180} name=cost$$
# shellcheck source=benchmarks/sandbox.sh
. benchmarks/sandbox.sh
used() { podman stats --no-stream --format '{{.Name}} {{.CPUNano}}' "$name-0" "$name-1" | sort; }

for monitoring in '' 'monitoring: {}'; do
    up 'nodes: 2, gpus: 8' "$stack" "$monitoring"
    sleep 30
    before=$(used)
    sleep "$seconds"
    join <(echo "$before") <(used) | awk -v with="${monitoring:-no monitoring}" -v seconds="$seconds" \
        '{ printf "%s, %s: %.2f%% of a core\n", with, NR == 1 ? "head" : "worker", ($3 - $2) / seconds / 1e7 }'
done
