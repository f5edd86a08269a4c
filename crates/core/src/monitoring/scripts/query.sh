#!/bin/bash
# Follows ray-http.sh. The password passes only through the shell's own printf and through pipes.
address=$1 user=$2 file=$3
shift 3
password=$(cat -- "$file") || exit 1
for path; do
    ray_http "$address" <(printf %s "$user:$password" | base64 -w0) GET "$path" 0 Basic </dev/null || {
        case $? in
        7) echo "nothing listens on $address" ;;
        124) echo "it did not answer in time" ;;
        *) echo "it hung up" ;;
        esac >&2
        exit 1
    }
    printf '\0'
done
