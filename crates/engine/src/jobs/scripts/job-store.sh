#!/bin/bash
# Keeps the records of jobs, as the user. Arguments: FOLDER FUNCTION ARGUMENT...
#
# A record is a stored format: the folder jobs/TOKEN, and a link to it under the job's id unless an earlier job has
# that. It holds `about`, `id`, `log` and, as they come to apply, `arrived`, `exit`, `ending`, `cancelled`, `pid`,
# `work`, `details`, `began`, `shape`, `slurm.out`, `logs`, `notice`, `stalled` and `stall-TIME.txt`.
# The record of an array lists its `members`, each of which has a record with that number after the token.
# The link `allocation` leads to the record of the latest one.
folder=$1 jobs=$1/jobs
shift

die() {
    echo "$*" >&2
    exit 1
}

# Prints a new folder among the records. The owners are compared, since a server may give root's files to nobody.
new_draft() {
    local draft
    (umask 077 && mkdir -p "$jobs") || exit 1
    draft=$(mktemp -d "$jobs/.draft-XXXXXX") || [[ ! -O $jobs ]] || exit 1
    [[ -n $draft && $(stat -c %u "$draft") == "$(stat -Lc %u "$jobs")" ]] && echo "$draft" && return
    [[ -z $draft ]] || rmdir "$draft"
    die "$jobs belongs to another user"
}

make_members() { [[ ! -f $record/members ]] || sed "s/^/${record##*/}/" "$record/members" | (cd "$jobs" && xargs mkdir -m 700); }

