#!/bin/sh
# Stands in for nvidia-smi. Like the real one, it shows the GPUs whose device files the caller may open.
# A word in /run/nvidiaN.fault gives GPU N that fault: hang, ecc, remap, throttle, pcie or nvlink.
# A number in /run/nvidiaN.use is its use, in percent. Its memory, heat and power follow that.
model='NVIDIA H100 80GB HBM3 (simulated)'
driver=570.86.15
host=$(uname -n | sha256sum | cut -c1-8)
fields='' format='' show=''
for argument; do
    case $argument in
        -L | --list-gpus) show=list ;;
        -q | --query) show=details ;;
        nvlink) show=links ;;
        -s | --status) ;;
        --query-gpu=*) show=fields fields=${argument#*=} ;;
        --query-compute-apps=*) exit 0 ;;
        --format=*) format=${argument#*=} ;;
        *)
            echo "This nvidia-smi is simulated. It knows -L, -q, nvlink -s and --query-gpu, but not $argument." >&2
            exit 2
            ;;
    esac
done

numbers=$(for device in /dev/nvidia[0-9]*; do [ ! -r "$device" ] || echo "${device#/dev/nvidia}"; done | sort -n)
[ -n "$numbers" ] || { echo 'No devices were found'; exit 6; }

# FAULT HEALTHY FAULTY: the value that the current GPU shows.
reading() {
    case " $faults " in *" $1 "*) echo "$3" ;; *) echo "$2" ;; esac
}

measure() {
    case $format in *nounits*) echo "$1" ;; *) echo "$1 $2" ;; esac
}

field() {
    case $1 in
        index) echo "$index" ;;
        name | gpu_name) echo "$model" ;;
        uuid | gpu_uuid) echo "$uuid" ;;
        count) echo "$numbers" | wc -l ;;
        driver_version) echo $driver ;;
        memory.total) measure 81559 MiB ;;
        memory.used) measure $((use * 700)) MiB ;;
        utilization.gpu) measure "$use" % ;;
        utilization.memory) measure $((use / 2)) % ;;
        temperature.gpu) echo $((30 + use * 2 / 5)) ;;
        power.draw) measure $((70 + use * 6)).00 W ;;
        power.limit) measure 700.00 W ;;
        ecc.errors.corrected.volatile.total) echo 0 ;;
        ecc.errors.uncorrected.volatile.total) reading ecc 0 2 ;;
        *) echo '[N/A]' ;;
    esac
}

details() {
    printf '\nGPU 00000000:%02X:00.0\n' $((number + 16))
    cat <<END
    Product Name                          : $model
    GPU UUID                              : $uuid
    Minor Number                          : $number
    PCI
        GPU Link Info
            Link Width
                Max                       : 16x
                Current                   : $(reading pcie 16x 4x)
    Clocks Event Reasons
        HW Slowdown                       : $(reading throttle 'Not Active' Active)
    FB Memory Usage
        Total                             : 81559 MiB
    ECC Errors
        Volatile
            DRAM Correctable              : 0
            DRAM Uncorrectable            : $(reading ecc 0 2)
    Remapped Rows
        Pending                           : $(reading remap No Yes)
        Remapping Failure Occurred        : No
END
}

links() {
    echo "GPU $index: $model (UUID: $uuid)"
    printf '\t Link %s: 26.562 GB/s\n' 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16
    printf '\t Link 17: %s\n' "$(reading nvlink '26.562 GB/s' '<inactive>')"
}

case $show in
    '') echo 'These GPUs are simulated: they can be scheduled, but compute nothing.' ;;
    details) printf '%-42s: %s\n' 'Driver Version' $driver 'Attached GPUs' "$(field count)" ;;
esac
case $format in *noheader* | '') ;; *) echo "$fields" | sed 's/,/, /g' ;; esac
index=0
for number in $numbers; do
    uuid=$(printf 'GPU-%s-0000-4000-8000-%012d' "$host" "$number")
    faults='' use=0
    [ ! -r "/run/nvidia$number.use" ] || read -r use <"/run/nvidia$number.use"
    case $use in [0-9] | [1-9][0-9] | 100) ;; *) use=0 ;; esac
    [ ! -r "/run/nvidia$number.fault" ] || read -r faults <"/run/nvidia$number.fault"
    case " $faults " in *' hang '*) exec sleep 3600 ;; esac
    case $show in
        fields) for name in $(echo "$fields" | tr , ' '); do field "$name"; done | paste -sd, | sed 's/,/, /g' ;;
        details) details ;;
        links) links ;;
        *) echo "GPU $index: $model (UUID: $uuid)" ;;
    esac
    index=$((index + 1))
done
