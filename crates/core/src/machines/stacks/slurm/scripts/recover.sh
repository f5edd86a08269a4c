#!/bin/bash
# Written by inspan. Tells Slurm that a silent node is down if it has a job with restarts left, and starts that job again
# at once. A shorter SlurmdTimeout would end every job in a short gap of the network. It ends when nothing is silent.
patience=38
declare -A since noticed

# Sets `silent`. A node that refuses a closed port is alive, whatever its slurmd does; the second try is for firewalls.
find_silent() {
    mapfile -t silent < <(perl "${0%/*}/silent.pl" 9 "$@")
    ((!${#silent[@]})) || mapfile -t silent < <(perl "${0%/*}/silent.pl" "$(setting SlurmdPort)" "${silent[@]}")
}

setting() { timeout 10 scontrol show config | sed -n "s/^$1 *= //p"; }

# As the job's user, whose folder it is. Arguments: "RESTARTS USER RECORD", and the TEXT, which is empty to withdraw it.
notify() {
    local user record
    [[ ${noticed[$1]:-} != "$2" ]] || return 0
    noticed[$1]=$2
    read -r _ user record <<<"$1"
    # shellcheck disable=SC2016
    timeout 5 setpriv --reuid="$user" --regid="$(id -g "$user")" --clear-groups \
        sh -c 'if [ -n "$2" ]; then echo "$2" >"$1/notice"; else rm -f "$1/notice"; fi' inspan "$record" "$2" 2>/dev/null
}

# Sets `jobs`, each as "ID NODES RESTARTS USER RECORD". Slurm would hold one that it has queued again for two minutes.
survey() {
    # A script's path may hold a line break, and so look like another user's job.
    local seal=$SRANDOM$SRANDOM sealed listed id state user restarts reason nodes script member
    jobs=() is_restarting=''
    listed=$(timeout 10 squeue --noheader --all --states=pending,running,completing \
        --Format="JobArrayID:|x$seal|,State:|,UserName:|,RestartCnt:|,Reason:|,NodeList:|,Command:" 2>/dev/null) || return
    while IFS='|' read -r id sealed state user restarts reason nodes script; do
        [[ $sealed == "x$seal" && $script =~ ^(/.*/job-[0-9a-f]+)/job-restarts-([1-9][0-9]*)\.sh ]] || continue
        if [[ $state == PENDING ]]; then
            [[ $restarts == 0 || $reason != BeginTime ]] || timeout 10 scontrol update JobId="$id" StartTime=now
        elif [[ $state == COMPLETING ]] || ((restarts < BASH_REMATCH[2])); then
            # The record of an array's member ends in its index.
            member=''
            [[ $id != *_* ]] || printf -v member %06d "${id#*_}"
            jobs+=("$id $nodes $restarts $user ${BASH_REMATCH[1]}$member")
        fi
        [[ $state != COMPLETING || ! -v since[lost] ]] || is_restarting=yes
    done <<<"$listed"
}

while survey && ((${#jobs[@]} && SECONDS < 540)); do
    began=$SECONDS
    # Those that Slurm has given up already need no more.
    mapfile -t nodes < <(timeout 10 sinfo --noheader --all --Node --format='%N %T' | awk '$2 !~ /^(down|reboot|boot)/ && !seen[$1]++ { print $1 }')
    find_silent "${nodes[@]}"
    # With most of them silent, it is the head that is cut off.
    ((${#silent[@]} <= 1 || 2 * ${#silent[@]} <= ${#nodes[@]})) || silent=()
    for node in "${!since[@]}"; do [[ " lost ${silent[*]} " == *" $node "* ]] || unset "since[$node]"; done
    is_waiting='' lost=()
    for job in "${jobs[@]}"; do
        read -r id list attempt <<<"$job"
        notice=''
        for node in $( ((!${#silent[@]})) || scontrol show hostnames "$list" | grep -Fx -f <(printf '%s\n' "${silent[@]}")); do
            is_waiting=yes
            if ((began - ${since[$node]:=$began} < patience)); then
                notice=${notice:-"$node does not answer; unless it is back within 40 s, the job restarts without it"}
            else
                notice="$node is lost; the job restarts without it" lost+=("$node")
            fi
        done
        [[ ${noticed[$attempt]:-} != *' is lost; '* ]] || continue
        notify "$attempt" "$notice"
        # Slurm's own number for aborting a step. After any other signal its daemons wait a minute for the lost one's.
        [[ $notice != *' is lost; '* ]] || { timeout 5 scancel --signal=997 "$id" && sleep 1; }
    done
    for node in "${lost[@]}"; do
        echo "$node has been silent for $patience s, and is set down."
        # One that is drained keeps its reason, by which whoever drained it knows it.
        reason=$(timeout 10 sinfo --noheader --all --Node --states=drain --nodes="$node" --format=%E | head -n 1)
        timeout 10 scontrol update NodeName="$node" State=DOWN "Reason=${reason:-Not responding}"
        since[lost]=$SECONDS
    done
    [[ -n $is_waiting$is_restarting ]] || break
    sleep 1
done
for job in "${!noticed[@]}"; do [[ ${noticed[$job]} == *' is lost; '* ]] || notify "$job" ''; done
exit 0
