#!/bin/sh
# Succeeds if the SSH server at ADDRESS PORT has the host key KEY.
case $3 in
    ssh-ed25519*) type=ed25519 ;;
    ecdsa*) type=ecdsa ;;
    *) type=rsa ;;
esac
ssh-keyscan -T 5 -t $type -p "$2" "$1" 2>/dev/null | grep -qF "$3"
