"""A short diagnosis for an alert: the known failure that a log ends in, and the line. `inspan diagnose` weighs far more."""

import functools
import json
import re
import signal
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NoReturn

TABLE = Path(__file__).parent.with_name("known-failures.json")
LINES = 400
EXCEPTION = re.compile(r"(?<![\w.])(?:[\w.]+\.)?[A-Z]\w*(?:Error|Exception): .*")
ECHO = re.compile(r"ChildFailedError|CalledProcessError|Connection (?:closed|reset) by peer|SignalException")
# An alert leaves the cluster.
SECRET = re.compile(
    r"(?i)(?<=://)[^/\s]+@|(?<=\?)\w+=\S+|(?:token|secret|password|key)\w*[=:] ?[^\s']{8,}|\b(?=[\w+-]*\d)[\w+-]{24,}"
)


@functools.cache
def table() -> Any:
    return json.loads(TABLE.read_text())


@functools.cache
def compiled(pattern: str) -> re.Pattern[str]:
    """From Rust's syntax, in which names may repeat, and a flag holds until its group ends."""
    parts, flags = [], [0]
    for token in re.findall(r"(?s)\\.|\[\^?\]?(?:\\.|[^]])*\]|\(\?-?i\)|\(\?<\w+>|.", pattern):
        if token in ("(?i)", "(?-i)"):
            flags[-1] += 1
            token = token[:-1] + ":"
        elif token.startswith("("):
            flags.append(0)
            token = "(?:" if token.endswith(">") else token
        elif token == ")":
            token += ")" * flags.pop()
        parts.append(token)
    return re.compile("".join(parts) + ")" * flags[0], re.IGNORECASE | re.ASCII)


def matches(pattern: str, line: str) -> bool:
    return bool(compiled(pattern).search(line))


def sightings(lines: list[str]) -> Iterator[tuple[tuple[int, int], Any, str]]:
    lowered = [line.lower() for line in lines]
    whole = "\n".join(lowered)
    for entry in table()["entries"]:
        for pattern, anchors in entry["patterns"]:
            present = [anchor for anchor in anchors if anchor in whole]
            for place, line in enumerate(lines if present else []):
                if any(anchor in lowered[place] for anchor in present) and matches(pattern, line):
                    excuses = [table()["harmless"], *entry["unless"]]
                    is_cleared = any(
                        matches(later, other) for later in entry["cleared_by"] for other in lines[place + 1 :]
                    )
                    if not is_cleared and not any(matches(excuse, line) for excuse in excuses):
                        yield (entry["rank"], place), entry, line
                        break


def recognise(lines: list[str]) -> tuple[Any, str] | None:
    def give_up(*_: object) -> NoReturn:
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(4)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            seen = list(sightings(lines))
    except (OSError, re.error):
        return None
    finally:
        signal.alarm(0)
    explained = {other for _, entry, _ in seen for other in entry["explains"]}
    best = min((each for each in seen if each[1]["id"] not in explained), key=lambda each: each[0], default=None)
    return best[1:] if best else None


def diagnose(log: str) -> str:
    plain = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", log)
    lines = [line.strip()[:1000] for line in re.split(r"[\r\n]+", plain) if line.strip()][-LINES:]
    raised = [found[0] for found in map(EXCEPTION.search, lines) if found and not ECHO.search(found[0])]
    own = [line for line in lines if not line.startswith(("inspan: ", "srun: ", "slurmstepd"))]
    entry, line = recognise(lines) or (None, "".join((raised or own)[-1:]))
    quote = f"Its log says: {SECRET.sub('***', line)[:300]}" if line else ""
    return f"{entry['cause']} ({entry['id']}) {quote}" if entry else quote
