#!/bin/bash
# Stands in for the Slurm command that it is linked as. There is room for one job, 41, which runs at once.
name=${0##*/}
echo "$name $*" >>"$FAKES/ran"
case $name in
    sinfo) printf 'gpu-%s|gpu*|idle|gpu:8|(null)\n' 0 1 ;;
    squeue) if [[ $* == *--format=%i* ]]; then sed -n 's/|RUNNING|.*//p' "$FAKES/queue"; else cat "$FAKES/queue"; fi ;;
    sbatch)
        script=${*: -2:1} record=${*: -1}
        echo "41|RUNNING|0|1:00:00|$(date +%s)|N/A|$(date +%s)|$(id -un)|2|gpu-[0-1]|cpu=2|N/A|gres:gpu:8|None|$PWD|$script|demo" >"$FAKES/queue"
        env >"$FAKES/job-environment"
        # What ray.sub writes once Ray is ready.
        if [[ $script == */ray.sub ]]; then mkdir "$record/logs" && cp "$FAKES/ray-cluster" "$record/logs"; fi
        echo sbatch >>"$FAKES/changes"
        echo 41
        ;;
    scancel)
        queue=$(<"$FAKES/queue")
        echo "${queue/#$1|RUNNING|/$1|CANCELLED|}" >"$FAKES/queue"
        echo "scancel $*" >>"$FAKES/changes"
        ;;
    salloc) echo 'salloc: error: Job submit/allocate failed: Requested node configuration is not available' >&2 && exit 1 ;;
    *) echo "$name: error: this stand-in has no \`$name $*\`" >&2 && exit 1 ;;
esac
