"""Start a run's child process, and turn whatever becomes of it into a status."""

import os
import pickle
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from structsim.solvers.opensees.child import JOB, OUTCOME, PULSE, Job, Report

CHILD = "from structsim.solvers.opensees.child import main; main()"
PATIENCE = 600.0  # s without a finished step


def run_child(job: Job) -> Report:
    """Only this process and its child see the folder, so its pickles are our own."""
    with tempfile.TemporaryDirectory(prefix="structsim-") as name:
        folder = Path(name)
        (folder / JOB).write_bytes(pickle.dumps(job))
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
            return Report(f"OpenSees hung: no step ended in {PATIENCE:g} s", {}, {})
        if child.returncode or not (folder / OUTCOME).exists():
            return Report(f"OpenSees crashed with status {child.returncode}: {_last_words(folder / 'log')}", {}, {})
        outcome: Report = pickle.loads((folder / OUTCOME).read_bytes())
        return outcome


def _hangs(child: subprocess.Popen[bytes], pulse: Path) -> bool:
    seen, since = pulse.stat().st_mtime_ns, time.monotonic()
    while True:
        try:
            child.wait(0.5)
            return False
        except subprocess.TimeoutExpired:
            if (stamp := pulse.stat().st_mtime_ns) != seen:
                seen, since = stamp, time.monotonic()
            elif time.monotonic() - since > PATIENCE:
                return True


def _last_words(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 2000, 0))
        lines = [line.strip() for line in file.read().decode(errors="replace").splitlines()]
    said = [line for line in lines if line and not line.endswith("Terminating")]
    return " | ".join(said[-3:])[-300:] or "it printed nothing"
