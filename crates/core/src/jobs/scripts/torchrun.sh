#!/bin/sh
# Starts this node's ranks. Arguments: flags for torchrun, which win, then the script and its arguments.
case $1 in python | python[0-9]* | torchrun) shift ;; esac
[ "$1" != -u ] || shift
case $1 in -* | *.py) ;; *) ! command -v "$1" >/dev/null || set -- --no_python "$@" ;; esac
# A fixed rendezvous: with c10d, ranks need not follow the nodes, and a node that does not know its own name waits for itself.
set -- --nnodes="$WORLD_NODES" --node_rank="$NODE_RANK" --nproc_per_node=$((GPUS_PER_NODE > 0 ? GPUS_PER_NODE : 1)) \
    --master_addr="$MASTER_ADDR" --master_port="$MASTER_PORT" "$@"
# An environment that borrows its PyTorch has no torchrun of its own, and another's would leave it.
for python in python python3; do
    if "$python" -c 'import importlib.util as u, sys; sys.exit(not u.find_spec("torch"))' 2>/dev/null; then
        exec "$python" -m torch.distributed.run "$@"
    fi
done
! command -v torchrun >/dev/null || exec torchrun "$@"
echo "inspan: --torchrun needs PyTorch, which $(uname -n) does not have. List torch in the file of --requirements, or use --image." >&2
exit 127
