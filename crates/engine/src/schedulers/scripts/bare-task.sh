#!/bin/bash
# One node's part of a job with no scheduler. It comes on standard input, and the end of that input ends the task.
# Arguments: FOLDER LAUNCHERS COMMAND, then those of launchers.sh.

# Also those that have left its process group, as torchrun's ranks do.
end_processes() {
    local mark=INSPAN_JOB=$INSPAN_JOB
    export -n INSPAN_JOB
    grep -slzx "$mark" /proc/[0-9]*/environ | cut -d/ -f3 | xargs kill -KILL
}

run_task() {
    local pair task watcher code
    cd "$1" || exit
    while read -r _ pair; do export "${pair?}"; done < <(sh -c "$2" inspan "${@:4}")
    [[ -v CUDA_VISIBLE_DEVICES ]] || CUDA_VISIBLE_DEVICES=$(seq -s, 0 $(($6 - 1)))
    export CUDA_VISIBLE_DEVICES
    [[ -z ${INSPAN_VENV:-} ]] || export VIRTUAL_ENV=$INSPAN_VENV PATH=$INSPAN_VENV/bin:$PATH
    # Bash would report a command that ends at once as "Done".
    exec {errors}>&2 2>/dev/null
    # A process group of its own, which can be ended whole.
    set -m
    bash -c "$3" </dev/null 2>&"$errors" {errors}>&- &
    task=$!
    exec {errors}>&-
    { cat; kill -TERM $$; } <&0 >/dev/null 2>&1 &
    watcher=$!
    set +m
    trap 'kill -TERM -- -$task; timeout 10 tail --pid=$task -s 0.1 -f /dev/null; kill -KILL -- -$task; end_processes' TERM
    wait $task
    code=$?
    kill -KILL -- -$task -$watcher
    rm -f "/dev/shm/inspan-$INSPAN_JOB-rank-"*.pipe
    exec sh -c "exit $code"
}
run_task "$@"
