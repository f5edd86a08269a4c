"""Slurm's jobs and nodes."""

import os
import re
from collections.abc import Iterator
from typing import Any

from job_view import Job, View
from local_access import output

FIELDS = "JobID JobArrayID State UserName BatchFlag StartTime EndTime exit_code NodeList Command Name"
FAILURES = {
    "FAILED": "",
    "TIMEOUT": "It reached its time limit.",
    "DEADLINE": "It reached its deadline.",
    "OUT_OF_MEMORY": "It ran out of memory.",
    "NODE_FAIL": "A node failed.",
    "BOOT_FAIL": "A node failed to boot.",
}
RUNNING = ("RUNNING", "CONFIGURING", "SUSPENDED", "STOPPED", "SIGNALING", "RESIZING")
WAITING = ("PENDING", "REQUEUED", "REQUEUE_HOLD", "SPECIAL_EXIT")


def numbers(ranges: str) -> list[int]:
    pairs = (part.split("-") for part in ranges.split(","))
    return [number for pair in pairs for number in range(int(pair[0]), int(pair[-1]) + 1)]


def node_names(listed: str) -> list[str]:
    return [
        f"node-{number}" for ranges in re.findall(r"node-\[?(\d+(?:[-,]\d+)*)", listed) for number in numbers(ranges)
    ]


def rows(*words: str, names: str) -> Iterator[list[str]]:
    """A name may hold any separator that is known beforehand, and line breaks too."""
    bar, fields = "~" + os.urandom(8).hex(), names.split()
    listed = output(
        *words,
        "--noheader",
        "--all",
        "--Format=" + ",".join(f"{name}:{bar}" for name in fields),
        SLURM_TIME_FORMAT="%s",
    )
    values = listed.split(bar)
    for start in range(0, len(values) - len(fields), len(fields)):
        yield [value.strip() for value in values[start : start + len(fields)]]


def add_details(job: Job, details: str, nodes: list[str]) -> None:
    job.log = "".join(re.findall(r"(?m)^   StdErr=(.*)$", details)[-1:])
    for listed, places in re.findall(r"(?m)^     Nodes=(\S+) .* GRES=\S*?gpu\S*?\(IDX:([\d,-]+)\)", details):
        job.places |= {node: numbers(places) for node in node_names(listed) if node in nodes}
    job.gpus = {node: len(places) for node, places in job.places.items()}
    # Of a job that has ended, Slurm keeps only the sum.
    total = re.search(r"(?m)^   JOB_GRES=\S*?gpu(?::[a-z]\S*?)?:(\d+)", details)
    if total and nodes and not job.gpus:
        job.gpus = {node: len(range(place, int(total[1]), len(nodes))) for place, node in enumerate(nodes)}


def exit_words(status: str) -> str:
    """Older releases print the status of `wait`, and newer ones CODE:SIGNAL."""
    code, signal = map(int, status.split(":")) if ":" in status else (int(status) >> 8, int(status) & 0x7F)
    return f"Signal {signal} ended it." if signal else f"It ended with status {code}."


def view(_settings: Any, since: float) -> View:
    seen = View()
    for name, state, reason in rows("sinfo", "--Node", names="NodeList StateLong Reason"):
        is_rebooting = state.startswith(("reboot", "boot")) or state.endswith("^")
        if state.endswith("*") and not is_rebooting or state.startswith("down") and reason.startswith("Not responding"):
            seen.lost[name] = "Slurm does not hear from it"
        elif state.startswith(("drain", "down", "fail", "inval")) or is_rebooting:
            seen.drained[name] = reason
    listed = list(rows("squeue", "--states=all", names=FIELDS))
    has_begun = any(
        row[2] not in WAITING and (row[2] in RUNNING or row[6].isdigit() and int(row[6]) >= since) for row in listed
    )
    shown = output("scontrol", "--all", "--details", "show", "job") if has_begun else ""
    details: dict[str, str] = {}
    for number, text in re.findall(r"(?ms)^JobId=(\d+) (.*?)(?=^JobId=\d+ |\Z)", shown):
        # A comment with line breaks can pose as another job, and then neither is believed.
        details[number] = "" if number in details else text
    for number, known_as, state, user, is_batch, start, end, status, nodes, command, name in listed:
        job = Job(
            known_as,
            name,
            user,
            "pending" if state in WAITING else "running" if state in RUNNING else "over",
            owner=user,
        )
        seen.jobs.append(job)
        if job.state == "pending" or not start.isdigit():
            continue
        job.start, job.end = int(start), int(end) if end.isdigit() and job.state != "running" else 0
        add_details(job, details.get(number, ""), node_names(nodes))
        job.record = "".join(re.findall(r"^(/.*?/jobs/job-[0-9a-f]+)/", command))
        if job.record:
            job.record += "".join(index.zfill(6) for index in re.findall(r"_(\d+)$", known_as))
            job.log = f"{job.record}/log"
        elif is_batch == "1":
            job.watch = [f"SLURM_JOB_ID={number}", "slurm", number]
        # Whoever typed `srun` has seen it fail.
        if state in FAILURES and is_batch == "1" and name != "inspan-proof":
            job.state, job.ending = "failed", FAILURES[state] or exit_words(status)
    return seen
