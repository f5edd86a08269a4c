#!/bin/bash
# For SETUP_COMMAND: the first `ray start` fails as it does when an agent is late, without the wait.
ray() {
    [[ $1 == start ]] || { command ray "$@"; return; }
    unset -f ray
    SECONDS=$((SECONDS + 15))
    return 1
}
