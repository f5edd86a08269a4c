#!/bin/sh
# Succeeds once HOST:PORT refuses a stranger, and answers the token's holder at PATH with TEXT.
# shellcheck disable=SC2016
get() {
    timeout 20 bash -c '
        exec 3<>"/dev/tcp/${1%:*}/${1##*:}"
        printf "GET %s HTTP/1.0\r\nAuthorization: Basic %s\r\n\r\n" "$2" "$({ printf inspan: && cat "$3"; } | base64 -w0)" >&3
        cat <&3' inspan "$@" 2>&1
}
for _ in $(seq 480); do
    said=$(get "$1" "$2" /etc/inspan/monitoring/token)
    case $said in
        *"$3"*)
            get "$1" "$2" /dev/null | grep -q '^HTTP/1.. 401' && exit
            echo "$1 does not ask for the password" && exit 1
            ;;
    esac
    sleep 0.5
done
journalctl -q --no-pager -o cat -n 5 -u 'inspan-prometheus*' -u 'inspan-alertmanager*' -u 'inspan-node-exporter*' 2>/dev/null
echo "$1$2 does not give $3: $(echo "$said" | head -n 1)"
exit 1
