"""Runs one task on node-1, which ends once /shared/go exists and is never run again."""

import time
from pathlib import Path

import ray


def wait() -> None:
    Path("/shared/begun").touch()
    while not Path("/shared/go").exists():
        time.sleep(0.2)


ray.init()
address = next(node["NodeManagerAddress"] for node in ray.nodes() if node["NodeName"] == "node-1")
ray.get(ray.remote(max_retries=0, resources={f"node:{address}": 0.01})(wait).remote())
