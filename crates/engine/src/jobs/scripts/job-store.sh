#!/bin/bash
# Keeps the records of jobs, as the user. Arguments: FOLDER FUNCTION ARGUMENT...
#
# A record is a stored format: the folder jobs/TOKEN, and a link to it under the job's id. It holds `about`, `id`,
# `log` and, as they come to apply, `exit`, `cancelled`, `pid`, `work`, `shape` and `logs`. The link
# `allocation` leads to the record of the latest one.
folder=$1 jobs=$1/jobs
shift

die() {
    echo "$*" >&2
    exit 1
}

# Standard input is a line with the base64 of the job's variables, then its record as an archive.
# Arguments: TOKEN STARTER ARGUMENT...
submit() {
    local record=$jobs/$1 exports draft id
    shift
    read -r exports
    (umask 077 && mkdir -p "$jobs") || exit 1
    [[ -O $jobs ]] || die "$jobs belongs to another user"
    draft=$(mktemp -d "$jobs/.draft-XXXXXX") || exit 1
    if ! tar -x --no-same-owner --warning=no-timestamp -C "$draft" || [[ ! -s $draft/about ]]; then
        rm -rf "$draft"
        die 'its files did not arrive whole'
    fi
    # Only one attempt can make the record, and only that one starts the job, with or without its connection.
    if mv -T "$draft" "$record" 2>/dev/null; then
        trap : HUP PIPE
        if ! id=$("$@" 2>"$record/complaints"); then
            id=$(<"$record/complaints")
            rm -rf "$record"
            die "$id"
        fi
        [[ $id == job-* ]] || ln -sfn "${record##*/}" "$jobs/$id"
        [[ ! -f $record/shape ]] || ln -sfn "${record##*/}" "$jobs/allocation"
        echo "$id" >"$record/id"
    fi
    rm -rf "$draft"
    for _ in {1..600}; do
        [[ ! -s $record/id && -d $record ]] || break
        sleep 0.2
    done
    cat "$record/id"
}

# Arguments: the script in the record, then those for sbatch, then "--" and those for the script.
start_slurm() {
    local script=$1 flags=() sbatch said
    shift
    while [[ $1 != -- ]]; do flags+=("$1") && shift; done
    shift
    sbatch=$(command -v sbatch) || die 'sbatch is not on the path'
    cd "$folder" || return
    set -- "$sbatch" --parsable --export=ALL --open-mode=append "${flags[@]}" "$record/$script" "$@"
    # The job's variables may replace any of ours, so none is used after them.
    said=$(eval "$(printf %s "$exports" | base64 -d)" && exec "$@") || return
    said=$(grep -oE '^[0-9]+' <<<"$said" | tail -n 1)
    [[ -n $said ]] || die 'sbatch printed no job id'
    echo "$said"
}

start_bare() {
    setsid bash "$record/supervise.sh" "$record" "$@" < <(printf '%s\n' "$exports") >>"$record/log" 2>&1 &
    echo $! >"$record/pid"
    echo "${record##*/}"
}

# Ray is told afterwards.
start_ray() { echo "${record##*/}"; }

is_supervised() {
    local pid
    [[ -f $1/pid ]] && read -r pid <"$1/pid" && grep -qsF "${1##*/}" "/proc/$pid/cmdline"
}

show_record() {
    local id='' code='' cancelled='' alive='' about=''
    # Before the exit code, which a supervisor writes just before it ends.
    [[ -f $1/exit ]] || ! is_supervised "$1" || alive=yes
    { read -r id <"$1/id"; read -r code <"$1/exit"; read -r about <"$1/about"; } 2>/dev/null
    [[ ! -f $1/cancelled ]] || cancelled=yes
    echo "${1##*/}|$id|$code|$cancelled|$alive|$about"
}

# Arguments: FORMAT, then what selects the jobs.
show_queue() {
    local said
    if said=$(env -u SQUEUE_FORMAT -u SQUEUE_STATES timeout 60 squeue --noheader --all --states=all --Format="$1" "$2" 2>&1); then
        printf '@@ queue\n%s\n' "$said"
    elif [[ $said == *'Invalid job id'* ]]; then
        echo '@@ queue'
    else
        printf '@@ trouble\nSlurm does not answer: %s\n' "$said"
    fi
}

