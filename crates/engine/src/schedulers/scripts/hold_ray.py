"""Takes all CPUs and GPUs of each idle node that is given as ADDRESS=NAME, until standard input ends."""

import sys
import time

import ray
from ray.util.placement_group import placement_group, remove_placement_group

PATIENCE_SECONDS = 10

ray.init(address="auto", logging_level="ERROR", log_to_driver=False)
names = dict(argument.split("=") for argument in sys.argv[1:])
groups = {}
for node in ray.nodes():
    address = node["NodeManagerAddress"]
    if node["Alive"] and address in names:
        whole = {name: amount for name, amount in node["Resources"].items() if name in ("CPU", "GPU")}
        groups[names[address]] = placement_group([{**whole, f"node:{address}": 0.001}])
deadline = time.monotonic() + PATIENCE_SECONDS
busy = [name for name, group in groups.items() if not group.wait(max(1.0, deadline - time.monotonic()))]
for name in busy:
    remove_placement_group(groups[name])
print("@held", *busy, flush=True)
sys.stdin.read()
