#!/bin/bash
# After a job has failed: if it stalled or a node is to blame, queues the job again without that node, and succeeds.
# Arguments: the job's age in seconds, and a node that is known to have failed.
folder=$(dirname "$0")
# The last member of an array has the number of the array itself, which would mean them all.
job=${SLURM_ARRAY_JOB_ID:-$SLURM_JOB_ID}${SLURM_ARRAY_TASK_ID:+_$SLURM_ARRAY_TASK_ID}
attempt=$((${SLURM_RESTART_COUNT:-0} + 1))
((attempt <= INSPAN_RESTARTS)) || exit 1
# It asks nvidia-smi twice.
patience=$((2 * $(sed -n "s/^gpu_seconds='\([0-9]*\)'$/\1/p" "$folder/fault.sh") + 30))

examine() {
    local said
    said=$(timeout -k 5 "$patience" srun --overlap --quiet --mpi=none --nodes=1 --ntasks=1 --nodelist="$1" \
        sh "$folder/fault.sh" "$2" 2>/dev/null)
    # A shell that cannot open the script says nothing against the node.
    case $?:$said in 0:* | 2: | 126: | 127:) ;; *) echo "$1 ${said:-it does not answer}" ;; esac
}

if [[ -n $2 ]]; then
    faults="$2 its Ray was lost"
else
    faults=$(for node in $(scontrol show hostnames "$SLURM_JOB_NODELIST"); do examine "$node" "$1" & done; wait)
fi
if [[ -z $faults ]]; then
    grep -qsx STALLED "$folder/ending" || exit 1
    echo "inspan: the job stalled. This is restart $attempt of $INSPAN_RESTARTS."
fi

excluded=$(scontrol show job "$job" | sed -n 's/.*ExcNodeList=\([^( ][^ ]*\).*/\1/p')
while read -r node why && [[ -n $node ]]; do
    echo "inspan: $node failed: $why. Restart $attempt of $INSPAN_RESTARTS leaves it out."
    excluded=${excluded:+$excluded,}$node
done <<<"$faults"
# Slurm takes the list only from a job that waits, and holds a requeued one back for longer than this takes.
trap '' TERM
scontrol requeue "$job" || exit 1
[[ -z $excluded ]] || scontrol update JobId="$job" ExcNodeList="$excluded"
exit 0
