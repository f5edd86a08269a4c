#!/bin/sh
# Functions that the probes share. None needs root.

# SECTION SECONDS COMMAND...
probe() {
    printf '\n@@ %s\n' "$1"
    shift
    limited "$@"
}

has() {
    command -v "$1" >/dev/null 2>&1
}

own_addresses() {
    awk '/32 host LOCAL/ { print address } { address = $2 }' /proc/net/fib_trie
}

# Before perftest 23.07, its server listens at every address.
perftest_binds() {
    timeout 5 ib_write_bw --help 2>&1 | grep -q bind_source_ip
}

# NAME=ADDRESS[=MORE]...: the one that is this node. All nodes of a round get the same arguments.
own_entry() {
    for entry; do
        if [ "${entry%%=*}" = "${INSPAN_NODE:-}" ]; then echo "$entry" && return; fi
    done
    addresses=" $(own_addresses | tr '\n' ' ') "
    for entry; do
        address=${entry#*=}
        case $addresses in *" ${address%%=*} "*) echo "$entry" && return ;; esac
    done
    return 1
}

# ENTRY,ENTRY...: this node's place in its group, counted from 0, and the group's entries.
own_group() {
    IFS=,
    # shellcheck disable=SC2048,SC2086
    own=$(own_entry $*) || return
    for group; do
        case ,$group, in *",$own,"*) ;; *) continue ;; esac
        place=0
        for entry in $group; do
            [ "$entry" != "$own" ] || break
            place=$((place + 1))
        done
        # shellcheck disable=SC2086
        echo $place $group
    done
}

address_of() {
    set -- "${1#*=}"
    echo "${1%%=*}"
}

interface_of() {
    timeout 5 ip -o -4 address show to "$1" 2>/dev/null | awk '{ print $2; exit }'
}

stranger() {
    echo 'this machine does not have the address that the cluster knows it by'
    exit 1
}
