"""Keeps calling an actor on each of two workers. It fails as soon as one call does."""

import time

import ray


@ray.remote(num_cpus=0, num_gpus=2, label_selector={"ray.io/node-id": "!" + ray.init().address_info["node_id"]})
class Worker:
    def address(self):
        return ray.util.get_node_ip_address()


workers = [Worker.remote() for _ in range(2)]
for address in ray.get([worker.address.remote() for worker in workers]):
    print("start", address, int(time.time()), flush=True)
while True:
    ray.get([worker.address.remote() for worker in workers])
    print("step", flush=True)
    time.sleep(2)
