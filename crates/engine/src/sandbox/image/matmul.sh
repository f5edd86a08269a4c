#!/bin/sh
# Stands in for the matrix product of `check --deep`, and computes nothing. Argument: SECONDS.
# The word `slow` or `miscompute` in /run/nvidiaN.fault gives GPU N that fault.
sleep "$1"
for device in /dev/nvidia[0-9]*; do
    [ -r "$device" ] || continue
    number=${device#/dev/nvidia} faults=''
    [ ! -r "/run/nvidia$number.fault" ] || read -r faults <"/run/nvidia$number.fault"
    case " $faults " in
        *' miscompute '*) outcome='faulty computed values wrongly' ;;
        *' slow '*) outcome='done 300 simulated' ;;
        *) outcome='done 600 simulated' ;;
    esac
    printf '0000:%02X:00.0 %s\n' $((number + 16)) "$outcome"
done
