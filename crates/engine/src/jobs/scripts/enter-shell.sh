#!/bin/bash
# Runs a command as a part of an interactive job, on its first node. Arguments: the folder of hold-shell.sh, COMMAND...
folder=$1 holder=''
shift
# shellcheck source=/dev/null
. "$folder/settings" || exit
rm "$folder/settings"
echo $$ >"$folder/pid"
# Whichever ends first, the job or the shell, nothing that the shell started goes on with its GPUs.
(
    trap '' HUP INT QUIT
    while [[ -e /proc/$holder && -e /proc/$$ ]]; do sleep 0.2; done
    for signal in HUP KILL; do
        grep -slzxF "INSPAN_SHELL=$folder" /proc/[0-9]*/environ | cut -d/ -f3 | xargs -r kill -$signal
        sleep 2
    done
) </dev/null >/dev/null 2>&1 &
trap : INT QUIT
# An srun in the shell shares the job's nodes with it.
INSPAN_SHELL=$folder SLURM_OVERLAP=1 "$@"
code=$?
{ echo $code >"$folder/code"; } 2>/dev/null
exit $code
