#!/bin/bash
# The driver of a Ray job, which keeps its output and exit code where they outlive Ray. Arguments: RECORD COMMAND...
record=$1
shift
# Shows that the job runs while the dashboard cannot say so.
echo $$ >"$record/pid"
# Ray expands `$` in the values of variables, so those come once more, encoded.
eval "$(printf %s "${INSPAN_EXACT_ENV:-}" | base64 -d)"
unset INSPAN_EXACT_ENV
# Ray unpacks a working folder without its modes.
if [[ -s $record/executables ]]; then xargs -0 chmod +x -- <"$record/executables"; fi
[[ ! -s $record/start ]] || cd "$(<"$record/start")" || exit
read -r restarts dashboard token_file <"$record/restarts"
lost_nodes() {
    ray_http "$dashboard" "$token_file" GET '/api/v0/nodes?limit=10000&filter_keys=state&filter_predicates=%3D&filter_values=DEAD' </dev/null |
        grep -oE '"node_name": *"[^"]*"' | cut -d'"' -f4 | sort
}
trap 'restarts=0 signalled=yes' TERM
signalled=''
exec 3> >(trap '' TERM && exec tee -a "$record/log")
copier=$!
for ((attempt = 1; ; attempt++)); do
    ((attempt > restarts)) || before=$(lost_nodes)
    "$@" >&3 2>&3 3>&-
    code=$?
    ((code != 0 && attempt <= restarts)) || break
    lost=$(comm -13 <(echo "$before") <(lost_nodes) | xargs)
    [[ -n $lost ]] || break
    echo "inspan: Ray lost $lost. Restart $attempt of $restarts runs on the nodes that are left." >&3
done
exec 3>&-
# A process that the driver left behind may hold the pipe for ever.
timeout 5 tail --pid=$copier -s 0.02 -f /dev/null
# So `ray job stop` ends a job, which Ray remembers only until it restarts.
[[ -z $signalled || $code != 143 ]] || echo CANCELLED >"$record/ending"
echo "$code" >"$record/exit"
exit "$code"
