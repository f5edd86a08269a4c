"""Runs a task on each node that is given as ADDRESS=GPUS, and checks that Ray has that many GPUs there."""

import sys

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def own_address() -> str:
    return str(ray.util.get_node_ip_address())


def main(expected: dict[str, int]) -> None:
    ray.init(address="auto", logging_level="ERROR", log_to_driver=False)
    living = {node["NodeManagerAddress"]: node for node in ray.nodes() if node["Alive"]}
    # With no CPU, so that a busy node takes it too.
    task = ray.remote(num_cpus=0, max_retries=0)(own_address)
    answers = {}
    for address, gpus in expected.items():
        if address not in living:
            sys.exit(f"{address} is not alive in Ray.")
        found = int(living[address]["Resources"].get("GPU", 0))
        if found != gpus:
            sys.exit(f"Ray has {found} GPUs on {address}, not {gpus}.")
        there = NodeAffinitySchedulingStrategy(living[address]["NodeID"], soft=False)
        answers[address] = task.options(scheduling_strategy=there).remote()
    for address, answer in answers.items():
        if ray.get(answer, timeout=120) != address:
            sys.exit(f"The task for {address} ran elsewhere.")


if __name__ == "__main__":
    main({address: int(gpus) for address, gpus in (pair.split("=") for pair in sys.argv[1:])})
