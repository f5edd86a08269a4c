"""Runs the sampler, which is on standard input, on each node of Ray. Arguments: those after the node's name."""

import subprocess
import sys

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy


def sample(program: str, words: list[str]) -> str:
    return subprocess.run(["perl", "-", *words], input=program, capture_output=True, text=True, check=False).stdout


def main(program: str, words: list[str]) -> None:
    # Not as a part of the job that is looked at.
    ray.init("auto", logging_level="ERROR", log_to_driver=False, runtime_env={"env_vars": {"INSPAN_WATCHER": "1"}})
    task, answers = ray.remote(num_cpus=0, max_retries=0)(sample), []
    for node in filter(lambda node: node["Alive"], ray.nodes()):
        print(f"{node['NodeManagerAddress']}\tasked", flush=True)
        there = task.options(scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=False))
        answers.append(there.remote(program, [node["NodeManagerAddress"], *words]))
    for answer in ray.wait(answers, num_returns=len(answers), timeout=int(words[0]) + 20)[0]:
        print(ray.get(answer), flush=True)


if __name__ == "__main__":
    main(sys.stdin.read(), sys.argv[1:])
