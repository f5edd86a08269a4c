#!/bin/sh
# Installs the package in the folder KEYRING, which holds NVIDIA's key and source list.
case $ACTION in
    check) dpkg-query -W -f '${db:Status-Abbrev}' cuda-keyring | grep -q '^ii' ;;
    apply) apt-get -q -y -o DPkg::Lock::Timeout=900 install "$KEYRING/cuda-keyring.deb" ;;
    undo) apt-get -q -y -o DPkg::Lock::Timeout=900 purge cuda-keyring ;;
esac
