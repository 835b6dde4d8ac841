"""Clocks for calls and for whole commands."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

BIN = Path(sys.executable).parent

# A small parent: Linux counts the memory of the process that forks towards its child's peak.
_WATCH = """
import os, resource, subprocess, sys, time
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: int(sys.argv[1])])
start = time.perf_counter()
subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def best(call: Callable[[], object], repeats: int = 5) -> float:
    """The shortest of several calls, in seconds."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def command(*words: object, cores: int = 2, repeats: int = 3, output: Path | None = None) -> Cost:
    """The quickest of several runs of a command, start-up included. `output` is removed before each."""
    costs = []
    for _ in range(repeats):
        if output:
            output.unlink(missing_ok=True)
        report = subprocess.check_output([sys.executable, "-c", _WATCH, str(cores), *map(str, words)], text=True)
        costs.append(Cost(*map(float, report.split())))
    return min(costs)