# Standard input is a line with the base64 of the job's variables, then its record as an archive.
# Arguments: TOKEN STARTER ARGUMENT...
submit() {
    local record=$jobs/$1 exports draft id
    shift
    read -r exports
    draft=$(new_draft) || exit 1
    if ! tar -x --no-same-owner --warning=no-timestamp -C "$draft" || [[ ! -s $draft/about ]]; then
        rm -rf "$draft"
        die 'its files did not arrive whole'
    fi
    # Only one attempt can make the record, and only that one starts the job, with or without its connection.
    if mv -T "$draft" "$record" 2>/dev/null; then
        trap : HUP PIPE
        if ! id=$({ make_members && "$@"; } 2>"$record/complaints"); then
            id=$(<"$record/complaints")
            rm -rf "$record"*
            die "$id"
        fi
        date +%s%3N >"$record/arrived"
        [[ -e $jobs/$id ]] || ln -sfn "${record##*/}" "$jobs/$id"
        [[ ! -f $record/shape ]] || ln -sfn "${record##*/}" "$jobs/allocation"
        echo "$id" >"$record/id"
    fi
    rm -rf "$draft"
    for _ in {1..600}; do
        [[ ! -s $record/id && -d $record ]] || break
        sleep 0.2
    done
    id=$(<"$record/id") || exit
    if [[ $jobs/$id -ef $record ]]; then echo "$id"; else echo "${record##*/}"; fi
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

# Arguments: the script in the record, then those for it.
start_bare() {
    setsid bash "$record/$1" "$record" "${@:2}" < <(printf '%s\n' "$exports") >>"$record/log" 2>&1 &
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
    local id='' code='' cancelled='' alive='' namesake='' arrived='' about='' token=${1##*/}
    local whole=$jobs/${token:0:14}
    # Before the exit code, which a supervisor writes just before it ends.
    [[ -f $1/exit ]] || ! is_supervised "$1" || alive=yes
    { read -r id <"$whole/id"; read -r code <"$1/exit"; read -r arrived <"$whole/arrived"; read -r about <"$whole/about"; } 2>/dev/null
    [[ ! -f $1/cancelled ]] || cancelled=yes
    [[ $jobs/$id -ef $whole ]] || namesake=yes
    echo "$token|$id|$code|$cancelled|$alive|$namesake|$arrived|$about"
}

# Arguments: records. However many there are, this takes a few processes.
show_records() {
    local record
    printf '%s\n' '@@ store' "user=$(id -un)" "jobs=$jobs" '@@ records'
    for record; do show_record "$record"; done
    echo '@@ written'
    for record; do printf '%s\0' "$record"/{log,slurm.out,exit,cancelled}; done |
        xargs -0r stat -L -c '%n|%Y' 2>/dev/null | sed -E 's,.*/(job-[0-9a-f]+)/[a-z.]+\|,\1|,'
    echo '@@ last_words'
    for record; do printf '%s\0' "$record"/{slurm.out,ending}; done |
        xargs -0r grep -HsaoE 'JOB [^ ]+ ON [^ ]+ CANCELLED AT [^*]*|^(CANCELLED|STALLED)$' | sed -E 's,.*/(job-[0-9a-f]+)/[a-z.]+:,\1|,'
    echo '@@ notices'
    for record; do printf '%s\0' "$record"/{stalled,notice}; done |
        xargs -0r grep -Hsam 1 . | sed -E 's,^[^:]*/(job-[0-9a-f]+)/([a-z]+):,\1|\2|,'
    echo '@@ details'
    for record; do [[ ! -d $record/work ]] || echo "${record##*/}|work|yes"; done
    for record; do printf '%s\0' "$record"/{details,began}; done |
        xargs -0r grep -Hsa = | sed -E 's,^[^:]*/(job-[0-9a-f]+)/[a-z]+:([a-z]+)=,\1|\2|,'
    return 0
}

# Arguments: FORMAT, then what selects the jobs.
show_queue() {
    local said
    if said=$(env -u SQUEUE_FORMAT -u SQUEUE_STATES SLURM_TIME_FORMAT=%s timeout 60 squeue --noheader --all --array --states=all --Format="$1" "$2" 2>&1); then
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
    running=$(timeout 60 squeue --noheader --all --me --states=running --format=%i) && ! grep -qxF "$(cat "$jobs/allocation/id" 2>/dev/null)" <<<"$running"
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

# Prints the number of a Slurm job, and the path of its log. Argument: ID.
show_foreign() {
    scontrol show job "$1" 2>/dev/null | sed -n '1s/^JobId=\([0-9]*\).*/\1/p; /^ *StdOut=/{s///p;q;}' | grep . && return
    # The accounting knows only where sbatch would have put it by default.
    printf '%s\n%s\n' "$1" "$(timeout 20 sacct -nPX --jobs="$1" --format=WorkDir 2>/dev/null | tail -n 1)/slurm-$1.out"
}

# Prints "INDEX LOG" for each member of an array that has no record. Argument: ID.
find_foreign_logs() {
    scontrol show job "$1" 2>/dev/null | awk '/^JobId=/ { member = match($0, /ArrayTaskId=[0-9]+ /) ? substr($0, RSTART + 12, RLENGTH - 13) : "" }
        sub(/^ *StdOut=/, "") && member != "" { print member, $0 }'
    timeout 20 sacct -nPX --jobs="$1" --format=JobID,WorkDir 2>/dev/null | sed -n 's,^\([0-9]*\)_\([0-9]*\)|\(.*\),\2 \3/slurm-\1_\2.out,p'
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

# Prints INDEX|SIZE|BYTES for the logs that standard input names as "INDEX LOG", a few MiB in all.
# Arguments: the indices with commas around each, or nothing for all; then INDEX=OFFSET for each that was read before.
show_logs() {
    local wanted=$1 index file size from room=$((4 << 20)) order=()
    local -A offsets=() files=() sizes=()
    for index in "${@:2}"; do offsets[${index%=*}]=${index#*=}; done
    while read -r index file; do
        [[ -v files[$index] || ( -n $wanted && $wanted != *,$index,* ) ]] || files[$index]=$file order+=("$index")
    done
    while read -r size file; do sizes[$file]=$size; done < <(printf '%s\0' "${files[@]}" | xargs -0 wc -c -- 2>/dev/null)
    echo '@@ logs'
    for index in "${order[@]}"; do
        size=${sizes[${files[$index]}]:-0} from=${offsets[$index]:-0}
        ((from <= size)) || from=0
        printf '%s|%s|%s|' "$index" "$from" "$size"
        if ((from < size && room > 0)); then
            tail -c "+$((from + 1))" "${files[$index]}" 2>/dev/null | head -c $((size - from < room ? size - from : room)) | base64 -w0
            ((room -= size - from))
        fi
        echo
    done
}

# What other users run with no scheduler, whose records are their own.
show_neighbours() {
    echo '@@ neighbours'
    ps -ww -eo user:32=,etimes=,args= 2>/dev/null | awk -v own="$(id -un)" -v now="$(date +%s)" '
        $1 != own && $3 == "bash" && $4 == $5 "/supervise.sh" && !seen[$5]++ {
            sub(/.*\//, "", $5); printf "%s|%s|%d|%s|%s", $5, $1, now - $2, $6, $7
            for (field = 8; field <= NF; field++) printf " %s", $field
            print ""
        }'
}

# The schedulers are asked first and the log is read last, so that a job that shows as ended has all its output.
# Arguments: ID or nothing for all, "ask" or "spare" the schedulers, OFFSET, WHOSE_JOBS, FORMAT, HOST:PORT, TOKEN_FILE,
# then those of show_logs, in case ID is an array.
survey() {
    local id=$1 array=$1 record='' member='' known_as=$1 queue='' file
    if [[ $id =~ ^(.+)_(0|[1-9][0-9]{0,5})$ && -f $jobs/${BASH_REMATCH[1]}/members ]]; then
        array=${BASH_REMATCH[1]}
        printf -v member %06d "${BASH_REMATCH[2]}"
    fi
    if [[ -n $id && -d $jobs/$array ]]; then
        record=$(realpath "$jobs/$array")
        # Listing a folder makes NFS look again.
        ls "$record$member" "$record$member/logs/" >/dev/null 2>&1
        [[ ! -s $record/id ]] || known_as=$(<"$record/id")${id#"$array"}
    fi
    if [[ $2 == ask || -z $record || -f $record$member/exit ]]; then
        if [[ -n $4 && -z $id ]]; then show_queue "$5" "$4"; fi
        [[ -n $4 ]] || echo '@@ queue'
        if [[ -n $4 && $known_as =~ ^[0-9][0-9_+]*$ ]]; then queue=$(show_queue "$5" "--jobs=$known_as"); else show_ray "$6" "$7" "$array"; fi
    fi
    # Slurm has given the id to another job. One of this folder goes by its token, and a stranger by nothing else.
    if [[ -n $record && $queue == *$'\n'"$known_as"[\|_]* && $queue != *"/${record##*/}/"* ]]; then
        if [[ $id == job-* ]] || { [[ $queue =~ /jobs/(job-[0-9a-f]+)/ ]] && [[ -d $jobs/${BASH_REMATCH[1]} ]]; }; then queue='@@ queue'; else record=''; fi
    fi
    echo "$queue"
    [[ -n $4$6 || -n $record ]] || show_neighbours
    if [[ -z $id ]]; then
        show_records "$jobs"/job-*
    elif [[ -z $record ]]; then
        [[ $id == [0-9]* ]] && (($3 < 1 << 62)) || return 0
        show_log "$(show_foreign "$id" | sed -n 2p)" "$3"
        [[ $id == *[!0-9]* || $queue == *$'\n'"$id|"* ]] || find_foreign_logs "$id" | show_logs "${@:8}"
    elif [[ -n $member || ! -f $record/members ]]; then
        [[ -d $record$member ]] || return 0
        show_records "$record" ${member:+"$record$member"}
        show_log "$record$member/log" "$3"
    else
        ls "$record"* >/dev/null
        show_records "$record"*
        (($3 < 1 << 62)) || return 0
        for file in "$record"*; do
            member=${file#"$record"}
            echo "$((10#${member:-1000000})) $file/log"
        done | show_logs "${@:8}"
    fi
}

# What Slurm's accounting has, if there is one. Arguments: FORMAT, then what selects the jobs.
show_history() {
    local days
    # A site may limit how far back it is asked.
    for days in 30 6; do
        SLURM_TIME_FORMAT=%s timeout 15 sacct -nPX --format="$1" --starttime="now-${days}days" "${@:2}" 2>/dev/null | tail -n 5000
        ((PIPESTATUS[0] == 1)) || break
    done
}

# Arguments: "slurm", "bare" or "ray"; ID; the tokens of its records.
cancel() {
    local token
    for token in "${@:3}"; do : >"$jobs/$token/cancelled"; done
    if [[ $1 == slurm ]] && ! scancel "$2"; then
        for token in "${@:3}"; do rm -f "$jobs/$token/cancelled"; done
        exit 1
    fi
    [[ $1 != bare ]] || for token in "${@:3}"; do ! is_supervised "$jobs/$token" || kill "$(<"$jobs/$token/pid")"; done
}

latest_allocation() { [[ ! -s $jobs/allocation/id ]] || readlink "$jobs/allocation"; }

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
