#!/bin/sh
# Prints the whole answer of Ray's dashboard. It needs only bash, and keeps the token out of every process list.
# Arguments: HOST:PORT TOKEN_FILE METHOD PATH [LENGTH [SCHEME]], with a body of that length on standard input.
# Ends with 7 if nothing listens there. Ray before 2.52 fails a request that has no User-Agent.
ray_http() {
    # shellcheck disable=SC2016
    timeout "$((${5:-0} / 100000 + 30))" bash -c '
        { exec 3<>"/dev/tcp/${1%:*}/${1##*:}"; } 2>/dev/null || exit 7
        printf "%s %s HTTP/1.0\r\nHost: %s\r\nUser-Agent: inspan\r\nAuthorization: %s %s\r\nContent-Length: %s\r\n\r\n" \
            "$3" "$4" "$1" "${6:-Bearer}" "$(cat "$2" 2>/dev/null)" "${5:-0}" >&3
        head -c "${5:-0}" >&3
        cat <&3
        echo' inspan "$@"
}
