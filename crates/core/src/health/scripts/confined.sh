#!/bin/sh
# Whether this process may open only the GPUs of its user's jobs. Then what nvidia-smi says tells nothing of the node.
is_login_confined() {
    while read -r membership; do
        slice=${membership#*:/user.slice/}
        [ ! -f "/etc/systemd/system/${slice%%/*}.d/inspan.conf" ] || [ "$slice" = "$membership" ] || return 0
    done </proc/self/cgroup
    return 1
}
