#!/bin/sh
# Keeps the node's record. What is written here is a stored format.
state=/var/lib/inspan public=/var/lib/inspan-public

enrol() {
    install -d -m 700 $state
    printf '%s\n' "$1" >$state/journal.new
    sync $state/journal.new
    mv $state/journal.new $state/journal
}

# The leading line break ends a line that a crash cut short.
journal() { printf '\n%s' "$1" >>$state/journal; }

flush_journal() { sync -d $state/journal; }

# Adds BEFORE to the claim JSON, and has it on disk before the change begins.
claim() {
    journal "${1%?},\"before\":\"$(printf %s "$2" | tr -d '\000-\037' | sed 's/["\\]/\\&/g')\"}"
    flush_journal
}

set_outcome() {
    rm -f $public/outcome
    printf '%s\n' "$1" >$state/outcome.new
    mv $state/outcome.new $state/outcome
}

# What a user with no sudo needs of the record. Arguments: pairs of FILE and TEXT.
publish() {
    install -d -m 755 $public
    [ ! -f $state/roster.json ] || set -- roster.json "$(cat $state/roster.json)" "$@"
    while [ $# -gt 0 ]; do
        printf '%s\n' "$2" >$public/.new
        mv $public/.new "$public/$1"
        shift 2
    done
}

# Prints "closed" to a user who can read neither.
show_roster() {
    [ -x $state ] || [ ! -d $state ] || state=$public
    if [ -f $state/roster.json ]; then cat $state/roster.json; elif [ $state = $public ] && [ ! -d $public ]; then echo closed; fi
}

# Arguments: NODE TEXT.
cache_facts() {
    [ -d $state/portraits ] || mkdir $state/portraits
    printf %s "$2" >"$state/portraits/$1.new"
    mv "$state/portraits/$1.new" "$state/portraits/$1"
}

show_cached_facts() { cat "$state/portraits/$1"; }

# Prints the name and the base64 of each.
show_secrets() {
    for secret in "$state"/secrets/*; do
        if [ -s "$secret" ]; then printf '%s ' "${secret##*/}" && base64 -w0 "$secret" && echo || return; fi
    done
}

# Arguments: the members. A machine that is given the name of one that left must not find its drain.
forget_other_drains() {
    for mark in "$state"-drained/node-*; do
        case " $* " in *" ${mark##*/} "*) ;; *) rm -f "$mark" ;; esac
    done
}

forget() { rm -rf $public $state $state-drained /var/cache/inspan /var/log/inspan-packages.log /var/log/inspan-services; }
