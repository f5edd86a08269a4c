"""Trains nothing over gloo, until rank 3 holds the others up in the way that is named."""

import os
import signal
import sys
import time

import torch
import torch.distributed as dist


def sleeps():
    time.sleep(3000)


def skips():
    dist.barrier()


def stops():
    os.kill(os.getpid(), signal.SIGSTOP)


def computes():
    while True:
        torch.ones(300, 300) @ torch.ones(300, 300)


def train(fate):
    for step in range(100):
        if step == 2 and dist.get_rank() == 3:
            print("held up", flush=True)
            fate()
        dist.all_reduce(torch.ones(1))


dist.init_process_group("gloo")
train(globals()[sys.argv[1]])
