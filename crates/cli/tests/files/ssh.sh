#!/bin/sh
# Stands in for ssh: runs the command on this machine, in HOME, after a greeting. It logs in nowhere.
# LINK says how the connection behaves; BYTES is how many get through. THERE is the far side's path of programs.
[ -z "${CALLS:-}" ] || printf '%s\n' "$*" >>"$CALLS"
[ "$1" != -G ] || exit 0
for line; do :; done
cd "$HOME" || exit 255
PATH=${THERE:-$PATH}
case ${LINK:-sound} in
sound) echo Welcome && exec sh -c "$line" ;;
refused) printf '%s\n' "$SAYS" >&2 ;;
cut-in) head -c "$BYTES" | sh -c "$line" ;;
cut-out) sh -c "$line" | head -c "$BYTES" ;;
stalled-in) { head -c "$BYTES" && while kill -0 $PPID; do sleep 0.05; done; } | sh -c "$line" ;;
stalled-out) sh -c "$line" | head -c "$BYTES" && while kill -0 $PPID; do sleep 0.05; done ;;
# For a dialogue, which must not be held back, and ends with the command.
brief-in | brief-out | stuck-in | stuck-out) exec bash "$(dirname "$(readlink -f "$0")")/limited.sh" "$line" ;;
forged)
    marker=$(sh -c "$line" | head -n 2 | tail -n 1)
    printf '\n%s\n' "$marker" && cat "$ARCHIVE" && printf '\n%s\n' "$marker" && exit 0
    ;;
esac
exit 255
