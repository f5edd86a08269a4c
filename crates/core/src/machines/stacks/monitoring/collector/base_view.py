"""The jobs that `inspan run` has with no scheduler, from their records and their supervisors."""

import contextlib
import itertools
import os
from pathlib import Path
from typing import Any

from job_view import Job, View
from local_access import read_end


def read_job(record: str, login: str, since: float) -> Job | None:
    code, end = read_end(f"{record}/exit", login)
    if 0 < end < since:
        return None
    (about, _), (pid, start) = read_end(f"{record}/about", login), read_end(f"{record}/pid", login)
    if about.split("|")[1:2] != ["bare"]:
        return None
    token = os.path.basename(record)
    job = Job(
        token,
        about.split("|", 3)[-1].strip(),
        login,
        "over",
        start,
        end,
        marks=[token],
        owner=login,
        log=f"{record}/log",
        record=record,
    )
    if code.strip() not in ("", "0") and not read_end(f"{record}/cancelled", login)[1]:
        job.state, job.ending = "failed", f"It ended with status {code.strip()}."
    with contextlib.suppress(OSError, ValueError):
        _, _, supervised, gpus, *nodes = Path(f"/proc/{int(pid)}/cmdline").read_text().rstrip("\0").split("\0")
        if supervised == record and not end:
            job.state, job.gpus, job.places = (
                "running",
                dict.fromkeys(nodes, int(gpus)),
                {node: list(range(int(gpus))) for node in nodes},
            )
    return job


def view(settings: Any, since: float) -> View:
    seen = View()
    for owner, pattern in itertools.product(settings["job_owners"], settings["job_folders"]):
        folder = os.path.expanduser(pattern.replace("USER", owner))
        with contextlib.suppress(OSError):
            records = [entry.path for entry in os.scandir(folder) if entry.name.startswith("job-")]
            seen.jobs += filter(None, (read_job(record, owner, since) for record in records))
    return seen
