#!/bin/bash
# The batch script of a job: one task a node. Argument: its record.
record=$1
[[ ! -s $record/notice ]] || echo "inspan: $(<"$record/notice")."
rm -f "$record"/{exit,first-failure,ending,notice}
if [[ -n ${INSPAN_RESTARTS:-} ]] && ((${SLURM_RESTART_COUNT:-0} > INSPAN_RESTARTS)); then
    echo 'inspan: Slurm has queued the job again, but no restart is left.'
    echo 1 >"$record/exit"
    exit 1
fi
((${SLURM_RESTART_COUNT:-0} == 0)) || echo "inspan: the job starts again, on $SLURM_JOB_NODELIST."
signalled='' start=$(wc -c <"$record/log")
# Slurm says why it ends a job in the log alone, just before its signal, and may kill this script before srun returns.
# shellcheck disable=SC2317 # The trap calls it.
keep_ending() {
    tail -c "+$((start + 1))" "$record/log" | tail -c 16M | grep -aF "*** JOB $SLURM_JOB_ID ON " >"$record/ending"
}
# srun would wait for a lost node through all of Slurm's two minutes of grace.
trap 'signalled=yes; keep_ending; ! grep -qs " is lost; " "$record/notice" || kill -KILL "${step:-}"' TERM
srun --export=ALL --ntasks-per-node=1 --cpu-bind=none --kill-on-bad-exit=1 bash "$record/task.sh" "$record" >>"$record/log" 2>&1 &
step=$!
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
