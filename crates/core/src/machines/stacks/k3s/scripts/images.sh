#!/bin/sh
# Puts the archive in K3S_IMAGES, and those in the folder IMAGES, where k3s imports them. Argument: a stamp.
set -e
folder=/var/lib/rancher/k3s/agent/images stamp=/var/lib/rancher/k3s/agent/.inspan-images
case $ACTION in
    check) [ "$(cat $stamp)" = "$1" ] ;;
    apply)
        mkdir -p $folder
        rm -f $folder/inspan-*
        for archive in ${K3S_IMAGES:+"$K3S_IMAGES"} ${IMAGES:+"$IMAGES"/*}; do
            cp "$archive" "$folder/inspan-${archive##*/}"
        done
        echo "$1" >$stamp
        ;;
    undo) rm -f $folder/inspan-* $stamp ;;
esac
