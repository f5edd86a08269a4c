"""Ray's jobs and nodes."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

from job_view import Job, View
from local_access import get

LOGS = "/var/lib/inspan-ray/ray/session_latest/logs"
STATES = {"PENDING": "pending", "RUNNING": "running", "FAILED": "failed"}


def view(settings: Any, since: float) -> View:
    bearer = "Bearer " + Path(settings["ray_token"]).read_text().strip()

    def listed(kind: str, state: str) -> Any:
        query = f"limit=10000&detail=true&filter_keys=state&filter_predicates=%3D&filter_values={state}"
        return get(settings["ray"], f"/api/v0/{kind}?{query}", bearer)["data"]["result"]["result"]

    names = {node["address"]: node["name"] for node in settings["nodes"]}
    alive = {node["node_id"]: names.get(node["node_ip"], "") for node in listed("nodes", "ALIVE")}
    seen = View(lost={name: "it is not alive in Ray" for name in names.values() if name not in alive.values()})
    jobs = [
        job for job in get(settings["ray"], "/api/jobs/", bearer) if not 0 < (job.get("end_time") or 0) / 1000 < since
    ]

    held: dict[str, dict[str, float]] = defaultdict(lambda: defaultdict(float))
    # What runs in a placement group asks for the group's resources, and not for "GPU".
    tasks = listed("tasks", "RUNNING") if any(job["status"] == "RUNNING" for job in jobs) else []
    for worker in listed("actors", "ALIVE") + [task for task in tasks if task.get("type") == "NORMAL_TASK"]:
        held[worker["job_id"]][worker["node_id"]] += (worker.get("required_resources") or {}).get("GPU", 0)
    for group in listed("placement_groups", "CREATED"):
        for bundle in group["bundles"]:
            held[group["creator_job_id"]][bundle["node_id"]] += bundle["unit_resources"].get("GPU", 0)

    login = settings["login"]
    for found in jobs:
        number, entry = found.get("job_id") or "", found.get("entrypoint") or ""
        known_as = found.get("submission_id") or number
        name = (
            (found.get("metadata") or {}).get("job_name") or "".join(re.findall(r"[\w.-]+\.py", entry)[:1]) or known_as
        )
        job = Job(known_as, name, login, STATES.get(found["status"], "over"), owner=login, marks=[known_as, number])
        job.start, job.end = (found.get("start_time") or 0) / 1000, (found.get("end_time") or 0) / 1000
        job.record = "".join(re.findall(r"^exec bash '?(/.*?/jobs/job-[0-9a-f]+)/job\.sh", entry))
        job.log = f"{job.record}/log" if job.record else f"{LOGS}/job-driver-{known_as}.log"
        code = found.get("driver_exit_code")
        job.ending = f"It ended with status {code}." if code else (found.get("message") or "").split("\n")[0]
        if not job.record and found.get("submission_id") and re.fullmatch(r"[0-9a-f]+", number):
            job.watch = [
                f"RAY_JOB_ID={number}|RAY_JOB_CONFIG_JSON_ENV_VAR=.*{re.escape(known_as)}.*",
                "ray",
                settings["ray"],
                settings["ray_token"],
            ]
        seen.jobs.append(job)
    # A detached actor outlives its job, and an earlier attempt's may too.
    by_number = {job.marks[1]: job for job in seen.jobs if job.state == "running"}
    for number, counts in held.items():
        gpus = {alive[node]: math.ceil(count - 1e-6) for node, count in counts.items() if count > 0 and node in alive}
        if gpus and number not in by_number:
            by_number[number] = Job(number, "detached actors", login, "detached", marks=[number])
            seen.jobs.append(by_number[number])
        if gpus:
            by_number[number].gpus = gpus
    return seen
