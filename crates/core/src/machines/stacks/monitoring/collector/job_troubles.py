"""Jobs that have failed or stall, each with what is known of the cause."""

import contextlib
import os
import re
import subprocess
from pathlib import Path

from job_view import Job
from local_access import output, read_end

TOLD_SECONDS = 600
QUIET_SECONDS = 20
WATCHED = Path("/run/inspan-monitoring/watched")
STALLS = Path("/var/lib/inspan-monitoring/stalls")


def failures(jobs: list[Job], now: float, told: dict[str, list[str]]) -> dict[str, list[str]]:
    """The id, name, user, diagnosis and end of each that failed lately. `told` is the last result: Slurm forgets sooner."""
    recent = {key: failure for key, failure in told.items() if now - float(failure[4]) < TOLD_SECONDS}
    fresh = [job for job in jobs if job.state == "failed" and now - job.end < TOLD_SECONDS]
    # Each takes a moment, and the rest are still there at the next run. One task speaks for its array.
    for job in [job for job in fresh if re.sub(r"_\d+$", "", job.id) not in recent][:10]:
        from known_failures import diagnose

        log = read_end(job.log, job.owner)[0]
        with contextlib.suppress(OSError):
            log = output(*job.log_command) if job.log_command else log
        diagnosis = f"{job.ending} {diagnose(log)}".strip()
        recent.setdefault(re.sub(r"_\d+$", "", job.id), [job.id, job.name, job.user, diagnosis, str(job.end)])
    return recent


def stalls(jobs: list[Job], now: float, watcher: Path) -> dict[str, str]:
    """By id, what its watcher says. A quiet job with GPUs gets one from here, unless it has its own."""
    found, quiet = {}, set()
    for job in (job for job in jobs if job.state == "running"):
        name = re.sub(r"[^\w-]", "_", job.id)
        if job.watch and any(job.gpus.values()) and now - read_end(job.log, job.owner, 0)[1] > QUIET_SECONDS:
            quiet.add(name)
            watch(job, name, watcher)
        summary = (
            read_end(f"{job.record}/stalled", job.owner)[0]
            if job.record
            else read_end(str(STALLS / name / "stalled"), "root")[0]
        )
        if summary and (job.record or name in quiet):
            found[job.id] = summary.strip()
    for lifeline in WATCHED.glob("*"):
        if lifeline.name not in quiet:
            lifeline.unlink()
            (STALLS / lifeline.name / "stalled").unlink(missing_ok=True)
            # One with a snapshot stays.
            with contextlib.suppress(OSError):
                (STALLS / lifeline.name).rmdir()
    return found


def watch(job: Job, name: str, watcher: Path) -> None:
    lifeline = WATCHED / name
    if not lifeline.exists():
        for folder in (WATCHED, STALLS, STALLS / name):
            folder.mkdir(mode=0o700, exist_ok=True)
        lifeline.touch()
        # It outlives this run of the collector's unit.
        scope = ["systemd-run", "--quiet", "--scope"] if os.path.isdir("/run/systemd/system") else []
        places = [str(STALLS / name), job.log or os.devnull, str(lifeline)]
        words = [*scope, "flock", str(lifeline), "bash", str(watcher), "watch", *places, *job.watch]
        subprocess.Popen(
            words,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
