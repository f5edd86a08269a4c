"""Prints the scheduler's jobs and nodes for Prometheus, and keeps the count of GPU-seconds."""

import base64
import importlib
import json
import os
import re
import sys
import time
from pathlib import Path
from typing import Any

import gpu_time
import job_troubles
from local_access import get

OWN = Path(__file__).parent.parent
# A stored format.
STATE = Path("/var/lib/inspan-monitoring/usage.json")
DRAINS = Path("/var/lib/inspan-drained")
VIEWS = {"slurm": "slurm_view", "ray": "ray_view", "kubernetes": "pod_view", "none": "base_view"}
READINGS = "%7B__name__=~%22up%7Cinspan_gpu_(utilization_ratio%7Cfault%7Cprocess)%22%7D"


def show(metric: str, value: float = 1, **labels: object) -> None:
    plain = {name: re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]+", " ", str(text))[:900] for name, text in labels.items()}
    pairs = ",".join(f"{name}={json.dumps(text, ensure_ascii=False)}" for name, text in plain.items())
    sys.stdout.buffer.write(f"inspan_{metric}{{{pairs}}} {value}\n".encode())


def read_nodes(settings: Any) -> gpu_time.Readings:
    readings = gpu_time.Readings()
    basic = base64.b64encode(f"{settings['user']}:{(OWN / 'token').read_text()}".encode()).decode()
    try:
        found = get(settings["prometheus"], f"/api/v1/query?query={READINGS}", f"Basic {basic}")["data"]["result"]
    except OSError:
        return readings
    for series in found:
        labels, value = series["metric"], float(series["value"][1])
        name, gpu = labels["__name__"], (labels["node"], int(labels.get("gpu", 0)))
        if name == "inspan_gpu_utilization_ratio":
            readings.use[gpu] = min(1, value)
        elif name == "inspan_gpu_process":
            readings.marks[gpu].add(labels["mark"])
        elif name == "inspan_gpu_fault" or value == 0:
            readings.unwell.add(labels["node"])
    return readings


def save(state: Any) -> None:
    with open(STATE.with_suffix(".new"), "w", opener=lambda path, flags: os.open(path, flags, 0o600)) as draft:
        json.dump(state, draft)
        draft.flush()
        os.fsync(draft.fileno())
    STATE.with_suffix(".new").replace(STATE)


def main() -> None:
    settings = json.loads((OWN / "cluster.json").read_text())
    state: Any = json.loads(STATE.read_text()) if STATE.exists() else {"format": 1}
    if state["format"] > 1:
        sys.exit(f"{STATE} is from a newer inspan")
    # Whole seconds, as schedulers have them.
    now = int(time.time())
    view = importlib.import_module(VIEWS[settings["stack"]]).view(
        settings, min(state.get("time", now), now - job_troubles.TOLD_SECONDS)
    )
    # Ray and the base have no drains of their own, and a drained raylet leaves.
    view.drained |= {mark.name: mark.read_text().strip() for mark in DRAINS.glob("node-*")}
    view.lost = {node: why for node, why in view.lost.items() if not (DRAINS / node).exists()}
    readings, devices = read_nodes(settings), {node["name"]: node["gpus"] for node in settings["nodes"]}
    readings.unwell |= view.lost.keys() | view.drained.keys()

    stalls = job_troubles.stalls(view.jobs, now, OWN / "hang.sh")
    state["failures"] = job_troubles.failures(view.jobs, now, state.get("failures", {}))
    known = set(state.get("seconds", {}))
    gpu_time.count(state, now, view.jobs, devices, readings, set(stalls))
    save(state)

    for user, totals in state["seconds"].items():
        for kind, seconds in totals.items():
            # A counter that began above zero would lose that much.
            show("gpu_seconds_total", round(seconds, 3) if user in known else 0, user=user, state=kind)
    for (node, number), job in gpu_time.holders(view.jobs, devices, readings).items():
        show("gpu_holder", node=node, gpu=number, job_id=job.id, job_name=job.name, user=job.user)
    for kind in ("pending", "running"):
        show("jobs", sum(job.state == kind for job in view.jobs), state=kind)
    for kind, nodes in (("node_drained", view.drained), ("node_lost", view.lost)):
        for node, reason in nodes.items():
            show(kind, node=node, reason=reason)
    for job in (job for job in view.jobs if job.id in stalls):
        show("job_stalled", job_id=job.id, job_name=job.name, user=job.user, diagnosis=stalls[job.id])
    for known_as, name, user, diagnosis, _ in state["failures"].values():
        show("job_failed", job_id=known_as, job_name=name, user=user, diagnosis=diagnosis)


if __name__ == "__main__":
    try:
        main()
    except OSError as error:
        sys.exit(str(error))
