#!/bin/sh
# Drains NODE for REASON, which lets its jobs finish. With an empty reason, returns it. With no node, lists them.
if [ $# = 0 ]; then
    timeout 20 sinfo --noheader --Node --states=drain --format='%N|%E'
elif [ -n "$2" ]; then
    scontrol update NodeName="$1" State=DRAIN Reason="$2"
else
    scontrol update NodeName="$1" State=UNDRAIN
fi