# Argument: HOST:PORT, which is on another machine only in an allocation.
lacks_ray_head() {
    local running
    [[ $1 != 127.* ]] || { ! grep -qsx gcs_server /proc/[0-9]*/comm; return; }
    running=$(timeout 60 squeue --noheader --all --me --states=running --format=%i) && ! grep -qxF "$(latest_allocation)" <<<"$running"
}

# Arguments: HOST:PORT TOKEN_FILE [ID].
show_ray() {
    local said status=7
    [[ -z $1 ]] || { said=$(ray_http "$1" "$2" GET "/api/jobs/$3" </dev/null); status=$?; }
    # Jobs outlive the dashboard, so a closed port means "no Ray" only if its head is gone too.
    if [[ $status == 7 && -n $1 ]] && ! lacks_ray_head "$1"; then status=1 said='its dashboard is down'; fi
    case $status:$said in
        7:*) echo '@@ no_ray' ;;
        0:HTTP/1.?\ 200* | 0:HTTP/1.?\ 404*) printf '@@ ray\n%s\n' "$said" ;;
        0:HTTP/1.?\ 40[13]*) printf '@@ denied\n@@ trouble\nRay refuses its token: %s\n' "${said%%$'\r'*}" ;;
        *) printf '@@ trouble\nRay does not answer: %s\n' "${said%%$'\r'*}" ;;
    esac
}

# Arguments: FILE OFFSET.
show_log() {
    local size from=$2
    ((from < 1 << 62)) || return 0
    echo '@@ log'
    # Opened first: NFS then fetches the size anew.
    size=$({ wc -c <"$1"; } 2>/dev/null) || return 0
    # A job that was requeued begins another log.
    ((from <= size)) || from=0
    printf 'from=%s\nbytes=' "$from"
    tail -c "+$((from + 1))" "$1" 2>/dev/null | head -c 1048576 | base64 -w0
    echo
}

# The schedulers are asked first and the log is read last, so that a job that shows as ended has all its output.
# Arguments: ID or nothing for all, "ask" or "spare" the schedulers, OFFSET, WHOSE_JOBS, FORMAT, HOST:PORT, TOKEN_FILE.
survey() {
    local id=$1 record='' log one
    if [[ -n $id && -d $jobs/$id ]]; then
        record=$(realpath "$jobs/$id")
        # Listing a folder makes NFS look again.
        ls "$record" "$record/logs/" >/dev/null 2>&1
    fi
    if [[ $2 == ask || -z $record || -f $record/exit ]]; then
        if [[ -n $4 && -z $id ]]; then show_queue "$5" "$4"; fi
        [[ -n $4 ]] || echo '@@ queue'
        if [[ -n $4 && $id =~ ^[0-9][0-9_+]*$ ]]; then show_queue "$5" "--jobs=$id"; else show_ray "$6" "$7" "$id"; fi
    fi
    echo '@@ records'
    if [[ -z $id ]]; then
        for one in "$jobs"/job-*; do show_record "$one"; done
        return 0
    fi
    log=$record/log
    if [[ -n $record ]]; then
        show_record "$record"
    else
        log=$(scontrol show job "$id" 2>/dev/null | sed -n 's/^ *StdOut=//p' | head -n 1)
    fi
    show_log "$log" "$3"
}

# Arguments: "slurm", "bare" or "ray"; ID; TOKEN or nothing.
cancel() {
    [[ -z $3 ]] || touch "$jobs/$3/cancelled"
    case $1 in
        slurm) scancel "$2" || { rm -f "$jobs/$3/cancelled" && exit 1; } ;;
        bare) ! is_supervised "$jobs/$3" || kill "$(<"$jobs/$3/pid")" ;;
    esac
}

latest_allocation() { cat "$jobs/allocation/id" 2>/dev/null || true; }

# Argument: TOKEN.
show_allocation() {
    ls "$jobs/$1" "$jobs/$1/logs/" >/dev/null 2>&1
    printf '%s\n' '@@ allocation' "shape=$(<"$jobs/$1/shape")" "logs=$(readlink "$jobs/$1/logs")"
    cat "$jobs/$1/logs/ray-cluster" 2>/dev/null
    echo '@@ ending'
    cat "$jobs/$1/logs/ENDED" 2>/dev/null || tail -n 5 "$jobs/$1/slurm.out" 2>/dev/null
    return 0
}

# Argument: FORMAT.
show_nodes() {
    command -v sinfo >/dev/null || die 'sinfo is not on the path'
    env -u SINFO_PARTITION timeout 60 sinfo --noheader --all --Node --format="$1"
}

"$@"
