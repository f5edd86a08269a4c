#!/bin/bash
# Follows ray-http.sh. The password passes only through the shell's own printf and through pipes.
address=$1 user=$2 file=$3
shift 3
if [[ -e $file && ! -r $file ]]; then
    user=reader file=${file%/*}/readers/$(id -un)
    [[ -e $file ]] || { echo "only the administrator and those in \`users\` have a password for it" >&2 && exit 1; }
fi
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
