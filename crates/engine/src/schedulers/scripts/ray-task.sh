#!/bin/bash
# One node's part of a job that ray_tasks.py places. The end of standard input ends it. Arguments: COMMAND...
# Bash would report a command that ends at once as "Done".
exec {errors}>&2 2>/dev/null
set -m
"$@" </dev/null 2>&"$errors" {errors}>&- &
task=$!
exec {errors}>&-
# In a process group of its own, which outlives a worker that Ray kills.
{
    cat
    kill -TERM -- -$task
    timeout 10 tail --pid=$task -s 0.1 -f /dev/null
    kill -KILL -- -$task
} <&0 >/dev/null 2>&1 &
watcher=$!
set +m
wait $task
code=$?
kill -KILL -- -$task -$watcher
rm -f "/dev/shm/inspan-$INSPAN_JOB-rank-"*.pipe
exit $code
