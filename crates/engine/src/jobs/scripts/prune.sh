#!/bin/bash
# Measures or deletes the records that standard input names as "TOKEN NODES", where NODES have copies of their own.
# Arguments: FOLDER SECONDS, "list" or "delete".
folder=$1 jobs=$1/jobs
echo '@@ pruned'
while read -r token nodes; do
    parts=("$jobs/$token"*)
    # ray.sub's logs, unless the user chose another place for them.
    for link in "$jobs/$token"*/logs; do
        logs=$(readlink "$link") && [[ ${logs%/*} -ef $folder ]] && parts+=("$logs")
    done
    # Someone works in it, or a later job writes its checkpoints there.
    [[ -z $(find "${parts[@]}" -newermt "-$2 seconds" -print -quit) ]] || continue
    echo "$token|$(du -scB1 "${parts[@]}" | tail -n 1 | cut -f1)"
    [[ $3 == delete ]] || continue
    for node in $(tr , '\n' <<<"$nodes" | sort -u); do
        # A node that is away keeps its copy.
        ssh -n -o BatchMode=yes -o ConnectTimeout=10 "$node" "[ ! -f $(printf %q "$jobs/$token/about") ] && rm -rf $(printf %q "${jobs#"$HOME"/}/$token")*" 2>/dev/null
    done
    id=$(<"$jobs/$token/id")
    links=()
    for link in "$jobs/$id" "$jobs/allocation"; do [[ ! -L $link || ! $link -ef $jobs/$token ]] || links+=("$link"); done
    # Some tools leave folders that cannot be written.
    chmod -Rf u+w "${parts[@]}"
    rm -rf "${parts[@]}" "${links[@]}" || exit
done
