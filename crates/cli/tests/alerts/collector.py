"""The head's collector, apart from the daemons. Argument: the table of known failures."""

import random
import sys
import unittest
from pathlib import Path

import gpu_time
import known_failures
import slurm_view
from job_view import Job

known_failures.TABLE = Path(sys.argv.pop())
DEVICES = {"node-0": [0, 1], "node-1": [2, 5]}


def running(name, user, start, gpus, **more):
    return Job(name, name, user, "running", start, gpus=gpus, **more)


class GpuTime(unittest.TestCase):
    def test_a_job_counts_from_its_start_to_its_end_wherever_the_runs_fall(self):
        chance = random.Random(1)
        for _ in range(200):
            start, state = chance.randint(1, 100), {}
            end, readings = start + chance.randint(0, 100), gpu_time.Readings(use={("node-1", 5): 0.5})
            for now in [0, *sorted(chance.sample(range(1, 300), 8)), 300]:
                job = running("7", "ada", start, {"node-1": 2}, places={"node-1": [0, 1]})
                job.state, job.end = ("pending", 0) if now < start else ("running", 0) if now < end else ("over", end)
                gpu_time.count(state, now, [job], DEVICES, readings, set())
            self.assertAlmostEqual(sum(state["seconds"]["ada"].values()), 2 * (end - start))
            self.assertAlmostEqual(sum(sum(each.values()) for each in state["seconds"].values()), 4 * 300)

    def test_a_stall_and_a_dead_node_are_lost_time_whatever_the_gpus_show(self):
        jobs = [running("7", "ada", 0, {"node-0": 1}), running("8", "bo", 0, {"node-0": 1})]
        readings, state = gpu_time.Readings(use={("node-0", 0): 1, ("node-0", 1): 0.25}, unwell={"node-1"}), {"time": 0}
        gpu_time.count(state, 100, jobs, DEVICES, readings, {"7"})
        self.assertEqual(
            {user: list(each.values()) for user, each in state["seconds"].items()},
            {"ada": [0, 0, 100], "bo": [25, 75, 0], "": [0, 0, 200]},
        )

    def test_a_counted_job_has_the_gpu_that_its_process_is_on(self):
        jobs = [running("idle", "ada", 0, {"node-1": 1}), running("busy", "bo", 0, {"node-1": 1}, marks=["job-b"])]
        readings = gpu_time.Readings()
        readings.marks["node-1", 2].add("job-b")
        held = gpu_time.holders(jobs, DEVICES, readings)
        self.assertEqual({gpu: job.id for gpu, job in held.items()}, {("node-1", 2): "busy", ("node-1", 5): "idle"})


class Slurm(unittest.TestCase):
    def test_node_lists_are_read_back(self):
        chance = random.Random(1)
        for _ in range(100):
            edges = sorted(chance.sample(range(1000), 6))
            ranges = ",".join(f"{low}-{high}" for low, high in zip(edges[::2], edges[1::2], strict=True))
            count = sum(edges[1::2]) - sum(edges[::2]) + 4
            self.assertEqual(len(set(slurm_view.node_names(f"node-[{ranges},1001]"))), count)

    def test_gpus_are_found_with_and_without_a_type(self):
        job = running("7", "ada", 0, {})
        details = "     Nodes=node-[0-1] CPU_IDs=0 Mem=1 GRES=gpu:h100:3(IDX:0,2-3)\n     Nodes=node-4 CPU_IDs=0 Mem=1 GRES=gpu:1(IDX:7)\n"
        slurm_view.add_details(job, details, ["node-0", "node-1", "node-4"])
        self.assertEqual(job.places, {"node-0": [0, 2, 3], "node-1": [0, 2, 3], "node-4": [7]})


class Diagnosis(unittest.TestCase):
    def test_every_pattern_can_be_read(self):
        for entry in known_failures.table()["entries"]:
            for pattern in [each[0] for each in entry["patterns"]] + entry["unless"] + entry["cleared_by"]:
                self.assertFalse(known_failures.matches(pattern, "\n"), pattern)

    def test_the_cause_beats_its_echoes_and_a_retry_is_none(self):
        log = (
            "\x1b[31m[rank3]: OSError: [Errno 28] No space left on device\r\nRuntimeError: Connection closed by peer\n"
        )
        self.assertRegex(known_failures.diagnose(log), r"^A file system is full.*\(disk-full\) Its log says: \[rank3\]")
        self.assertEqual(known_failures.diagnose("CUDA out of memory, retrying\nbye\n"), "Its log says: bye")

    def test_no_secret_leaves_the_cluster(self):
        said = known_failures.diagnose(
            "OddError: https://me:hunter2@hub/x?sig=abc hf_4fGh1jKlMnOpQrStUvWxYz012 token=opensesame"
        )
        self.assertEqual(said, "Its log says: OddError: https://***hub/x?*** *** ***")


unittest.main()
