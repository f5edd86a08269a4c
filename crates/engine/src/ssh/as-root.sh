#!/bin/sh
# Runs its arguments as root. The login user and the connection, which sudo would hide, go along as variables.
# If the first argument is "password", the first line of input is that. With "optional", a user who has no sudo stays so.
mode=$1
shift
[ "$mode" != password ] || IFS= read -r password
set -- env "INSPAN_LOGIN=$(id -un)" "INSPAN_CONNECTION=$SSH_CONNECTION" "$@"
[ "$(id -u)" != 0 ] || exec "$@"
[ "$mode" != optional ] || sudo -n true 2>/dev/null || exec "$@"
if [ -z "${password:-}" ] || sudo -k -n true 2>/dev/null; then exec sudo -n "$@"; fi
# Alone first: after a wrong one, sudo would take the lines that follow for more attempts, and lock the account.
printf '%s\n' "$password" | sudo -k -S -p '' true || exit
{ printf '%s\n' "$password" && cat; } | sudo -k -S -p '' "$@"
