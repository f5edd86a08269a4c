"""The pods and nodes of k3s. A job is a Kubernetes Job, or else a pod with GPUs, and its user is its namespace."""

import calendar
import json
import time
from typing import Any

from job_view import Job, View
from local_access import output

KUBECTL = ["/usr/local/bin/k3s", "kubectl", "--kubeconfig=/etc/rancher/k3s/k3s.yaml", "--cache-dir=/run/k3s/cache"]


def seconds(stamp: str | None) -> float:
    return calendar.timegm(time.strptime(stamp, "%Y-%m-%dT%H:%M:%SZ")) if stamp else 0


def add_pod(job: Job, pod: Any) -> None:
    status, node, name = pod["status"], pod["spec"].get("nodeName"), pod["metadata"]["name"]
    job.marks += [name, pod["spec"].get("hostname", name)]
    if status.get("phase") == "Running":
        job.state = "running"
        job.gpus[node] = job.gpus.get(node, 0) + gpus_of(pod)
    job.start = min(filter(None, [job.start, seconds(status.get("startTime"))]), default=0)
    endings = [each["state"].get("terminated") or {} for each in status.get("containerStatuses", [])]
    failures = sorted(
        (ending for ending in endings if ending.get("exitCode")), key=lambda ending: ending.get("finishedAt") or ""
    )
    if status.get("phase") == "Failed" and failures and not job.log_command:
        is_oom = failures[0].get("reason") == "OOMKilled"
        job.ending = "It ran out of memory." if is_oom else f"It ended with status {failures[0]['exitCode']}."
        job.log_command = [*KUBECTL, "logs", "--all-containers", "--tail=500", "--namespace", job.user, name]
    if status.get("phase") in ("Failed", "Succeeded"):
        job.end = max([job.end, *(seconds(ending.get("finishedAt")) for ending in endings)])


def gpus_of(pod: Any) -> int:
    return sum(
        int(each.get("resources", {}).get("limits", {}).get("nvidia.com/gpu", 0)) for each in pod["spec"]["containers"]
    )


def view(_settings: Any, _since: float) -> View:
    items = json.loads(output(*KUBECTL, "get", "nodes,jobs,pods", "--all-namespaces", "--output=json"))["items"]
    seen = View()
    jobs: dict[tuple[str, str], Job] = {}
    for item in items:
        about, conditions = item["metadata"], {each["type"]: each for each in item["status"].get("conditions", [])}
        name, space, labels = about["name"], about.get("namespace", ""), about.get("labels", {})
        holds = {kind for kind, condition in conditions.items() if condition["status"] == "True"}
        if item["kind"] == "Node" and "Ready" not in holds:
            seen.lost[name] = "Kubernetes does not have it ready"
        elif item["kind"] == "Node" and item["spec"].get("unschedulable"):
            seen.drained[name] = about.get("annotations", {}).get("inspan/drained", "it is cordoned")
        elif item["kind"] == "Job" and space != "kube-system":
            state = "failed" if "Failed" in holds else "over" if "Complete" in holds else "pending"
            # `inspan cancel` suspends a job for good.
            if about.get("annotations", {}).get("inspan/stopped"):
                state = "over"
            job = jobs[space, name] = Job(
                name, about.get("annotations", {}).get("inspan/name", name), space, state, marks=[name]
            )
            if state == "failed":
                job.end, job.ending = (
                    seconds(conditions["Failed"].get("lastTransitionTime")),
                    conditions["Failed"].get("message", ""),
                )
        elif item["kind"] == "Pod" and (space, labels.get("job-name")) in jobs:
            add_pod(jobs[space, labels["job-name"]], item)
        elif item["kind"] == "Pod" and gpus_of(item):
            state = {"Pending": "pending", "Failed": "failed"}.get(item["status"].get("phase"), "over")
            add_pod(jobs.setdefault((space, name), Job(name, name, space, state)), item)
    for job in jobs.values():
        if job.state == "running":
            job.end, job.watch = 0, [f"INSPAN_JOB={job.id}", "nodes", *job.gpus] if job.id.startswith("job-") else []
    seen.jobs = list(jobs.values())
    return seen
