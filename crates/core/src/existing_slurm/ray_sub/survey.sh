#!/bin/bash
# The first look at the nodes, outside any container: their addresses, GPUs and free ports.
# shellcheck disable=SC2154,SC2034 # The parts of ray.sub share their variables.

# Runs on each node. Arguments: a file that it should see, and whether Slurm hands out GPUs.
describe_node() {
    local listed gpus shared=no simulated=no low high busy='' address state
    listed=$(timeout 60 nvidia-smi -L 2>/dev/null | grep '^GPU ')
    if [[ $2 == yes ]]; then
        gpus=$(tr , '\n' <<<"${CUDA_VISIBLE_DEVICES:-}" | grep -c '[0-9]')
    else
        gpus=$(grep -c . <<<"$listed")
    fi
    [[ $listed != *simulated* ]] || simulated=yes
    for _ in {1..10}; do
        # Listing a folder makes NFS look again.
        ls "${1%/*/*}" "${1%/*}" >/dev/null 2>&1
        [[ ! -e $1 ]] || { shared=yes && break; }
        sleep 0.5
    done
    read -r low high < <(cat /proc/sys/net/ipv4/ip_local_port_range)
    while read -r _ address _ state _; do
        [[ $state != 0A ]] || busy+=" $((16#${address##*:}))"
    done < <(cat /proc/net/tcp /proc/net/tcp6 2>/dev/null)
    echo "@node $SLURM_PROCID $SLURMD_NODENAME $(address_of "$SLURMD_NODENAME") $gpus $simulated $shared $low $high$busy"
}

look_at_nodes() {
    said=$("${srun[@]}" bash -c "$(declare -f address_of describe_node); describe_node \"\$@\"" ray.sub \
        "$RAY_SUB_LOGS/ray-driver.log" "$managed" 2>&1 </dev/null) || fail "the nodes could not be looked at: $said"
}

# Sets `names`, `addresses` and `RAY_SUB_NODES`, and `taken` to the ranges of ports that some node cannot give.
survey_nodes() {
    local said managed=no wanted=${GPUS_PER_NODE:-} index name address gpus simulated shared low high busy port entries=()
    # A cluster of inspan's sets it for every job, from the first node alone.
    [[ ${INSPAN_DEFAULTS:-} != "$wanted",* ]] || wanted=
    if sinfo --noheader --nodes="$SLURM_JOB_NODELIST" --format=%G | grep -q gpu; then managed=yes; fi
    look_at_nodes
    # A whole node comes with its GPUs, but a step inherits only those that the job asked for.
    if ((${SLURM_GPUS_ON_NODE:-0} > 0)) && [[ $said =~ @node\ 0\ [^\ ]+\ [^\ ]+\ 0\  ]]; then
        gres=("--gres=gpu:$SLURM_GPUS_ON_NODE")
        srun+=("${gres[@]}")
        look_at_nodes
    fi
    names=() addresses=() taken=()
    while read -r _ index name address gpus simulated shared low high busy; do
        [[ $shared == yes ]] || fail "$name does not see $RAY_SUB_LOGS; set BASE_LOG_DIR to a folder that all nodes share"
        ((${wanted:-0} <= gpus)) || fail "GPUS_PER_NODE is $wanted, but the job has $gpus on $name; unset it, or add --gres=gpu:$wanted"
        gpus=${wanted:-$gpus}
        [[ $index != 0 || ${DEDICATED_RAY_HEAD:-} != 1 ]] || gpus=0
        names[index]=$name addresses[index]=$address entries[index]="$name=$address=$gpus=$simulated"
        taken+=("$low $high")
        for port in $busy; do taken+=("$port $port"); done
    done < <(grep '^@node ' <<<"$said" | sort -nk2)
    ((${#names[@]} == SLURM_JOB_NUM_NODES)) || fail "not every node answered: $said"
    export RAY_SUB_NODES="${entries[*]}"
}

# Each job begins its search at another block, so that two that start together on one node still differ.
choose_ports() {
    local blocks=() first last low high block offset name
    for offset in {0..18}; do
        first=$((10000 + (SLURM_JOB_ID + offset) % 19 * 1000))
        blocks+=("$first $((first + 999))")
    done
    # For machines that give outgoing connections every port from 9000 up.
    if ((SLURM_JOB_ID % 2)); then blocks+=('2000 2499' '2500 2999'); else blocks+=('2500 2999' '2000 2499'); fi
    for block in "${blocks[@]}" ''; do
        [[ -n $block ]] || fail 'no block of ports is free on all nodes'
        read -r first last <<<"$block"
        while read -r low high; do
            ((high < first || low > last)) || continue 2
        done < <(printf '%s\n' "${taken[@]}")
        break
    done
    offset=0
    for name in PORT RAY_CLIENT_SERVER_PORT DASHBOARD_PORT AUTOSCALER_METRIC_PORT DASHBOARD_METRIC_PORT \
        NODE_MANAGER_PORT OBJECT_MANAGER_PORT RUNTIME_ENV_AGENT_PORT DASHBOARD_AGENT_GRPC_PORT METRICS_EXPORT_PORT \
        DASHBOARD_AGENT_LISTEN_PORT MIN_WORKER_PORT; do
        # Under a name of ours as well, since an image's own variables beat the job's.
        export "RAY_SUB_$name=${!name:-$((first + offset))}"
        offset=$((offset + 2))
    done
    export RAY_SUB_MAX_WORKER_PORT=${MAX_WORKER_PORT:-$((RAY_SUB_MIN_WORKER_PORT + last - first - offset))}
}
