"""Leaves an actor that holds a GPU and belongs to no running job. It writes its host and process id to /shared/actor."""

import os
import socket
from pathlib import Path

import ray


@ray.remote(num_gpus=1, num_cpus=0)
class Keeper:
    def place(self):
        return f"{socket.gethostname()} {os.getpid()}"


ray.init()
keeper = Keeper.options(name="keeper", namespace="serving", lifetime="detached").remote()
Path("/shared/actor").write_text(ray.get(keeper.place.remote()))
