#!/bin/sh
# Prints "PID JOB" for each process of `inspan run` that watches over a task on this machine.
find_tasks() {
    grep -sazxE 'inspan-task:job-[0-9a-f]+' /proc/[0-9]*/cmdline /dev/null | tr '\0' '\n' |
        sed -n 's|^/proc/\([0-9]*\)/cmdline:inspan-task:|\1 |p' |
        while read -r pid job; do
            # The head's `ssh` to another node has the same word.
            if grep -sqx bash "/proc/$pid/comm"; then echo "$pid $job"; fi
        done
}
