#!/bin/sh
# Lists what the deep check can use on this node.
nccl_tests=$1 environment=$2 ports=$3 simulation=$4
shift 4

is_fenced() { grep -qsF "$ports" /etc/inspan/firewall/settings && timeout 5 systemctl -q is-active inspan-firewall.service; }

has_only_private_addresses() {
    own_addresses | awk -F. '!($1 == 10 || $1 == 127 || /^(192\.168|169\.254)\./ || $1 == 172 && $2 >= 16 && $2 < 32 ||
        $1 == 100 && $2 >= 64 && $2 < 128) { public = 1 } END { exit public || !NR }'
}

echo '@@ tools'
for program in perl ib_write_bw dcgmi; do
    if has $program; then echo "$program=yes"; fi
done
if [ -r "$simulation" ]; then echo simulated_matmul=yes; fi
# Before 22.05 a step cannot share the GPUs of the one that starts it.
if timeout 20 srun --mpi=list 2>&1 | grep -q pmix && ! srun --version | grep -qE ' (1.|2[01])\.'; then echo srun=yes; fi
if perftest_binds || is_fenced || has_only_private_addresses; then echo ib_write_bw_closed=yes; fi
if folder=$(find_nccl_tests "$nccl_tests"); then
    echo 'nccl_tests=yes'
    # Built without MPI, each process would test its own node alone.
    if timeout 20 grep -qs MPI_Init "$folder/all_reduce_perf"; then echo 'nccl_tests_mpi=yes'; fi
    (supply_libraries "$folder/all_reduce_perf" && choose_mpi "$folder/all_reduce_perf" && has "${mpirun:?}" && echo mpirun=yes)
else
    echo "nccl_tests_trouble=$folder"
fi
for backend in gloo nccl; do
    if find_python "$environment" $backend >/dev/null; then echo "torch_$backend=yes"; fi
done
if own=$(own_entry "$@"); then
    interface=/sys/class/net/$(interface_of "$(address_of "$own")")
    if [ -e "$interface/device" ]; then echo "megabits=$(cat "$interface/speed" 2>/dev/null)"; fi
fi
