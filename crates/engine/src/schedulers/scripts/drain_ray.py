"""With `leave ADDRESS`, has that node's raylet take no more work and end once it has none. `join` waits for a new one."""

import sys
import time

import ray
from ray.core.generated.autoscaler_pb2 import DRAIN_NODE_REASON_PREEMPTION

PATIENCE_SECONDS = 120
NO_DEADLINE = 0


def raylets(address: str) -> list[str]:
    return [node["NodeID"] for node in ray.nodes() if node["Alive"] and node["NodeManagerAddress"] == address]


def main(action: str, address: str) -> None:
    context = ray.init(address="auto", logging_level="ERROR", log_to_driver=False)
    if action == "leave":
        client = ray._raylet.GcsClient(address=context.address_info["gcs_address"])
        for raylet in raylets(address):
            # As `ray drain-node` does. A node that has work refuses every other reason.
            accepted, why = client.drain_node(raylet, DRAIN_NODE_REASON_PREEMPTION, "inspan-drain", NO_DEADLINE)
            if not accepted:
                sys.exit(f"Ray did not drain it: {why}")
        return
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not raylets(address):
        if time.monotonic() > deadline:
            sys.exit("It is no longer drained, but has not joined Ray.")
        time.sleep(0.5)


if __name__ == "__main__":
    main(*sys.argv[1:])
