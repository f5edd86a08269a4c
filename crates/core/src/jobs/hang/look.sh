#!/bin/bash
# Samples a job on its nodes. A job is named by WHERE, one of
#   slurm JOB_ID | ray HOST:PORT TOKEN_FILE | nodes NODE... | supervised RECORD | pods
# and by `mark`, a regex that a variable of each of its processes matches.
mark='' py_spy=/nonexistent
export INSPAN_WATCHER=1

# On inspan's own machines, where root may read any stack. Arguments: SECONDS NODE...
sample_by_ssh() {
    local folder node line program
    program=$(print_sampler)
    folder=$(mktemp -d) || return
    for node in "${@:2}"; do
        printf -v line '%q ' perl - "$node" "$1" "$py_spy" "$mark"
        timeout $(($1 + 20)) ssh -T -o BatchMode=yes -o ConnectTimeout=5 -o LogLevel=QUIET "$node" bash -s >"$folder/$node" 2>/dev/null <<SCRIPT &
exec \$(sudo -n true && echo sudo -n) $line <<'PROGRAM'
$program
PROGRAM
SCRIPT
    done
    wait
    cat "$folder"/*
    rm -r "$folder"
}

# Arguments: SECONDS JOB_ID NODE...
sample_by_srun() {
    local flags=()
    # Before 22.05 a step shares only CPUs.
    [[ ! $(srun --version) =~ \ (1.|2[01])\. ]] || flags=(--gres=none --mem=0)
    print_sampler | timeout $(($1 + 20)) srun --jobid="$2" --job-name=inspan-look --overlap --quiet --mpi=none --cpu-bind=none \
        --kill-on-bad-exit=0 --wait=0 --chdir=/ --export=ALL --nodes=$(($# - 2)) --ntasks=$(($# - 2)) --ntasks-per-node=1 "${flags[@]}" \
        perl - - "$1" "$py_spy" "$mark" 2>/dev/null
}

# The last member of an array has the number of the array itself, for which squeue lists all members.
nodes_of() { timeout 20 squeue --noheader --jobs="$1" --format='%A %N' | sed -n "s/^$1 //p"; }

# Prints rows for the judge. Arguments: SECONDS WHERE...
sample() (
    seconds=$1 nodes=("${@:3}") rows=''
    case $2 in
        # watch-pods.pl is at the other end of standard input.
        pods) echo "$seconds" >&0 && exec sed -u '/^sampled$/q' ;;
        slurm) mapfile -t nodes < <(scontrol show hostnames "$(nodes_of "$3")" 2>/dev/null) ;;
        supervised) mapfile -d '' -s 4 nodes <"/proc/$(<"$3/pid")/cmdline" ;;
        ray) mapfile -t nodes < <(ray_nodes "$3" "$4" ALIVE node_name | sort -u) ;;
    esac
    if [[ $2 == ray && ! -f /etc/inspan/ray/node.sh ]]; then
        print_sampler | timeout $((seconds + 40)) python -c "$(print_ray_sampler)" "$seconds" "$py_spy" "$mark" 2>/dev/null
        exit
    fi
    printf '%s\tasked\n' "${nodes[@]:-its scheduler}"
    ((${#nodes[@]})) || exit
    [[ ! -f /etc/inspan/cluster.env ]] || rows=$(sample_by_ssh "$seconds" "${nodes[@]}")
    [[ -n $rows || $2 != slurm ]] || rows=$(sample_by_srun "$seconds" "$3" "${nodes[@]}")
    echo "$rows"
)

judge() { PERL_BADLANG=0 perl -e "$(print_judge)"; }

# Prints how long LOG has been quiet, and the verdict. A job that has only just written is looked at for longer.
# Arguments: LOG PY_SPY MARK WHERE...
look() {
    local written quiet rows
    py_spy=$2 mark=$3
    written=$(stat -Lc '%Y %s' -- "$1" 2>/dev/null)
    quiet=$((${written:+$(date +%s) - ${written% *}} + 0))
    rows=$(sample $((quiet < 60 ? 8 : 3)) "${@:4}")
    [[ $(stat -Lc '%Y %s' -- "$1" 2>/dev/null) == "$written" ]] || quiet=-1
    printf '@@ log\nquiet=%s\n' "${written:+$quiet}"
    judge <<<"$rows"
}
