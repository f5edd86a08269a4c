#!/bin/bash
# One node's part of a Slurm job. Argument: its record.
while read -r _ pair; do export "${pair?}"; done < <(sh "$1/launchers.sh")
[[ -z ${INSPAN_VENV:-} ]] || export VIRTUAL_ENV=$INSPAN_VENV PATH=$INSPAN_VENV/bin:$PATH
# Slurm may signal only the task's first process, so signals are passed on to a process group of the command's.
set -m
bash "$1/command" &
command=$!
set +m
for signal in TERM INT USR1 USR2; do
    # shellcheck disable=SC2064
    trap "kill -$signal -- -$command" $signal
done
exec 2>/dev/null
while kill -0 $command; do wait $command; done
wait $command
code=$?
rm -f "/dev/shm/inspan-${1##*/}-rank-"*.pipe
((code == 0)) || (set -C && echo $code >"$1/first-failure") 2>/dev/null
exit $code
