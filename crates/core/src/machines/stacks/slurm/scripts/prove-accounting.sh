#!/bin/sh
# Succeeds once slurmdbd answers. At its first start it makes its tables.
deadline=$(($(date +%s) + 180))
while systemctl -q is-active slurmdbd.service && [ "$(date +%s)" -lt $deadline ]; do
    if timeout 20 sacctmgr --noheader list cluster >/dev/null 2>&1; then exit 0; fi
    sleep 0.5
done
journalctl -q --no-pager -o cat -n 15 -u slurmdbd.service
echo 'slurmdbd does not answer.'
exit 1
