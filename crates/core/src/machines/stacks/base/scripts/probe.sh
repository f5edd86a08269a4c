#!/bin/sh
echo '@@ bare_jobs'
find_tasks | cut -d' ' -f2 | sort -u
# The head holds a login to each node that has a task, which tells of it while that node does not answer.
echo '@@ bare_logins'
grep -slzxE 'inspan-task:job-[0-9a-f]+' /proc/[0-9]*/cmdline | while read -r words; do
    tr '\0' ' ' <"$words" | sed -n 's/^ssh .* \(node-[0-9]*\) bash .* inspan-task:\([^ ]*\) $/\1|\2\n/p'
done
# On the head, GPUS|NODE NODE... for each job of any user. A supervisor's subshells have its words too.
echo '@@ bare_gpus'
grep -slz '/supervise\.sh$' /proc/[0-9]*/cmdline | while read -r words; do tr '\0' ' ' <"$words" && echo; done 2>/dev/null | sort -u |
    sed -n 's/^bash .*\/supervise\.sh .*\/job-[0-9a-f]* \([0-9]*\) \(node-.*\) $/\1|\2/p'
