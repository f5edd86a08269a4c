"""Prints what the driver, and a task and an actor on each node, have of Ray and of the job's environment."""

import importlib
import subprocess

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def seen() -> str:
    program = subprocess.check_output(["yoke"], text=True).strip()
    return f"{program}, oxen {importlib.import_module('oxen').VERSION}, ray {ray.__version__}"


class Actor:
    def seen(self) -> str:
        return seen()


ray.init(logging_level="error")
print("driver:", seen())
for node in ray.nodes():
    there = NodeAffinitySchedulingStrategy(node["NodeID"], soft=False)
    print("task:", ray.get(ray.remote(seen).options(scheduling_strategy=there, num_cpus=0).remote()))
    actor = ray.remote(Actor).options(scheduling_strategy=there, num_cpus=0).remote()
    print("actor:", ray.get(actor.seen.remote()))
