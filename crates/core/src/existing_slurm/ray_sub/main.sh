#!/bin/bash
# The batch script itself, on the first node.
# shellcheck disable=SC2154,SC2034 # The parts of ray.sub share their variables.

say() { echo "ray.sub: $*"; }

fail() {
    ending=$*
    say "$*" >>"$RAY_SUB_LOGS/ray-driver.log"
    exit 1
}

# Arguments: the node's position, and what happened.
lose() {
    local log=ray-head.log
    (($1 == 0)) || log=ray-worker-$(($1 - 1)).log
    [[ $2 != *died && $2 != *silent* && $2 != Killed ]] || faulty=${names[$1]}
    tail -n 15 "$RAY_SUB_LOGS/$log" 2>/dev/null | sed "s/^/${names[$1]}: /"
    fail "${names[$1]} failed: $2; see $RAY_SUB_LOGS/$log${complaints:+$'\n'$complaints}"
}

open_logs() {
    local restarts=${SLURM_RESTART_COUNT:+-$SLURM_RESTART_COUNT}
    RAY_SUB_LOGS=$(realpath -ms "${BASE_LOG_DIR:-$SLURM_SUBMIT_DIR}/$SLURM_JOB_ID${restarts%-0}-logs")
    export RAY_SUB_LOGS
    mkdir -p "$RAY_SUB_LOGS" && : >"$RAY_SUB_LOGS/ray-driver.log" || exit 1
    rm -f "$RAY_SUB_LOGS"/{ENDED,STARTED_RAY_HEAD,ray-cluster}
    if [[ -n ${INSPAN_RECORD:-} ]]; then
        local record=$INSPAN_RECORD
        [[ -z ${SLURM_ARRAY_TASK_ID:-} ]] || become_member "$SLURM_ARRAY_TASK_ID" || exit 1
        INSPAN_RECORD=$record
        note_start "$SLURM_JOB_NODELIST"
        rm -f "$INSPAN_RECORD"/{exit,ending}
        ln -sfn "$RAY_SUB_LOGS" "$INSPAN_RECORD/logs"
        ln -sfn logs/ray-driver.log "$INSPAN_RECORD/log"
    fi
}

check_numbers() {
    local name
    for name in GPUS_PER_NODE CPUS_PER_WORKER RAY_{LOG_SYNC_FREQUENCY,IDLE_TIMEOUT,START_TIMEOUT,NODE_TIMEOUT} \
        {,RAY_CLIENT_SERVER_,DASHBOARD_,{MIN,MAX}_WORKER_,{NODE,OBJECT}_MANAGER_,RUNTIME_ENV_AGENT_,METRICS_EXPORT_}PORT \
        DASHBOARD_AGENT_{GRPC,LISTEN}_PORT; do
        [[ ${!name:-} =~ ^(0|[1-9][0-9]*)?$ ]] || fail "$name is '${!name}', which is not a whole number"
    done
}

# Ray's errors know a node only by its address.
name_addresses() {
    local index said log=$RAY_SUB_LOGS/ray-driver.log
    said=$(tail -n 5000 "$log" | grep -aoE '(ip=|ip: |IP: |IP address: |and address: )[0-9.]+[0-9]' | grep -oE '[0-9.]+$' | sort -u)
    for index in "${!addresses[@]}"; do
        [[ $'\n'$said$'\n' != *$'\n'${addresses[index]}$'\n'* ]] || say "${names[index]} has the address ${addresses[index]}" >>"$log"
    done
}

