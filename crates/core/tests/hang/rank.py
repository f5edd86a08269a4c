"""Stands in for a rank of PyTorch with NCCL: its recorder's pipe and dump, and with an address the RAS server there.

Arguments: the number of its last collective, or "hostile" for a dump that would run code; then HOST:PORT.
"""

import os
import pickle
import socket
import sys
import threading
import time


class Hostile:
    def __reduce__(self):
        return os.mkdir, (os.path.dirname(PIPE) + "/ran",)


def serve(listener):
    client, _ = listener.accept()
    with client, client.makefile("rw") as stream:
        for line in stream:
            if line.lower() == "verbose status\n":
                stream.write("Warnings\n========\n\n#0-0 (27a079b828ff1a75) MISMATCH\n")
                return
            stream.write("OK\n" if line.lower().startswith("timeout ") else f"ERROR: Unknown command {line}")
            stream.flush()


def entry(number, is_p2p=False):
    return {
        "process_group": ("0", "default_pg"),
        "collective_seq_id": number,
        "profiling_name": "nccl:all_reduce",
        "state": "scheduled",
        "is_p2p": is_p2p,
    }


PIPE = os.environ["TORCH_NCCL_DEBUG_INFO_PIPE_FILE"] + os.environ["RANK"] + ".pipe"
os.mkfifo(PIPE)
pipe = os.open(PIPE, os.O_RDONLY | os.O_NONBLOCK)
if len(sys.argv) > 2:
    host, port = sys.argv[2].split(":")
    threading.Thread(target=serve, args=[socket.create_server((host, int(port)))]).start()
print(flush=True)
while True:
    time.sleep(0.05)
    try:
        is_asked = os.read(pipe, 128)
    except BlockingIOError:
        continue
    if is_asked:
        dump = (
            Hostile() if sys.argv[1] == "hostile" else {"entries": [entry(1), entry(int(sys.argv[1])), entry(0, True)]}
        )
        with open(os.environ["TORCH_FR_DUMP_TEMP_FILE"] + os.environ["RANK"], "wb") as file:
            pickle.dump(dump, file)
