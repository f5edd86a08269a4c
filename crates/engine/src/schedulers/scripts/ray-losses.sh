#!/bin/bash
# Tells a Ray job of the nodes that it loses. Ray itself waits a minute, so that a short gap of the network ends nothing.
# shellcheck disable=SC2154 # The driver's script sets `record`, `dashboard` and `token_file`.

# Prints "ADDRESS NAME" for each node in a STATE.
nodes_in() { paste -d ' ' <(ray_nodes "$dashboard" "$token_file" "$1" node_ip) <(ray_nodes "$dashboard" "$token_file" "$1" node_name); }

lost_nodes() { ray_nodes "$dashboard" "$token_file" DEAD node_name | sort; }

# Prints those of the lines of nodes_in, on standard input, whose node does not even refuse a closed port.
silent_among() {
    local listed addresses
    listed=$(cat)
    mapfile -t addresses < <(cut -d' ' -f1 <<<"$listed" | grep .)
    awk 'FILENAME != "-" { silent[$1]; next } $1 in silent' <(PERL_BADLANG=0 perl "$record/silent.pl" 9 "${addresses[@]}" 2>/dev/null) - <<<"$listed"
}

# Prints the nodes that Ray will soon give up: those that have fallen silent, and those whose raylet has come twice.
failing_nodes() {
    local alive
    alive=$(nodes_in ALIVE)
    { grep -Fxv -f <(echo "$filtered") <<<"$alive" | silent_among; sort <<<"$alive" | uniq -d; } | cut -d' ' -f2 | xargs
}

# Keeps the record's notice. Argument: the nodes that were lost before this attempt.
look_out() {
    local lost failing
    export INSPAN_WATCHER=1
    while sleep 5 && [[ -e /proc/$$ ]]; do
        lost=$(comm -13 <(echo "$1") <(lost_nodes) | xargs) failing=$(failing_nodes)
        if [[ -n $lost ]]; then
            echo "$lost is lost; if the job fails, it restarts on the other nodes" >"$record/notice"
        elif [[ -n $failing ]]; then
            echo "$failing does not answer; unless it is back within a minute, the job restarts without it" >"$record/notice"
        else
            rm -f "$record/notice"
        fi
    done
}

# After a failure, which the survivors of a death may reach before Ray does. Prints the nodes lost since BEFORE.
await_losses() {
    local end=$((SECONDS + 90))
    while [[ -n $(failing_nodes) ]] && ((SECONDS < end)); do sleep 1; done
    comm -13 <(echo "$1") <(lost_nodes) | xargs
}
