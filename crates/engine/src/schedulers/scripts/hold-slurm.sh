#!/bin/bash
# As root: reserves those of NODES that have no job, until standard input ends. A reservation starts nothing on the
# nodes, so it also holds those that are cut off, and it lapses by itself unless it is renewed.
name=inspan-check-$$
for _ in 1 2 3; do
    states=$(sinfo --noheader --Node --nodes="$1" --format='%N %T') || exit 1
    busy=$(awk '$2 ~ /^(alloc|mix|comp|draining|reserved)/ { print $1 }' <<<"$states" | sort -u | xargs)
    free=$(awk '$2 !~ /^(alloc|mix|comp|draining|reserved)/ { print $1 }' <<<"$states" | sort -u | paste -sd,)
    [[ -n $free ]] || { echo "@held $busy" && exit 0; }
    # Refused if a job has just taken one of them.
    if scontrol create reservation ReservationName=$name Nodes="$free" Users=root StartTime=now Duration=5 >&2; then
        trap 'scontrol delete ReservationName=$name' EXIT
        echo "@held $busy"
        while read -r -t 60 _ || (($? > 128)); do
            scontrol update ReservationName=$name EndTime=now+5minutes >/dev/null 2>&1
        done
        exit 0
    fi
done
exit 1
