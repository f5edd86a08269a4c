#!/bin/bash
# The driver of a Ray job, which keeps its output and exit code where they outlive Ray. Arguments: RECORD COMMAND...
record=$1
shift
# Shows that the job runs while the dashboard cannot say so.
echo $$ >"$record/pid"
# Ray expands `$` in the values of variables, so those come once more, encoded.
eval "$(printf %s "${INSPAN_EXACT_ENV:-}" | base64 -d)"
unset INSPAN_EXACT_ENV
[[ -z ${INSPAN_VENV:-} ]] || export VIRTUAL_ENV=$INSPAN_VENV PATH=$INSPAN_VENV/bin:$PATH
# Ray unpacks a working folder without its modes.
if [[ -s $record/executables ]]; then xargs -0 chmod +x -- <"$record/executables"; fi
# Ray deletes its copy of the folder soon after the job, with any results.
if grep -qx work=yes "$record/details"; then { cp -R . "$record/work" && cd "$record/work"; } 2>>"$record/log" || exit; fi
[[ ! -s $record/start ]] || cd "$(<"$record/start")" || exit
# shellcheck source=/dev/null
. "$record/member.sh"
# Otherwise the job begins once its tasks have their nodes.
[[ ! -f $record/head ]] || note_start "$(grep . "$record/head" || uname -n)"
read -r restarts dashboard token_file <"$record/restarts"

descendants() {
    local child children
    read -ra children < <(cat /proc/"$1"/task/*/children 2>/dev/null)
    for child in "${children[@]}"; do echo "$child" && descendants "$child"; done
}

# Ray then ends the driver's actors and tasks.
end_if_stalled() {
    bash "$record/hang.sh" watch "$record" "$record/log" "/proc/$1" "INSPAN_JOB=${record##*/}" ray "$dashboard" "$token_file" || return
    echo STALLED >"$record/ending"
    { descendants "$1" && echo "$1"; } | xargs kill -KILL
}

trap 'restarts=0 signalled=yes' TERM
signalled=''
exec 3> >(trap '' TERM && exec tee -a "$record/log")
copier=$!
for ((attempt = 1; ; attempt++)); do
    rm -f "$record/ending" "$record/notice"
    if ((attempt <= restarts)); then
        # shellcheck disable=SC2034 # failing_nodes reads it: behind a firewall a node is always silent.
        before=$(lost_nodes) filtered=$(nodes_in ALIVE | silent_among)
        look_out "$before" >/dev/null 2>&1 3>&- &
        lookout=$!
    fi
    (
        driver=$BASHPID
        (end_if_stalled $driver </dev/null >/dev/null 2>&1 4>&- &)
        exec "$@" >&4 2>&4 4>&-
    ) 4>&3 3>&-
    code=$?
    [[ ! -s $record/ending ]] || code=124
    rm -f "$record/stalled"
    lost=''
    ((code == 0 || attempt > restarts)) || lost=$(await_losses "$before")
    kill "${lookout:-}" 2>/dev/null
    lookout=''
    if [[ -n $lost ]]; then
        echo "inspan: Ray lost $lost. Restart $attempt of $restarts runs on the nodes that are left." >&3
    elif [[ -s $record/ending ]] && ((attempt <= restarts)); then
        echo "inspan: the job stalled. This is restart $attempt of $restarts." >&3
    else
        break
    fi
done
exec 3>&-
# A process that the driver left behind may hold the pipe for ever.
timeout 5 tail --pid=$copier -s 0.02 -f /dev/null
# So `ray job stop` ends a job, which Ray remembers only until it restarts.
[[ -z $signalled || $code != 143 ]] || echo CANCELLED >"$record/ending"
echo "$code" >"$record/exit"
exit "$code"
