#!/bin/sh
# Makes the driver answer at VERSION. The second argument is the phrase for when only a reboot can.
answers() { timeout -k 2 120 nvidia-smi --query-gpu=driver_version --format=csv,noheader | grep -qxF "$1"; }
case $ACTION in
    check) answers "$1" ;;
    apply)
        installed=$(dpkg-query -W -f '${Version}' nvidia-open)
        case $installed in
            "$1"-*) ;;
            *) echo "nvidia-open is $installed, not $1. The source lacks that version, or it is a change: run down first." && exit 1 ;;
        esac
        ! answers "$1" 2>/dev/null || exit 0
        modprobe -r nouveau 2>/dev/null
        if said=$(modprobe nvidia 2>&1) && answers "$1"; then exit 0; fi
        echo "$said"
        case $said in
            *'Key was rejected'*) echo 'Secure Boot refuses the module. Enrol the key of DKMS, or switch Secure Boot off.' ;;
            *'not found'*) echo 'The module was not built; see /var/lib/dkms/nvidia.' ;;
            *) echo "The driver $2. Reboot the machine and run up again, or allow it with driver.reboot." ;;
        esac
        exit 1
        ;;
esac
