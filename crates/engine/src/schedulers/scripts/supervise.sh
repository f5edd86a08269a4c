#!/bin/bash
# Runs a job with no scheduler, from the head: one task a node, all ended when one fails.
# Standard input is the base64 of its variables. Arguments: RECORD GPUS NODE...
record=$1 gpus=$2 token=${1##*/}
shift 2
read -r exports
trap 'stop' TERM

# Each task lasts while its standard input is open, and so ends with this script however that ends.
exec {lifeline}< <(exec tail --pid=$$ -f /dev/null)
holder=$!
stop() { kill "$holder" 2>/dev/null; }
[[ ! -f $record/cancelled ]] || stop
# shellcheck source=/dev/null
. "$record/member.sh"
note_start "$(IFS=, && echo "$*")"

reach() { ssh -T -o BatchMode=yes -o ConnectTimeout=20 -o ServerAliveInterval=5 -o ServerAliveCountMax=14 -o LogLevel=ERROR "$@"; }

# Where the nodes share no folder, this path leads to a copy in each one's home.
work=${record#"$HOME"/}/work
[[ -d $record/work ]] || work=.

program() {
    printf %s "$exports" | base64 -d
    printf 'set -- %q %q %q %q %q %q %q %q\n' "$work" "$(<"$record/launchers.sh")" "$(<"$record/command")" "$@"
    cat "$record/task.sh"
    cat <&"$lifeline"
}

# Arguments: NODE, then those of launchers.sh.
task() {
    local node=$1 code=0
    shift
    if [[ $work != /* && $work != . ]] && ! reach -n "$node" test -d "$work"; then
        tar -c -C "$record/work" . | reach "$node" "mkdir -p $work && tar -x -C $work" || code=$?
    fi
    if ((code == 0)); then
        reach "$node" bash -l -s "inspan-task:$token" < <(program "$@" 2>/dev/null) 2>&1 | PERL_BADLANG=0 perl "$record/lines.pl"
        code=${PIPESTATUS[0]}
    fi
    if ((code != 0)) && (set -C && echo "$code" >"$record/first-failure") 2>/dev/null; then
        [[ -f $record/cancelled ]] || (($2 == 1)) || echo "inspan: the task on $node ended with status $code"
        stop
    fi
}

rank=0 tasks=()
for node; do
    task "$node" $rank $# "$gpus" "$1" $((16#${token: -4})) &
    tasks+=($!) rank=$((rank + 1))
done
(
    eval "$(printf %s "$exports" | base64 -d | grep '^export INSPAN_STALL_[A-Z]*=[0-9]*$')"
    bash "$record/hang.sh" watch "$record" "$record/log" /proc/$holder "INSPAN_JOB=$token" nodes "$@" || exit
    echo STALLED >"$record/ending"
    (set -C && echo 124 >"$record/first-failure")
    stop
) 2>/dev/null &
for pid in "${tasks[@]}"; do
    while kill -0 "$pid" 2>/dev/null; do wait "$pid"; done
done
stop
rm -f "$record/stalled"
cat "$record/first-failure" >"$record/exit.new" 2>/dev/null || echo 0 >"$record/exit.new"
mv "$record/exit.new" "$record/exit"
