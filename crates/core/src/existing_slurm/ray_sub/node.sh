#!/bin/bash
# What runs on each node, inside the container. It takes orders on standard input and reports on standard output,
# so that nothing waits for a network file system to notice a file.
# shellcheck disable=SC2154 # The parts of ray.sub share their variables.

report() { echo "@ray.sub $index $*" >&8; }

# Sets `order`, which is empty if none came in that many seconds. A read that times out may have taken part of a line.
await_order() {
    local part
    order=''
    if read -r -t "$1" -u 9 part; then order=$begun$part begun=''; elif (($? > 128)); then begun+=$part; else exit 0; fi
    [[ $order != stop ]] || exit 0
}

give_up() {
    echo "ray.sub: $*"
    tail -q -n 20 "$RAY_TMPDIR"/ray/session_latest/logs/{raylet,gcs_server}.err 2>/dev/null | without_secrets
    report failed "$*"
    exit 1
}

# These would make MPI inside Ray's actors believe that Slurm had started it.
forget_launcher() { unset "${!SLURM_@}" "${!PMI_@}" "${!PMIX_@}" "${!MPI_@}" "${!OMPI_@}"; }

# This job's alone: `ray stop` would end every Ray on the machine.
own_processes() {
    grep -lsF -e "RAY_TMPDIR=$RAY_TMPDIR" -e "$RAY_TMPDIR/ray/" /proc/[0-9]*/environ /proc/[0-9]*/cmdline | cut -d/ -f3 | sort -u
}

without_secrets() {
    local variable
    for variable in $(compgen -e); do
        [[ $variable =~ TOKEN$|KEY|SECRET|PASSWORD || " $RAY_SUB_VARIABLES " == *" $variable "* ]] || continue
        printf '%s\n' "${!variable}"
    done | cat - "$RAY_AUTH_TOKEN_PATH" | grep '.\{6\}' >"$RAY_TMPDIR/secrets"
    grep -avFf "$RAY_TMPDIR/secrets"
}

copy_logs() {
    local file copy
    mkdir -p "$RAY_SUB_LOGS/ray/$name"
    for file in "$RAY_TMPDIR"/ray/session_latest/logs/*.*; do
        copy=$RAY_SUB_LOGS/ray/$name/${file##*/}
        if [[ -s $file && $file -nt $copy ]]; then without_secrets <"$file" >"$copy"; fi
    done
}

leave() {
    # Bash would report each as "Killed", which reads like the OOM killer.
    disown -a
    # shellcheck disable=SC2046
    kill -KILL $(own_processes) "${helpers[@]}" 2>/dev/null
    [[ -z ${RAY_LOG_SYNC_FREQUENCY:-} ]] || copy_logs
    rm -rf "$RAY_TMPDIR"
}

