"""Programs, files and servers of the head."""

import json
import os
import pwd
import socket
import stat
import subprocess
from typing import Any

LOG_BYTES = 1 << 17


def output(*words: str, **variables: str) -> str:
    done = subprocess.run(words, capture_output=True, timeout=20, env=os.environ | variables, check=False)
    if done.returncode:
        raise OSError(f"{words[0]} failed: {done.stderr.decode(errors='replace').strip()[-200:]}")
    return done.stdout.decode(errors="replace")


def get(address: str, path: str, authorization: str) -> Any:
    """The standard library's client would take longer to import than all else takes to run."""
    host, port = address.split(":")
    with socket.create_connection((host, int(port)), timeout=20) as server:
        headers = f"Host: {address}\r\nUser-Agent: inspan\r\nAuthorization: {authorization}"
        server.sendall(f"GET {path} HTTP/1.0\r\n{headers}\r\n\r\n".encode())
        head, _, body = server.makefile("rb").read().partition(b"\r\n\r\n")
    if head.split()[1:2] != [b"200"]:
        raise OSError(f"{address} answers {head[:40]!r}")
    return json.loads(body)


def read_end(path: str, owner: str, most: int = LOG_BYTES) -> tuple[str, float]:
    """The end of a file and when it was written, or nothing. It is opened as its user, who may have linked it anywhere."""
    groups = os.getgroups()
    try:
        account = pwd.getpwnam(owner)
        if os.getuid() == 0:
            os.initgroups(owner, account.pw_gid)
            os.setegid(account.pw_gid)
            os.seteuid(account.pw_uid)
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            found = os.fstat(file.fileno())
            if not stat.S_ISREG(found.st_mode):
                return "", 0
            file.seek(max(0, found.st_size - most))
            return file.read(most).decode(errors="replace"), found.st_mtime
    except (KeyError, OSError):
        return "", 0
    finally:
        if os.getuid() == 0:
            os.seteuid(0)
            os.setegid(0)
            os.setgroups(groups)
