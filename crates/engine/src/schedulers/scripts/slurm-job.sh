#!/bin/bash
# The batch script of a job: one task a node. Argument: its record.
record=$1

fail() {
    echo "inspan: $*"
    echo 1 >"$record/exit"
    exit 1
}

# shellcheck source=/dev/null
. "$record/member.sh"
[[ ! -f $record/members ]] || become_member "$SLURM_ARRAY_TASK_ID" || exit 1
note_start "$SLURM_JOB_NODELIST"
[[ ! -s $record/notice ]] || echo "inspan: $(<"$record/notice")."
rm -f "$record"/{exit,first-failure,ending,notice}
if [[ -n ${INSPAN_RESTARTS:-} ]] && ((${SLURM_RESTART_COUNT:-0} > INSPAN_RESTARTS)); then
    fail 'Slurm has queued the job again, but no restart is left.'
fi
((${SLURM_RESTART_COUNT:-0} == 0)) || echo "inspan: the job starts again, on $SLURM_JOB_NODELIST."

# Pyxis puts the whole task into the container, and Apptainer only its command.
to_start=() to_enter=() for_srun=() for_command=() master=''
if [[ -f $1/image ]]; then
    # shellcheck source=/dev/null
    . "$record/container.sh"
    folders=("${record%/*}")
    [[ ! -d /shared ]] || folders=(/shared "${folders[@]}")
    container_name=inspan CONTAINER=$(<"$1/image") RAY_SUB_VARIABLES=${INSPAN_VARIABLES:-} choose_container "${folders[@]}"
    master=$(sh "$record/launchers.sh" | sed -n 's/^export MASTER_ADDR=//p')
    declare -p to_enter >"$record/container"
    if [[ ${to_start[0]} == --* ]]; then for_srun=("${to_start[@]}"); else for_command=("${to_start[@]}"); fi
fi

signalled='' start=$(wc -c <"$record/log")
# Slurm says why it ends a job in the log alone, just before its signal, and may kill this script before srun returns.
# shellcheck disable=SC2317 # The trap calls it.
keep_ending() {
    tail -c "+$((start + 1))" "$record/log" | tail -c 16M | grep -aF "*** JOB $SLURM_JOB_ID ON " >"$record/ending"
}
# srun would wait for a lost node through all of Slurm's two minutes of grace.
trap 'signalled=yes; keep_ending; ! grep -qs " is lost; " "$record/notice" || kill -KILL "${step:-}"' TERM
srun --export=ALL --ntasks-per-node=1 --cpu-bind=none --kill-on-bad-exit=1 "${for_srun[@]}" \
    bash "$record/task.sh" "$record" "$SLURMD_NODENAME" "$master" "${for_command[@]}" >>"$record/log" 2>&1 &
step=$!
# NFS sends what was written to a file when someone closes it, or else half a minute later.
# shellcheck disable=SC2016
INSPAN_WATCHER=1 sh -c 'while sleep 0.5 && [ -e "$1" ]; do : >>"$2"; done' inspan /proc/$step "$record/log" &
# srun answers the signal by killing its tasks.
(bash "$record/hang.sh" watch "$record" "$record/log" /proc/$step "SLURM_JOB_ID=$SLURM_JOB_ID" slurm "$SLURM_JOB_ID" 2>/dev/null &&
    echo STALLED >"$record/ending" && kill $step) &
while kill -0 $step; do wait $step; done 2>/dev/null
wait $step 2>/dev/null
code=$?
# srun reports the highest code, which is that of a task that it killed. Listing a folder makes NFS look again.
ls "$record" >/dev/null
[[ $code == 0 || ! -s $record/first-failure ]] || code=$(<"$record/first-failure")
! grep -qsx STALLED "$record/ending" || code=124
rm -f "$record/stalled"
if [[ $code != 0 && -z $signalled && -f $record/restart.sh ]] && bash "$record/restart.sh" $SECONDS ''; then exit "$code"; fi
# Slurm may be about to queue it again, and a code of its own would read as the end.
[[ $code == 0 || -z $signalled ]] || code=143
echo "$code" >"$record/exit"
exit "$code"
