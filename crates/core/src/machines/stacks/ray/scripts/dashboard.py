"""Runs a dashboard for the Ray of the raylet whose process id is given, and ends with either."""

import inspect
import os
import signal
import sys
import time
from pathlib import Path

from ray._private.services import start_api_server


def main(raylet: Path) -> None:
    flags = dict(word[2:].partition("=")[::2] for word in raylet.read_text().split("\0"))
    known = {
        "include_dashboard": True,
        # A Ray before 2.52 takes 20 seconds for a failure, though its dashboard may yet come up.
        "raise_on_failure": False,
        "host": "127.0.0.1",
        "port": 8265,
        "gcs_address": flags["gcs-address"],
        "cluster_id_hex": flags.get("cluster-id"),
        "node_ip_address": flags["node_ip_address"],
        "temp_dir": flags["temp_dir"],
        "logdir": flags["log_dir"],
        "session_dir": flags["session_dir"],
        "fate_share": True,
    }
    # Releases differ in which of these they take.
    taken = inspect.signature(start_api_server).parameters
    _, dashboard = start_api_server(**{name: value for name, value in known.items() if name in taken})
    # It is outside the unit, and would keep the port from the next Ray.
    try:
        while (dashboard is None or dashboard.process.poll() is None) and raylet.read_text():
            time.sleep(0.2)
    finally:
        os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main(Path("/proc", sys.argv[1], "cmdline"))
