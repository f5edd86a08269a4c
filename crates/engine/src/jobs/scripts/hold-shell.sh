#!/bin/bash
# The task of an interactive job. It leaves its variables for enter-shell.sh, and lasts as long as that does.
[[ $NODE_RANK == 0 ]] || exit 0
# In memory and on this node alone, since some are secrets. A container has the same /dev/shm.
folder=$(mktemp -d /dev/shm/inspan-shell-XXXXXX) || exit
trap 'rm -rf "$folder"' EXIT
(unset TERM SHLVL "${!SSH_@}" "${!PMI@}" && export -p && printf 'cd %q; holder=%s\n' "$PWD" $$) >"$folder/settings"
echo "inspan: the shell's settings are in $folder"
until [[ -s $folder/pid ]]; do
    ((SECONDS < 180)) || { echo 'inspan: no shell came within three minutes, so the job ends.' && exit 1; }
    sleep 0.2
done
while [[ ! -s $folder/code && -e /proc/$(<"$folder/pid") ]]; do sleep 0.2; done
# With no code, the connection was lost.
exit "$(cat "$folder/code" 2>/dev/null || echo 129)"
