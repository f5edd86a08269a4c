"""Has PyTorch's flight recorders saved, and prints each rank's last collective in each process group.

Arguments: for each rank, its process number, the pipe that it listens to, and the file that it then writes.
"""

import contextlib
import os
import pickle
import sys
import time
from typing import Any, NoReturn

PATIENCE_SECONDS = 3


class PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"{module}.{name} is no plain data")


def stamp(path: str) -> int:
    return os.stat(path).st_mtime_ns if os.path.exists(path) else 0


def report(pid: str, dump: Any) -> None:
    collectives = [entry for entry in dump["entries"] if not entry.get("is_p2p")]
    for group, entry in {str(entry["process_group"][0]): entry for entry in collectives}.items():
        number = entry.get("collective_seq_id", entry.get("seq_id"))
        print(pid, group, number, entry["profiling_name"], entry["state"], sep="\t", flush=True)


def main(words: list[str]) -> None:
    awaited = {}
    for start in range(0, len(words), 3):
        pid, pipe, path = words[start : start + 3]
        with contextlib.suppress(OSError):
            earlier, descriptor = stamp(path), os.open(pipe, os.O_WRONLY | os.O_NONBLOCK)
            os.write(descriptor, b"1")
            os.close(descriptor)
            awaited[pid] = (path, earlier)
    end = time.monotonic() + PATIENCE_SECONDS
    while awaited and time.monotonic() < end:
        time.sleep(0.2)
        for pid, (path, earlier) in list(awaited.items()):
            if stamp(path) != earlier:
                # It may be half written.
                with contextlib.suppress(Exception), open(path, "rb") as file:
                    report(pid, PlainData(file).load())
                    del awaited[pid]


if __name__ == "__main__":
    main(sys.argv[1:])
