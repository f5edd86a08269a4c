#!/bin/sh
# As root on Slurm's head: has NODE drained for REASON and rebooted once its jobs have ended, with nobody connected.
# Arguments: ACTION NODE REASON [MORE...]. With `take`, Slurm leaves the reboot to the caller, and with `evict` it also
# takes the jobs off the node. For the head, MORE is the script that waits, and its argument.
set -e
action=$1 node=$2 reason=$3
shift 3
if ! scontrol show config | grep -q '^RebootProgram *= */'; then
    echo "This Slurm has no RebootProgram. Run \`inspan up\` first." >&2
    exit 1
fi
# An earlier request may have Slurm return the node unchecked. This fails if there is none.
scontrol cancel_reboot "$node" 2>/dev/null || true
scontrol update NodeName="$node" State=DRAIN Reason="$reason"
case $action:$node in
    take:*) ;;
    evict:*) scontrol update NodeName="$node" State=DOWN Reason="$reason" ;;
    *:node-0)
        printf %s "$1" >/run/inspan-reboot-head.new && mv /run/inspan-reboot-head.new /run/inspan-reboot-head
        systemctl -q is-active inspan-reboot-head ||
            systemd-run --quiet --collect --unit=inspan-reboot-head --setenv=PATH="$PATH" sh /run/inspan-reboot-head "$2"
        ;;
    # With neither ASAP nor a next state, the drain outlasts the reboot.
    *) scontrol reboot "$node" ;;
esac
