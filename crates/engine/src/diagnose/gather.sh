#!/bin/bash
# Prints this node's recent kernel log, and what its daemons have said since they last started.
privileged() { timeout 20 sudo -n "$@" 2>/dev/null || timeout 20 "$@" 2>/dev/null; }

{ [[ $UID == 0 ]] || timeout 20 sudo -n true || id -nG | grep -qwE 'adm|systemd-journal'; } 2>/dev/null || echo '@@ needs_sudo'
echo '@@ kernel'
# A container would show its host's.
if ! systemd-detect-virt --container --quiet 2>/dev/null; then
    privileged journalctl --quiet --no-pager --dmesg --since=-24h --lines=5000 --output=short-iso | grep . ||
        privileged dmesg --time-format=iso --since '24 hours ago' | tail -n 5000
fi
echo '@@ daemons'
for unit in munge slurmdbd slurmctld slurmd inspan-ray k3s k3s-agent nvidia-fabricmanager nvidia-imex nvidia-persistenced; do
    run=$(systemctl show --value -p InvocationID $unit 2>/dev/null)
    [[ -z $run ]] || privileged journalctl --quiet --no-pager --since=-1h --lines=1000 --output=short-iso "_SYSTEMD_INVOCATION_ID=$run"
done
privileged sh -c 'tail -q -n 200 /var/lib/inspan-ray/ray/session_latest/logs/*.err'
exit 0