finish() {
    local code=$?
    trap '' TERM
    [[ -z $signalled ]] || code=143 ending='Slurm ended it'
    if [[ -n ${nodes:-} ]]; then
        echo stop 1>&"$orders" 2>/dev/null
        exec {orders}>&-
        # A dead node never answers.
        timeout 3 tail --pid="$nodes" -s 0.05 -f /dev/null || kill "$nodes" 2>/dev/null
    fi
    rm -f "$token_file" "$attach_script" "$RAY_SUB_LOGS/ray-cluster"
    [[ $code == 0 || -z $driving ]] || name_addresses
    say "$ending"
    echo "$ending" >"$RAY_SUB_LOGS/ENDED"
    [[ -n ${INSPAN_RECORD:-} ]] || exit $code
    # `inspan run --restarts` leaves this script, which succeeds if the job is to run again.
    if [[ $code != 0 && -z $signalled && -f $INSPAN_RECORD/restart.sh ]]; then
        ! bash "$INSPAN_RECORD/restart.sh" "$SECONDS" "${faulty:-}" >>"$RAY_SUB_LOGS/ray-driver.log" 2>&1 || exit $code
    fi
    echo $code >"$INSPAN_RECORD/exit"
    exit $code
}

random_hex() { od -An -N"$1" -tx1 /dev/urandom | tr -d ' \n'; }

start_nodes() {
    local pipes
    RAY_SUB_TMPDIR=${RAY_TMPDIR:-/tmp}/ray-$SLURM_JOB_ID-$(random_hex 3)
    export RAY_SUB_TMPDIR RAY_SUB_HEAD=${addresses[0]}
    dashboard=$RAY_SUB_HEAD:$RAY_SUB_DASHBOARD_PORT
    # Only inspan and other clients read this copy; the nodes get theirs through srun.
    rm -f "$token_file"
    (umask 077 && set -C && random_hex 32 >"$token_file") || fail "$token_file cannot be written"
    pipes=$(mktemp -d) || fail 'there is no room in the temporary folder'
    mkfifo "$pipes/orders" "$pipes/reports"
    "${srun[@]}" --job-name=ray --kill-on-bad-exit=0 --wait=0 "${to_start[@]}" bash -c "$(node_program)" \
        <"$pipes/orders" >"$pipes/reports" 2>&1 &
    nodes=$!
    exec {orders}>"$pipes/orders" {reports}<"$pipes/reports"
    rm -r "$pipes"
    echo "$(<"$token_file")" >&"$orders"
}

announce() {
    local mode
    mode=$(ray_http "$dashboard" /dev/null GET /api/authentication_mode </dev/null)
    case ${started[0]}:$mode in
        open:*) warning='Ray is open as you asked, so anyone who reaches its nodes can run code as you' ;;
        *:) warning='Ray has no dashboard, so it takes no jobs from outside; install ray[default]' ;;
        token:*'"token"'* | certificates:HTTP/1.?\ 401*) warning='' ;;
        *) fail "Ray's dashboard does not ask for the token; to run it open, write ray.auth: false or set RAY_SUB_OPEN=1" ;;
    esac
    [[ -z $warning ]] || say "warning: $warning" | tee -a "$RAY_SUB_LOGS/ray-driver.log"
    say "Ray is up on $SLURM_JOB_NODELIST after $SECONDS s. Its dashboard is http://$dashboard, with the token in $token_file"
}

open_for_use() {
    write_attach_script
    printf '%s\n' "dashboard=$dashboard" "token_file=$token_file" "attach=$attach_script" "warning=$warning" \
        "nodes=$RAY_SUB_NODES" "access=${started[0]}" >"$RAY_SUB_LOGS/ray-cluster"
    say "To enter the cluster: bash $attach_script"
    looked=$SECONDS used=$SECONDS
}

# For a job of `inspan run`, whose record has the watcher.
watch_for_stalls() {
    [[ -f ${INSPAN_RECORD:-}/hang.sh ]] || return 0
    trap 'ending="it stalled"; echo STALLED >"$INSPAN_RECORD/ending"; exit 124' USR2
    (bash "$INSPAN_RECORD/hang.sh" watch "$INSPAN_RECORD" "$INSPAN_RECORD/log" /proc/$$ "SLURM_JOB_ID=$SLURM_JOB_ID" slurm "$SLURM_JOB_ID" &&
        kill -USR2 $$) >/dev/null 2>&1 {orders}>&- &
}

