"""A Ray driver that runs a command once on each of some nodes, with GPUs that Ray grants. It lies in the job's record.

Arguments: NODES, GPUS, how many of the array's members run at once or 0 for a plain job, COMMAND...
"""

import logging
import os
import select
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import IO, Any

import ray
from ray.util.placement_group import placement_group, remove_placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

RECORD = Path(__file__).parent
NODES, GPUS, AT_ONCE = map(int, sys.argv[1:4])


class Task:
    """An actor, so that the driver can read its output as it comes."""

    def whereabouts(self) -> tuple[str, str, int]:
        own = ray.get_runtime_context().get_node_id()
        node = next(node for node in ray.nodes() if node["NodeID"] == own)
        address = node["NodeManagerAddress"]
        with socket.socket() as probe:
            probe.bind(("", 0))
            port = probe.getsockname()[1]
        return node["NodeManagerHostname"] if node["NodeName"] == address else node["NodeName"], address, port

    def start(self, script: str, command: list[str], variables: dict[str, str], folder: str) -> None:
        # Ray leaves all GPUs in sight of an actor that has none.
        hidden = {} if GPUS else {"CUDA_VISIBLE_DEVICES": ""}
        self.process = subprocess.Popen(
            ["bash", "-c", script, "inspan", *command],
            # With no shared folder, Ray's copy of the working folder is all that a worker has.
            cwd=folder if os.path.isdir(folder) else None,
            env={**os.environ, **hidden, **variables},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )

    def read(self, is_to_end: bool) -> tuple[bytes, Any]:
        """What it printed within a moment, and once that is all, its exit code."""
        assert self.process.stdin and self.process.stdout
        if is_to_end:
            self.process.stdin.close()
        code, said, deadline = self.process.poll(), b"", time.monotonic() + 0.5
        while not said.endswith(b"\n") and len(said) < 1 << 20 and time.monotonic() < deadline:
            if not select.select([self.process.stdout], [], [], 0.2)[0]:
                break
            more = os.read(self.process.stdout.fileno(), 1 << 16)
            if not more:
                time.sleep(0.02)
                break
            said += more
        return said, None if said or code is None else code if code >= 0 else 128 - code


def is_cancelled(record: Path) -> bool:
    # Listing a folder makes NFS look again.
    return "cancelled" in os.listdir(record)


def reserve(record: Path) -> Any:
    """Waits for the nodes. None if the job was cancelled meanwhile."""
    group = placement_group([{"GPU": GPUS} if GPUS else {"CPU": 1}] * NODES, strategy="STRICT_SPREAD")
    ready, seconds = group.ready(), 0
    while not ray.wait([ready], timeout=1)[0]:
        if is_cancelled(record):
            remove_placement_group(group)
            return None
        seconds += 1
        # A log that grows also shows that the job has not stalled.
        if seconds % 60 == 10 and not AT_ONCE:
            print("inspan: the job waits for free GPUs.", flush=True)
    return group


def run(record: Path, group: Any, log: IO[bytes], variables: dict[str, str]) -> int:
    """Returns the first failure's code, which also ends the other tasks."""
    actor: Any = ray.remote(num_cpus=0, num_gpus=GPUS)(Task)
    places = [PlacementGroupSchedulingStrategy(group, rank) for rank in range(NODES)]
    tasks = [actor.options(scheduling_strategy=place).remote() for place in places]
    names, addresses, ports = zip(*ray.get([task.whereabouts.remote() for task in tasks]), strict=True)
    (record / "began").write_text(f"started={int(time.time())}\nnodelist={','.join(names)}\n")
    shared = {"MASTER_ADDR": addresses[0], "MASTER_PORT": str(ports[0]), **variables}
    shared |= {"WORLD_NODES": str(NODES), "GPUS_PER_NODE": str(GPUS)}
    script, reading, code = (RECORD / "ray-task.sh").read_text(), {}, 0
    for rank, task in enumerate(tasks):
        ray.get(task.start.remote(script, sys.argv[4:], {**shared, "NODE_RANK": str(rank)}, os.getcwd()))
        reading[task.read.remote(False)] = task
    while reading:
        [answer], _ = ray.wait(list(reading))
        task = reading.pop(answer)
        try:
            said, ended = ray.get(answer)
        except ray.exceptions.RayError as error:
            said, ended = f"inspan: the task on {names[tasks.index(task)]} was lost: {error}\n".encode(), 1
        log.write(said)
        log.flush()
        if ended is None:
            reading[task.read.remote(code != 0 or is_cancelled(record))] = task
        code = code or ended or 0
    return code


def run_member(record: Path, group: Any, variables: dict[str, str], room: threading.Semaphore) -> None:
    with open(record / "log", "ab") as log:
        try:
            code = run(record, group, log, variables)
        except ray.exceptions.RayError as error:
            log.write(f"inspan: the member could not start: {error}\n".encode())
            code = 1
    (record / "exit.new").write_text(f"{code}\n")
    (record / "exit.new").rename(record / "exit")
    remove_placement_group(group)
    room.release()


def sweep(variables: dict[str, str]) -> None:
    """One driver for all members, since each would take a few hundred MB of the head's."""
    room, threads = threading.Semaphore(AT_ONCE), []
    for suffix in (RECORD / "members").read_text().split():
        record = RECORD.with_name(RECORD.name + suffix)
        room.acquire()
        group = None if is_cancelled(record) else reserve(record)
        if group is None:
            room.release()
            continue
        is_marked = [name for name in variables if name == "INSPAN_JOB" or name.startswith("TORCH_")]
        own = {**variables, **{name: variables[name].replace(RECORD.name, record.name) for name in is_marked}}
        own["INSPAN_ARRAY_INDEX"] = str(int(suffix))
        threads.append(threading.Thread(target=run_member, args=(record, group, own, room)))
        threads[-1].start()
    for thread in threads:
        thread.join()


def main() -> int:
    names = os.environ.get("INSPAN_VARIABLES", "").split() + ["VIRTUAL_ENV", "PATH"]
    variables = {name: os.environ[name] for name in names if name in os.environ}
    ray.init(address="auto", logging_level=logging.WARNING, log_to_driver=False)
    if AT_ONCE:
        sweep(variables)
        return 0
    group = reserve(RECORD)
    return 1 if group is None else run(RECORD, group, sys.stdout.buffer, variables)


sys.exit(main())
