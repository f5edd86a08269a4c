#!/bin/sh
# An Xid counts for as long as it does in the quick check, whatever the periodic script has made of it.
# shellcheck disable=SC2034 # The functions above read it.
state=/nonexistent
judge_gpus "$(ask_gpus)" yes
echo "${fault?}"