# Arguments: the node's position, the kind of report, and its text.
hear() {
    heard[$1]=$SECONDS
    case $2 in
        failed) lose "$1" "$3" ;;
        driven) ending="the command ended with status $3" && exit "$3" ;;
        proved) if (($3 == 0)); then open_for_use; else lose 0 'a task did not run on every node'; fi ;;
        started)
            started[$1]=$3
            (($1 != 0)) || { touch "$RAY_SUB_LOGS/STARTED_RAY_HEAD"; echo join >&"$orders"; }
            ((${#started[@]} == ${#names[@]})) || return 0
            announce
            if [[ -n ${COMMAND:-} ]]; then driving=yes && watch_for_stalls && echo drive; else echo prove; fi >&"$orders"
            ;;
    esac
}

check_nodes() {
    local index
    for index in "${!names[@]}"; do
        # A node is first heard once its container has been fetched.
        if [[ -n ${heard[index]:-} ]] && ((SECONDS - heard[index] > ${RAY_NODE_TIMEOUT:-20})); then
            lose "$index" "it has been silent for ${RAY_NODE_TIMEOUT:-20} seconds"
        elif [[ -z ${started[index]:-} ]] && ((SECONDS > ${RAY_START_TIMEOUT:-1800})); then
            lose "$index" "Ray did not start there within ${RAY_START_TIMEOUT:-1800} seconds"
        fi
    done
}

supervise() {
    local line='' part word index kind text checked=0 heard=() started=()
    while true; do
        if IFS= read -r -t 1 -u "$reports" part; then
            read -r word index kind text <<<"$line$part"
            if [[ $word == @ray.sub ]]; then
                hear "$index" "$kind" "$text"
            elif [[ $line$part =~ ^srun:\ error:\ .*\ tasks?\ ([0-9]+)[-,0-9]*:\ (.*) ]]; then
                lose "${BASH_REMATCH[1]}" "${BASH_REMATCH[2]}"
            else
                echo "$line$part"
                complaints=$(printf '%s\n' ${complaints:+"$complaints"} "$line$part" | tail -n 6)
            fi
            line=''
        elif (($? > 128)); then
            line+=$part
        else
            fail "srun ended${complaints:+: $complaints}"
        fi
        # Only with no report waiting, or a pause here would look like silence there.
        if ((SECONDS > checked)) && ! read -r -t 0 -u "$reports"; then
            checked=$SECONDS
            check_nodes
            # NFS sends what was written to a file when someone closes it, or else half a minute later.
            : >>"$RAY_SUB_LOGS/ray-driver.log"
            [[ ! -e $RAY_SUB_LOGS/ENDED ]] || { ending='the file ENDED was made' && exit 0; }
            [[ -z ${used:-} ]] || release_if_idle
        fi
    done
}

main() {
    [[ -n ${SLURM_JOB_ID:-} ]] || { say 'submit this script with sbatch' >&2 && exit 2; }
    token_file=$SLURM_SUBMIT_DIR/.ray-token-$SLURM_JOB_ID attach_script=$SLURM_SUBMIT_DIR/$SLURM_JOB_ID-attach.sh
    ending='' complaints='' signalled='' driving='' gres=()
    # Ray needs no MPI plugin, so a cluster without PMIx will do.
    srun=(srun "--nodes=$SLURM_JOB_NUM_NODES" "--ntasks=$SLURM_JOB_NUM_NODES" --ntasks-per-node=1 --export=ALL
        --cpu-bind=none "--mpi=${SLURM_MPI_TYPE:-none}")
    open_logs
    trap finish EXIT
    trap 'signalled=yes; [[ -n $driving ]] || exit' TERM INT
    trap : PIPE
    if [[ -n ${INSPAN_RESTARTS:-} ]] && ((${SLURM_RESTART_COUNT:-0} > INSPAN_RESTARTS)); then fail 'no restart is left'; fi
    check_numbers
    refuse_the_unsupported
    export NRL_JOB_START_EPOCH=${NRL_JOB_START_EPOCH:-$(date +%s.%N)}
    choose_container "$RAY_SUB_LOGS" ${INSPAN_RECORD:+"${INSPAN_RECORD%/*}"}
    survey_nodes
    choose_ports
    start_nodes
    supervise
}

main
