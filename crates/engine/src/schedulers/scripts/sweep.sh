#!/bin/bash
# Runs an array with no scheduler, from the head. Each lane takes the next member that waits, until none does.
# Standard input is the base64 of its variables. Arguments: RECORD MARK GPUS LANE..., each as FIRST_GPU:NODE,NODE.
# By MARK, `down` finds and ends this with the tasks.
record=$1 gpus=$3
shift 3
read -r exports
# shellcheck source=/dev/null
. "$record/member.sh"

waits() { [[ ! -e $1/claimed && ! -e $1/cancelled ]]; }

# A node that is lost would fail one member after another.
are_open() {
    local node
    for node; do
        [[ ! -e /var/lib/inspan-drained/$node ]] && ssh -n -o BatchMode=yes -o ConnectTimeout=20 "$node" true 2>/dev/null || return
    done
}

# Arguments: INDEX FIRST_GPU NODE...
run_member() (
    token=${record##*/} variables=$(base64 -d <<<"$exports")
    become_member "$1" || exit
    echo $BASHPID >"$record/pid"
    exec bash "$record/supervise.sh" "$record" "$gpus" "${@:3}" >>"$record/log" 2>&1 < <(
        printf '%s\n' "export INSPAN_ARRAY_INDEX=$1 CUDA_VISIBLE_DEVICES=$(seq -s, "$2" $(($2 + gpus - 1)))" \
            "${variables//$token/${record##*/}}" | base64 -w0 && echo
    )
)

for lane; do
    IFS=, read -ra nodes <<<"${lane#*:}"
    while read -r suffix; do
        while waits "$record$suffix" && ! are_open "${nodes[@]}"; do sleep 5; done
        if waits "$record$suffix" && (set -C && : >"$record$suffix/claimed") 2>/dev/null; then
            run_member $((10#$suffix)) "${lane%%:*}" "${nodes[@]}"
        fi
    done <"$record/members" &
done
wait
echo 0 >"$record/exit"
