#!/bin/bash
# Where inspan's nodes share no folder, each has a copy of an environment at the head's path. It follows store.sh.
# shellcheck disable=SC2154 # The parts share their variables.

# Runs FUNCTION NODE ARGUMENT... for each, and prints those for which it fails, with its status.
on_workers() {
    local node
    echo '@@ workers'
    while read -r node; do
        [[ $node != node-0 ]] || continue
        (($(jobs -pr | wc -l) < 32)) || wait -n
        { "$1" "$node" "${@:2}" </dev/null || echo "$node|$?"; } &
    done </etc/inspan/nodes
    wait
}

# Arguments: NODE FUNCTION ARGUMENT...
call_on() {
    local script
    script="$(declare -f die own_root discard "$2"); $(printf '%q ' eval "root=$(printf %q "$root")"); $(printf '%q ' "${@:2}")"
    ssh -o BatchMode=yes -o ConnectTimeout=10 -o ServerAliveInterval=15 "$1" \
        "exec bash -c 'eval \"\$(echo $(base64 -w0 <<<"$script") | base64 -d)\"'" >/dev/null
}

has_copy() { [[ -e $root/$1 || -L $root/$1 ]]; }

lacks() { call_on "$1" has_copy "$2" 2>/dev/null; }

# `.lock` is the archive's last member, and shows that all of it came.
receive() {
    own_root
    draft=$(mktemp -d "$root/.draft-XXXXXX") || exit 1
    trap 'discard "$draft"' EXIT
    tar -x --no-same-owner --warning=no-timestamp -C "$draft" && [[ -f $draft/.lock ]] || exit 1
    mkdir -p "$(dirname "$root/$1")"
    mv -T "$draft/$1" "$root/$1" 2>/dev/null || [[ -e $root/$1 ]]
}

send() {
    local part parts=("$2")
    [[ $(readlink "$root/$2/bin/python") != */environments/.python/* ]] || parts=("$root"/.python/* "$2")
    for part in "${parts[@]#"$root"/}"; do
        lacks "$1" "$part" || { tar -c -C "$root" "$part" .lock | call_on "$1" receive "$part"; } || return
    done
}

# Prints the nodes that did not take the environment NAME, and then why.
spread() {
    local complaints
    { complaints=$(on_workers send "$1" 2>&1 >&3); } 3>&1
    printf '%s\n' '@@ complaints' "$complaints"
}

# And the copies that were cut off long ago.
remove() {
    local name
    for name in "$@" $(find "$root" -maxdepth 1 -name '.draft-*' -mtime +0 -printf '%f\n' 2>/dev/null); do discard "$root/$name"; done
}

remove_copies() { call_on "$1" remove "${@:2}"; }
