#!/bin/sh
# Returns NODE to service, whether it is drained, down or waiting for a reboot.
state() { timeout 20 scontrol show node "$1" | sed -n 's/^ *State=\([^ ]*\).*/\1/p'; }
refuse() { echo "$1" >&2 && exit 1; }

case $(state "$1") in
    '') refuse 'Slurm has no such node, or does not answer.' ;;
    *REBOOT_ISSUED*) refuse 'It is rebooting.' ;;
    *DOWN* | *DRAIN* | *FAIL* | *REBOOT*) scontrol update NodeName="$1" State=RESUME || exit ;;
esac
# Slurm gives it no job until it has answered anew.
deadline=$(($(date +%s) + 30))
while state "$1" | grep -qE 'NOT_RESPONDING|\*'; do
    [ "$(date +%s)" -lt $deadline ] || refuse 'It is no longer drained, but does not respond to slurmctld.'
    sleep 0.5
done
