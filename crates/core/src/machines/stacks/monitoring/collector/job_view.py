"""What a scheduler says, in the same terms for all."""

from dataclasses import dataclass, field


@dataclass
class Job:
    id: str
    name: str
    user: str
    # "pending", "running", "failed" or "over".
    state: str
    start: float = 0
    end: float = 0
    # By node, how many GPUs it holds there, and if known their places among that node's.
    gpus: dict[str, int] = field(default_factory=dict)
    places: dict[str, list[int]] = field(default_factory=dict)
    # What its processes have in INSPAN_JOB, RAY_JOB_ID or HOSTNAME.
    marks: list[str] = field(default_factory=list)
    # The account that can read its log and its record, which only jobs of `inspan run` have.
    owner: str = "root"
    log: str = ""
    log_command: list[str] = field(default_factory=list)
    record: str = ""
    # How it ended, in the scheduler's view.
    ending: str = ""
    # The last arguments of a watcher, for a job that has none of its own.
    watch: list[str] = field(default_factory=list)


@dataclass
class View:
    jobs: list[Job] = field(default_factory=list)
    # By node, the reason.
    drained: dict[str, str] = field(default_factory=dict)
    lost: dict[str, str] = field(default_factory=dict)
