#!/bin/sh
# Breaks off the copies that this pod is receiving under FOLDER, and waits until each has cleaned up. One that is
# already writing to its destination ignores the signal, and ends by itself.
while :; do
    busy=
    for process in /proc/[0-9]*; do
        case $(readlink "$process/cwd") in "$1"/.inspan-* | "$1"/*/.inspan-*)
            busy=yes
            kill "${process#/proc/}"
            ;;
        esac
    done 2>/dev/null
    [ -n "$busy" ] || exit 0
    sleep 0.1
done
