#!/bin/sh
# Limits the GPUs that each user's jobs hold at once; -1 is no limit. Arguments: CLUSTER USER=LIMIT...
manage() { timeout 60 sacctmgr --immediate --noheader --parsable2 "$@"; }
cluster=$1
shift

# Prints each USER=LIMIT of the arguments that the database does not have.
differing() {
    listed=$(manage list associations cluster="$cluster" format=user,grptres) || return
    for pair; do
        echo "$listed" | sed -n "s/^${pair%=*}|//p" | sed 's/.*gres\/gpu=\([0-9]*\).*/\1/; t; s/.*/-1/' | sort -u |
            paste -sd, | grep -qxF -e "${pair#*=}" || echo "$pair"
    done
}

# Without this flag, a job that asks for more than its user's limit would wait for ever.
refuses() { manage list qos normal format=flags | grep -q DenyOnLimit; }

case $ACTION in
    check)
        systemctl -q is-active slurmdbd.service || exit 1
        refuses || { echo lenient && exit 1; }
        pairs=$(differing "$@") && [ -z "$pairs" ]
        ;;
    apply)
        set -e
        refuses || manage modify qos normal set flags+=DenyOnLimit
        pairs=$(differing "$@")
        for pair in $pairs; do
            manage modify user where name="${pair%=*}" cluster="$cluster" set "grptres=gres/gpu=${pair#*=}"
        done
        ;;
    # Each fails where there is nothing to change.
    undo)
        for name in "$@" $(manage list associations cluster="$cluster" account=team format=user); do
            manage modify user where name="${name%=*}" cluster="$cluster" set grptres=gres/gpu=-1 || true
        done
        [ "$BEFORE" != lenient ] || manage modify qos normal set flags-=DenyOnLimit || true
        ;;
esac
