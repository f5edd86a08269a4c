#!/bin/bash
# How a node's process gets into the container: by flags of srun for Pyxis, or by a prefix for Apptainer.
# shellcheck disable=SC2034 # It is a part of a batch script, which reads them.

# Sets `mounts`: the user's, then the working folder and those in the arguments unless the user's cover them.
gather_mounts() {
    local mount folder source destination listed=()
    IFS=, read -ra listed <<<"${MOUNTS:-}"
    mounts=()
    for mount in "${listed[@]}"; do
        [[ -n $mount ]] || continue
        [[ $mount =~ ^/[^:]*(:/[^:]*(:[a-z+=-]+)?)?$ ]] || fail "MOUNTS has '$mount'; write SOURCE:DESTINATION[:ro], with full paths"
        [[ -e ${mount%%:*} ]] || fail "MOUNTS has '$mount', but ${mount%%:*} does not exist"
        [[ $mount == *:* ]] || mount=$mount:$mount
        mounts+=("$mount")
    done
    for folder in "$PWD" "$@" ${INSPAN_VENV:+"$INSPAN_VENV"}; do
        for mount in "${mounts[@]}"; do
            IFS=: read -r source destination _ <<<"$mount"
            [[ $source != "$destination" || $folder/ != "$source"/* || $mount == *:ro* && $folder != "$PWD" ]] || continue 2
        done
        [[ $folder == / ]] || mounts+=("$folder:$folder")
    done
    [[ -z ${UV_CACHE_DIR_OVERRIDE:-} ]] || mounts+=("$UV_CACHE_DIR_OVERRIDE:/root/.cache/uv")
}

# Sets `to_start` and `to_enter`, which follow srun's own flags. Arguments: the folders that the job needs.
choose_container() {
    to_start=() to_enter=()
    # The submitting shell's cache is not the job's.
    unset UV_CACHE_DIR
    if [[ -n ${UV_CACHE_DIR_OVERRIDE:-} ]]; then
        mkdir -p "$UV_CACHE_DIR_OVERRIDE" || fail "UV_CACHE_DIR_OVERRIDE cannot be made"
        export UV_CACHE_DIR=${CONTAINER:+/root/.cache/uv}
        UV_CACHE_DIR=${UV_CACHE_DIR:-$UV_CACHE_DIR_OVERRIDE}
    fi
    [[ -n ${CONTAINER:-} ]] || return 0
    gather_mounts "$@"
    local help runtime=${CONTAINER_RUNTIME:-} apptainer
    help=$(srun --help 2>&1)
    apptainer=$(command -v apptainer || command -v singularity)
    if [[ -z $runtime && $help == *--container-image* && $CONTAINER != *.sif && ! -d $CONTAINER ]]; then runtime=pyxis; fi
    if [[ $runtime == pyxis ]]; then
        use_pyxis "$help"
    elif [[ ${runtime:-apptainer} != apptainer ]]; then
        fail "CONTAINER_RUNTIME is '$runtime'; write pyxis or apptainer"
    elif [[ -n $apptainer ]]; then
        use_apptainer "$apptainer"
    else
        fail "this cluster has neither Pyxis nor Apptainer for the image $CONTAINER; go without one, and use --requirements or SETUP_COMMAND"
    fi
}

use_pyxis() {
    local name passed=()
    # A container's name can outlive its job.
    to_enter=("--container-name=${container_name:-ray}-$SLURM_JOB_ID" --no-container-mount-home "--container-workdir=$PWD")
    to_start=("--container-image=$CONTAINER" "--container-mounts=$(IFS=, && echo "${mounts[*]}")" "${to_enter[@]}")
    for name in HF_TOKEN HF_HOME HF_DATASETS_CACHE WANDB_API_KEY UV_CACHE_DIR COMMAND SETUP_COMMAND $RAY_SUB_VARIABLES; do
        [[ ! -v $name ]] || passed+=("$name")
    done
    if [[ $1 == *--container-env* ]] && ((${#passed[@]})); then to_start+=("--container-env=$(IFS=, && echo "${passed[*]}")"); fi
}

use_apptainer() {
    local mount image=$CONTAINER
    [[ -e $image || $image == *://* ]] || [[ $image == [./]* ]] || image=docker://${image/\#//}
    [[ -e $image || $image == *://* ]] || fail "the image $image does not exist"
    to_start=("$1" exec --no-home --pwd "$PWD")
    # Without one, root needs a privileged installation.
    ((EUID != 0)) || to_start+=(--userns)
    if ldconfig -p 2>/dev/null | grep -q libcuda || /sbin/ldconfig -p 2>/dev/null | grep -q libcuda; then to_start+=(--nv); fi
    for mount in "${mounts[@]}"; do to_start+=(--bind "$mount"); done
    to_start+=("$image")
    to_enter=("${to_start[@]}")
}
