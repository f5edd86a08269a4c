#!/bin/sh
# Succeeds once slurmctld answers.
deadline=$(($(date +%s) + 60))
while systemctl -q is-active slurmctld.service && [ "$(date +%s)" -lt $deadline ]; do
    # A client that finds the port closed sleeps for a second before it tries again.
    if awk -v uid="$(id -u slurm)" '$4 == "0A" && $8 == uid { found = 1 } END { exit !found }' /proc/net/tcp && timeout 20 sinfo >/dev/null 2>&1; then exit 0; fi
    sleep 0.1
done
journalctl -q --no-pager -o cat -n 15 -u slurmctld.service
echo 'slurmctld does not answer.'
exit 1
