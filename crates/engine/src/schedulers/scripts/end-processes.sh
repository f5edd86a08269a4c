#!/bin/bash
# Kills this job's processes on this node, also those that have left its process group, as torchrun's ranks do.
end_processes() {
    local file
    for file in /proc/[0-9]*/environ; do
        if [[ ${file//[^0-9]/} != "$$" ]] && grep -qszx "INSPAN_TASK=$INSPAN_TASK" "$file"; then kill -KILL "${file//[^0-9]/}"; fi
    done
}
export INSPAN_TASK=$$-$RANDOM
