#!/bin/bash
# While the head has NODE as drained, waits and then ends the service, which systemd starts again.
stay_out() {
    local mark=/var/lib/inspan-drained/$1 memory=$RAY_TMPDIR/drained status
    local head=(ssh -n -o BatchMode=yes -o ConnectTimeout=5 -o ServerAliveInterval=15 -o LogLevel=QUIET node-0)
    for _ in 1 2 3; do
        "${head[@]}" test -e "$mark" && status=0 || status=$?
        ((status == 255)) || break
        sleep 0.$((RANDOM % 10))
    done
    # With no answer, the last one stands.
    [[ $status == 0 || ($status != 1 && -e $memory) ]] || { rm -f "$memory" && return 0; }
    touch "$memory"
    echo "$1 is drained, and joins Ray again after \`undrain\`."
    [[ -z ${NOTIFY_SOCKET:-} ]] || systemd-notify --ready
    "${head[@]}" "sh -c 'while [ -e $mark ] && echo; do sleep 1; done'" >/dev/null || sleep 5
    exit 0
}
