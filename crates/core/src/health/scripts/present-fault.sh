#!/bin/sh
# Xids are left to the kernel's log, which has their times, and the number of GPUs to the cluster's status.
# shellcheck disable=SC2034 # The functions above read them.
xid_seconds=0 state=/nonexistent
command -v nvidia-smi >/dev/null || exit 0
! is_login_confined || exit 0
judge_gpus "$(ask_gpus)" yes
echo "${fault?}"
