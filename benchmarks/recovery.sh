#!/bin/bash
# Kills a machine under a job with --restarts, and prints the seconds until `jobs` tells of it and until the job runs again.
# Arguments: slurm or ray, then the ROUNDS and the sandbox's OS. With INSPAN_BINARY set, it measures that program.
set -eu
cd "$(dirname "$0")/.."
stack=${1:?give slurm or ray} rounds=${2:-4} name=recovery$$
# shellcheck source=benchmarks/sandbox.sh
. benchmarks/sandbox.sh

up "nodes: 4, gpus: 2, os: ${3:-debian-12}" "$stack"
if [[ $stack == ray ]]; then
    job=(-- python -c "$(<crates/cli/tests/machines/scripts/steady_actors.py)")
else
    # shellcheck disable=SC2016
    job=(--nodes 2 --sbatch=--exclude=node-0 -- 'trap "" TERM; echo start $(hostname -I) $(date +%s); sleep 9000')
fi
id=$(inspan run $name --detach --restarts "$rounds" "${job[@]}")

# Prints the two lines "start ADDRESS TIME" of an attempt, once it runs.
await() {
    until (($(inspan logs $name "$id" | grep -c '^start ') >= 2 * $1)); do sleep 1; done
    inspan logs $name "$id" | grep '^start ' | tail -n 2 | sort
}

for ((round = 1; round <= rounds; round++)); do
    # In turn the job's last node and its first, at any phase of the timers.
    address=$(await $round | sed -n "$((round % 2 + 1))s/^start \([^ ]*\).*/\1/p")
    machine=$name-$((${address##*.} - 10))
    sleep $((20 + RANDOM % 10))
    killed=$(date +%s)
    podman kill "$machine" >/dev/null
    until inspan jobs $name | grep -q 'does not answer\|is lost'; do sleep 0.5; done
    told=$(date +%s)
    running=$(await $((round + 1)) | cut -d' ' -f3 | sort | tail -n 1)
    echo "$stack, round $round: told after $((told - killed)) s, running again after $((running - killed)) s"
    podman start "$machine" >/dev/null
    until inspan status $name >/dev/null; do sleep 2; done
done
