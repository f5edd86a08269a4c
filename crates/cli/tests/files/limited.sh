#!/bin/bash
# For ssh.sh: runs LINE while only BYTES get through in one direction. The connection is then lost, or stuck.
limit() {
    stdbuf -o0 head -c "$BYTES"
    [[ $LINK == brief-* ]] || tail --pid=$$ -s 0.05 -f /dev/null
}
case $LINK in
    *-in) exec sh -c "$1" < <(exec 2>/dev/null && limit) ;;
    *-out) exec sh -c "$1" > >(exec 2>/dev/null && limit) ;;
esac
