#!/bin/bash
# Times `diagnose --job` on a job of real Python processes that wait, of which one waits elsewhere.
# Arguments: the NODES, and the RANKS on each. With INSPAN_BINARY set, it measures that program.
set -eu
cd "$(dirname "$0")/.."
nodes=${1:-8} ranks=${2:-64} name=hang$$
# shellcheck source=benchmarks/sandbox.sh
. benchmarks/sandbox.sh

up "nodes: $nodes" none 'packages: {extra: python3}'
id=$(inspan run $name --detach --workdir benchmarks/hang -e "RANKS=$ranks" -- sh start.sh)
until (($(inspan logs $name "$id" | grep -c waits) == nodes * ranks)); do sleep 1; done
# A job that has printed within a minute is looked at for longer.
for quiet in 0 60 0 0; do
    sleep $quiet
    start=$(date +%s%3N)
    said=$(inspan diagnose $name --job "$id" | grep -o 'Now rank [^,]*')
    echo "$((nodes * ranks)) ranks on $nodes nodes: $(($(date +%s%3N) - start)) ms. $said"
done
