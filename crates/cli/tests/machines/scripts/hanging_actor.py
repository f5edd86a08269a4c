"""Four actors of Ray train nothing over gloo, until the last one falls asleep."""

import os
import sys
import time

import ray


@ray.remote(num_cpus=0, num_gpus=1)
class Worker:
    def address(self):
        return ray.util.get_node_ip_address()

    def train(self, address):
        sys.path.append("/shared/torch/lib/python3.12/site-packages")
        import torch
        import torch.distributed as dist

        dist.init_process_group("gloo", f"tcp://{address}:29400", world_size=4, rank=int(os.environ["RANK"]))
        dist.barrier()
        if dist.get_rank() == 3:
            print("held up on", ray.util.get_node_ip_address(), flush=True)
            time.sleep(3000)
        dist.all_reduce(torch.ones(1))


NEWER_CPP = {"LD_PRELOAD": "/shared/torch/lib/libstdc++.so.6"}
workers = [Worker.options(runtime_env={"env_vars": {"RANK": str(rank)} | NEWER_CPP}).remote() for rank in range(4)]
first = ray.get(workers[0].address.remote())
ray.get([worker.train.remote(first) for worker in workers])
