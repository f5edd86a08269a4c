#!/bin/bash
# `ray start` tells the raylet every pinned port but one. The raylet gives a Python agent a fixed 15 seconds to write
# that one to a file, and aborts if a busy node or a cold file system makes it late. So the file is written here.
pass_on_agent_port() {
    local process program words session file
    while sleep 0.1; do
        for process in /proc/[0-9]*; do
            { read -r program <"$process/comm"; } 2>/dev/null || continue
            [[ $program == raylet && -O $process ]] || continue
            words=$(tr '\0' ' ' <"$process/cmdline")
            [[ $words =~ --session_dir=("$RAY_TMPDIR"/ray/session_[0-9_-]+)\  ]] || continue
            session=${BASH_REMATCH[1]}
            [[ $words =~ --node_id=([0-9a-f]+) ]] || return 0
            file=$session/dashboard_agent_listen_port_${BASH_REMATCH[1]}
            [[ $words =~ --listen-port=([1-9][0-9]*) ]] || return 0
            printf %s "${BASH_REMATCH[1]}" >"$file.early" && mv "$file.early" "$file"
            return 0
        done
    done
}

# Arguments: those of `ray start`.
launch_ray() {
    local helper status=0
    pass_on_agent_port &
    helper=$!
    ray start "$@" || status=$?
    kill $helper 2>/dev/null || true
    return $status
}
