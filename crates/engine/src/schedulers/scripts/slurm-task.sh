#!/bin/bash
# One node's part of a Slurm job. Arguments: its record, the node of its batch script, that node's address or nothing,
# and the words that go before the command.
place=()
# An image has no Slurm to ask.
command -v scontrol >/dev/null || [[ -z $3 ]] ||
    place=("$SLURM_NODEID" "$SLURM_JOB_NUM_NODES" "${SLURM_GPUS_ON_NODE:-0}" "$3" "$SLURM_JOB_ID")
while read -r _ pair; do export "${pair?}"; done < <(sh "$1/launchers.sh" "${place[@]}")
# srun passes on only whole lines, so a progress bar would stand still. Only one machine can append to a shared file.
if [[ $SLURMD_NODENAME == "$2" ]]; then
    exec >>"$1/log"
    if command -v perl >/dev/null; then exec > >(INSPAN_WATCHER=1 PERL_BADLANG=0 exec perl "$1/lines.pl") && copier=$!; fi
    exec 2>&1
fi
[[ -z ${INSPAN_VENV:-} ]] || export VIRTUAL_ENV=$INSPAN_VENV PATH=$INSPAN_VENV/bin:$PATH
# Bash would report a command that ends at once as "Done".
exec {errors}>&2 2>/dev/null
# Slurm may signal only the task's first process, so signals are passed on to a process group of the command's.
set -m
"${@:4}" sh "$1/command" 2>&"$errors" {errors}>&- &
command=$!
set +m
for signal in TERM INT USR1 USR2; do
    # shellcheck disable=SC2064
    trap "kill -$signal -- -$command" $signal
done
exec >/dev/null {errors}>&-
while kill -0 $command; do wait $command; done
wait $command
code=$?
rm -f "/dev/shm/inspan-${1##*/}-rank-"*.pipe
((code == 0)) || (set -C && echo $code >"$1/first-failure") 2>/dev/null
# A process that the command left behind may hold the pipe for ever.
for _ in {1..100}; do kill -0 "${copier:-}" || break; sleep 0.02; done
exit $code
