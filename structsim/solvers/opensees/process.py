"""Start a run's child process, and turn whatever becomes of it into a status."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

from structsim.dataset.status import Status, StatusKind
from structsim.errors import InputError
from structsim.solvers.opensees.child import JOB, OUTCOME, PULSE, Beat, ChildResult, Job, analyse
from structsim.solvers.stopping import check_stop

CHILD = "from structsim.solvers.opensees.child import main; main()"
PATIENCE = 600.0  # s without a finished step; the tower's first factorisation takes seconds
_LOOK_EVERY = 0.5  # s
_LOG_TAIL = 2000  # bytes that are searched for a crash's last lines
_LAST_LINES = 3
_LAST_CHARACTERS = 300  # a status stays short enough for a table

T = TypeVar("T")


class Crash(Exception):
    """The child died or hung."""


def run_child(job: Job) -> ChildResult:
    try:
        return in_child(partial(analyse, job))
    except Crash as crash:
        return ChildResult(Status(StatusKind.CRASHED, str(crash)))


def in_child(task: Callable[[Beat], T]) -> T:
    """What a function returns in a process of its own.

    Only this process and its child see the folder, so its pickles are our own.
    """
    with tempfile.TemporaryDirectory(prefix="structsim-") as name:
        folder = Path(name)
        (folder / JOB).write_bytes(pickle.dumps(task))
        (folder / PULSE).touch()
        # -P keeps the working folder off the path, and the parent's own path stands in for it.
        settings = {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
        }
        with (folder / "log").open("wb") as log:
            words = [sys.executable, "-P", "-c", CHILD, name]
            child = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log, stderr=log, env=os.environ | settings)
        try:
            hung = _hangs(child, folder / PULSE)
        finally:
            child.kill()
            child.wait()
        if hung:
            raise Crash(f"OpenSees hung: no step ended in {PATIENCE:g} s")
        if child.returncode or not (folder / OUTCOME).exists():
            raise Crash(f"OpenSees crashed with status {child.returncode}: {_last_words(folder / 'log')}")
        outcome: T = pickle.loads((folder / OUTCOME).read_bytes())
    if isinstance(outcome, InputError):
        raise outcome
    return outcome


def _hangs(child: subprocess.Popen[bytes], pulse: Path) -> bool:
    """Wait for the child to end, or for its pulse to stop."""
    last_beat = pulse.stat().st_mtime_ns
    last_change = time.monotonic()
    while True:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_LOOK_EVERY)
            return False
        check_stop()
        beat = pulse.stat().st_mtime_ns
        if beat != last_beat:
            last_beat = beat
            last_change = time.monotonic()
        elif time.monotonic() - last_change > PATIENCE:
            return True


def _last_words(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _LOG_TAIL, 0))
        lines = [line.strip() for line in file.read().decode(errors="backslashreplace").splitlines()]
    said = [line for line in lines if line and not line.endswith("Terminating")]
    return " | ".join(said[-_LAST_LINES:])[-_LAST_CHARACTERS:] or "it printed nothing"
