#!/bin/sh
# Stands in for sinfo and scontrol on a cluster of one node, whose reason is in a file.
case ${0##*/}:${3:-} in
    sinfo:*) if [ -f reason ]; then echo "node-0|drained|$(cat reason)|(null)"; else echo 'node-0|idle|none|(null)'; fi ;;
    *:State=DRAIN) printf %s "${4#Reason=}" >reason ;;
    *:State=UNDRAIN) rm reason ;;
esac