# The resources by which NeMo RL finds and orders its workers.
resources() {
    local json="\"worker_units\": $gpus, \"slurm_managed_ray_cluster\": 1" rank=$((index + 1)) domain=''
    if [[ $index != 0 || ${DEDICATED_RAY_HEAD:-} != 1 ]]; then
        if [[ ${SLURM_TOPOLOGY_ADDR_PATTERN:-} == block.node ]]; then
            local block=${SLURM_TOPOLOGY_ADDR%%.*} place=${SLURM_TOPOLOGY_ADDR#*.}
            rank=$((10#0${block//[^0-9]/} * 10000000000 + 10#0${place//[^0-9]/}))
        fi
        ((gpus == 0)) || domain=$(timeout 60 nvidia-smi -q 2>/dev/null | sed -n 's/^ *ClusterUUID *: *\([0-9a-f-]\{36\}\)$/\1/p' | head -n 1)
        json+=", \"topo_rank\": $rank${domain:+, \"nvlink_domain_$domain\": 1}"
    else
        json+=', "ray_head": 1'
    fi
    echo "{$json}"
}

# Sets `arguments`, while Slurm's variables are still there.
choose_arguments() {
    local port extra=()
    arguments=("--node-ip-address=$address" "--node-name=$name" "--num-gpus=$gpus" "--resources=$(resources)"
        "--num-cpus=${CPUS_PER_WORKER:-${SLURM_CPUS_ON_NODE:-$(nproc)}}" --disable-usage-stats
        "--min-worker-port=$RAY_SUB_MIN_WORKER_PORT" "--max-worker-port=$RAY_SUB_MAX_WORKER_PORT")
    for port in node-manager object-manager runtime-env-agent dashboard-agent-grpc metrics-export dashboard-agent-listen; do
        local variable=RAY_SUB_${port//-/_}_PORT
        variable=${variable^^}
        arguments+=("--$port-port=$((${!variable} + (index == 0)))")
    done
    if ((index == 0)); then
        arguments+=(--head "--port=$RAY_SUB_PORT" "--ray-client-server-port=$RAY_SUB_RAY_CLIENT_SERVER_PORT"
            "--dashboard-host=$address" "--dashboard-port=$RAY_SUB_DASHBOARD_PORT")
    else
        arguments+=("--address=$RAY_SUB_HEAD:$RAY_SUB_PORT")
    fi
    [[ ${RAY_DEBUG:-} != legacy ]] || arguments+=(--ray-debugger-external)
    [[ -z ${RAY_START_ARGS:-} ]] || readarray -t extra < <(printf '%s\n' "$RAY_START_ARGS")
    arguments+=("${extra[@]}")
}

prepare() {
    local token
    export RAY_TMPDIR=$RAY_SUB_TMPDIR RAY_AUTH_TOKEN_PATH=$RAY_SUB_TMPDIR/token
    mkdir -m 700 "$RAY_TMPDIR" || give_up "$RAY_TMPDIR could not be made"
    trap leave EXIT
    read -r -u 9 token
    echo "$token" >"$RAY_AUTH_TOKEN_PATH"
    unset RAY_AUTH_TOKEN RAY_ADDRESS RAY_API_SERVER_ADDRESS
    export RAY_USAGE_STATS_ENABLED=0 RAY_ENABLE_UV_RUN_RUNTIME_ENV=0 NRL_DEDICATED_RAY_HEAD=${DEDICATED_RAY_HEAD:-0}
    # A busy node misses the defaults, and Ray then gives up.
    export RAY_DASHBOARD_STARTUP_TIMEOUT_S=${RAY_DASHBOARD_STARTUP_TIMEOUT_S:-150}
    export RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT=${RAY_DASHBOARD_SUBPROCESS_MODULE_WAIT_READY_TIMEOUT:-150}
    export RAY_agent_register_timeout_ms=${RAY_agent_register_timeout_ms:-150000}
    export AUTOSCALER_METRIC_PORT=$RAY_SUB_AUTOSCALER_METRIC_PORT DASHBOARD_METRIC_PORT=$RAY_SUB_DASHBOARD_METRIC_PORT
    ulimit -Sn 65535 2>/dev/null || ulimit -Sn "$(ulimit -Hn)"
    choose_arguments
    tune_ray
    export NRL_GPU_CPU_AFFINITY_FILE=$RAY_TMPDIR/gpu-cpus
    ((gpus == 0)) || map_gpus_to_cpus
    # The function keeps the setup's variables apart from ours.
    set_up() { local name index address gpus arguments helpers order begun && eval "${SETUP_COMMAND:-}"; }
    set_up 8>&- 9<&- || give_up "SETUP_COMMAND ended with status $?"
    set +eu
    [[ -z ${INSPAN_VENV:-} ]] || export VIRTUAL_ENV=$INSPAN_VENV PATH=$INSPAN_VENV/bin:$PATH
    forget_launcher
    command -v ray >/dev/null || give_up 'there is no "ray" on its path; set CONTAINER or SETUP_COMMAND'
}

# Ray has fixed limits for starting, which a busy node or a cold file system can miss once.
try_to_start() {
    local attempt status began
    for attempt in 1 2 3; do
        began=$SECONDS
        launch_ray "${arguments[@]}" 8>&- 9<&- && return
        status=$?
        # A mistake shows sooner.
        ((attempt < 3 && SECONDS - began >= 15)) || return $status
        clear_failed_start
    done
}

clear_failed_start() {
    echo 'ray.sub: starting Ray again'
    # shellcheck disable=SC2046
    kill -KILL $(own_processes) 2>/dev/null
    rm -rf "$RAY_TMPDIR/ray"
}

await_head() { until [[ $order == join ]]; do await_order 1; done; }

# Prints nothing if `ray` is a wrapper.
python_of_ray() { sed -n '1s|^#!\(/[^ ]*/python[0-9.]*\)$|\1|p' "$(command -v ray)" 2>/dev/null; }

# Ray is slow to load, and a worker that is ahead of the head asks for it only every two seconds, and not for long.
# So a worker loads Ray while the head starts, and goes on when it is told to.
join_head() {
    local python held
    python=$(python_of_ray)
    if [[ -n $python ]]; then
        held_ray_program >"$RAY_TMPDIR/held_ray.py"
        (
            # shellcheck disable=SC2317 # launch_ray calls it.
            ray() { "$python" "$RAY_TMPDIR/held_ray.py" "$@"; }
            launch_ray "${arguments[@]}"
        ) 8>&- 9<&- &
        held=$!
        await_head
        : >"$RAY_TMPDIR/join"
        wait $held && return
        clear_failed_start
    fi
    await_head
    try_to_start
}

# A Ray before 2.52 gives its dashboard 20 seconds, which a busy node misses, and then goes on without waiting.
await_dashboard() {
    local process deadline=$((SECONDS + RAY_DASHBOARD_STARTUP_TIMEOUT_S))
    for process in $(own_processes); do
        grep -qsz 'dashboard/dashboard\.py$' "/proc/$process/cmdline" || continue
        # With these it serves no HTTP.
        ! grep -qszE '^--(minimal|disable-frontend)$' "/proc/$process/cmdline" || continue
        while [[ -e /proc/$process ]] && ((SECONDS < deadline)); do
            ! (: <>"/dev/tcp/$address/$RAY_SUB_DASHBOARD_PORT") 2>/dev/null || return 0
            sleep 0.5
        done
    done
}

start_ray() {
    local process program
    if ((index == 0)); then try_to_start; else join_head; fi || give_up "ray start ended with status $?"
    [[ $index != 0 || $access == token ]] || await_dashboard
    export RAY_ADDRESS=$RAY_SUB_HEAD:$RAY_SUB_PORT
    for process in $(own_processes); do
        { read -r program <"/proc/$process/comm"; } 2>/dev/null || continue
        [[ $program != raylet && $program != gcs_server ]] || daemons[process]=$program
    done
    [[ ${daemons[*]} == *raylet* ]] || give_up 'its raylet ended at once'
    (unset COMMAND TERM SHLVL && export -p >"$RAY_TMPDIR/environment")
}

# In a process group of its own, so that a signal can reach all of it.
drive() {
    set -m
    {
        trap : TERM
        NRL_RAY_READY_EPOCH=$(date +%s.%N) bash -c "$COMMAND" >>"$RAY_SUB_LOGS/ray-driver.log" 2>&1 8>&-
        report driven $?
    } 9<&- &
    driver=$!
    set +m
}

prove() {
    local python entry cuda='' expected=()
    for entry in $RAY_SUB_NODES; do entry=${entry#*=} && expected+=("${entry%=*}"); done
    for python in "$(python_of_ray)" python python3; do
        ! command -v "$python" >/dev/null || break
    done
    if [[ $RAY_SUB_NODES != *=yes* ]] && ! timeout 60 nvidia-smi -L 2>&1 | grep -q 'MIG '; then cuda=$(cuda_program); fi
    INSPAN_CUDA=$cuda "$python" -c "$(proof_program)" "${expected[@]}"
}

run_node() {
    local index=$SLURM_PROCID name address gpus entries process driver arguments=() daemons=() helpers=() log=ray-head
    local order='' begun='' access
    read -ra entries <<<"$RAY_SUB_NODES"
    IFS='=' read -r name address gpus _ <<<"${entries[index]}"
    ((index == 0)) || log=ray-worker-$((index - 1))
    exec 8>&1 9<&0 </dev/null >>"$RAY_SUB_LOGS/$log.log" 2>&1
    while kill -0 $$ 2>/dev/null; do report alive && sleep 2 8>&-; done 9<&- &
    helpers+=($!)
    echo "ray.sub: $name has the address $address"
    # Ray stays up through Slurm's grace period, since the driver may want to write a checkpoint.
    trap '[[ -z ${driver:-} ]] || kill -TERM -- "-$driver"' TERM
    prepare
    close_ray
    start_ray
    if [[ -n ${RAY_LOG_SYNC_FREQUENCY:-} ]]; then
        while sleep "$RAY_LOG_SYNC_FREQUENCY"; do copy_logs; done 8>&- 9<&- &
        helpers+=($!)
    fi
    report started "$access"
    while true; do
        await_order 1
        case $index:$order in
            0:drive) drive ;;
            0:prove) { prove 8>&-; report proved $?; } 9<&- & ;;
        esac
        for process in "${!daemons[@]}"; do
            { read -r -d '' _ <"/proc/$process/cmdline"; } 2>/dev/null || give_up "its ${daemons[process]} died"
        done
    done
}

node_program() {
    declare -f report await_order give_up forget_launcher own_processes without_secrets copy_logs leave resources \
        choose_arguments prepare pass_on_agent_port launch_ray try_to_start clear_failed_start await_head python_of_ray \
        held_ray_program join_head await_dashboard start_ray drive proof_program prove guard_program use_certificates certify close_ray \
        cuda_program tune_ray map_gpus_to_cpus run_node
    echo run_node
}
