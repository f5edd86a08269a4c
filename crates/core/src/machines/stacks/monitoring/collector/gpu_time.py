"""Who holds each GPU, and the count of the seconds that GPUs were used, idle or lost."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from job_view import Job

STATES = ("used", "idle", "lost")
# After a longer silence of the head itself, nobody knows what the GPUs did.
LONGEST_GAP = 600

Gpu = tuple[str, int]


@dataclass
class Readings:
    """What Prometheus last heard from the nodes."""

    use: dict[Gpu, float] = field(default_factory=dict)
    marks: dict[Gpu, set[str]] = field(default_factory=lambda: defaultdict(set))
    unwell: set[str] = field(default_factory=set)


def holders(jobs: list[Job], devices: dict[str, list[int]], readings: Readings) -> dict[Gpu, Job]:
    """Where a scheduler only counts, a job has the GPUs on which its processes are, and then the first that are free."""
    held: dict[Gpu, Job] = {}
    active = [job for job in jobs if job.state in ("running", "detached")]
    for job in active:
        for node, places in job.places.items():
            held |= {(node, number): job for place, number in enumerate(devices.get(node, [])) if place in places}
    counted = [(job, node, count) for job in active for node, count in job.gpus.items() if node not in job.places]
    for needs_mark in (True, False):
        for job, node, count in counted:
            own = [(node, number) for number in devices.get(node, [])]
            free = [gpu for gpu in own if gpu not in held and (not needs_mark or readings.marks[gpu] & set(job.marks))]
            free.sort(key=lambda gpu: -readings.use.get(gpu, 0))
            held |= dict.fromkeys(free[: count - sum(held.get(gpu) is job for gpu in own)], job)
    return held


def count(
    state: Any, now: float, jobs: list[Job], devices: dict[str, list[int]], readings: Readings, stalled: set[str]
) -> None:
    """Adds the time since the last run to `state`. A job counts from its own start to its own end, as in `sacct`."""
    last, totals, earlier = min(state.get("time", now), now), state.setdefault("seconds", {}), state.get("holdings", {})
    held, holdings = holders(jobs, devices, readings), {}
    uses: dict[str, list[float]] = defaultdict(list)
    for gpu, job in held.items():
        uses[job.id].append(readings.use.get(gpu, 0))
    taken: dict[str, float] = defaultdict(float)

    def add(user: str, kind: str, seconds: float) -> None:
        totals.setdefault(user, dict.fromkeys(STATES, 0))[kind] += seconds

    for job in jobs:
        gpus, use = earlier.get(job.id, ({}, 0))
        if job.state in ("running", "detached"):
            gpus, use = holdings[job.id] = job.gpus, sum(uses[job.id]) / max(1, len(uses[job.id]))
        elif not job.end:
            continue
        seconds = max(0, min(now, job.end or now) - max(last, job.start))
        for node, number in (job.gpus or gpus).items():
            taken[node] += number * seconds
            # A GPU that spins in a collective shows full use.
            is_lost = (
                job.id in stalled
                or node in readings.unwell
                and not any(gpu[0] == node and readings.use.get(gpu) for gpu in held)
            )
            for kind, share in {"lost": 1}.items() if is_lost else {"used": use, "idle": 1 - use}.items():
                add(job.user, kind, number * seconds * share)
    for node, numbers in devices.items():
        free = max(0, len(numbers) * (now - last) - taken[node])
        add("", "lost" if node in readings.unwell or now - last > LONGEST_GAP else "idle", free)
    state["time"], state["holdings"] = now, holdings
