#!/bin/bash
# The record of an array's member is named after the array's, and leads to what they share.

# Makes `record`, which is an array's, that of its member INDEX, and gives this shell the member's variables.
become_member() {
    local token=${record##*/} file name shared=()
    for file in "$record"/{*.sh,*.pl,*.py,about,command,work}; do [[ ! -e $file ]] || shared+=("../$token/${file##*/}"); done
    printf -v record %s%06d "$record" "$1"
    ln -sfn -t "$record" "${shared[@]}" || return
    for name in INSPAN_JOB "${!TORCH_@}"; do [[ ! -v $name ]] || export "$name=${!name/$token/${record##*/}}"; done
    export INSPAN_ARRAY_INDEX=$1
}

# Notes in `record` that its job runs from now on. Argument: its nodes.
note_start() { printf 'started=%(%s)T\nnodelist=%s\n' -1 "$1" >"$record/began"; }
