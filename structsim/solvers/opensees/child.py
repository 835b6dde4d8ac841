"""One run, in its own process: OpenSees has one global model, leaks memory, prints freely, and can exit or crash."""

import os
import pickle
import sys
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.solvers.opensees.gauges import DamperGauges, MemberGauges, Members
from structsim.solvers.opensees.library import load_opensees

JOB, OUTCOME, PULSE = "job", "outcome", "pulse"  # files in the run's private folder

_READERS = {"displacement": "nodeDisp", "velocity": "nodeVel", "acceleration": "nodeAccel"}
_RETRIES = [(2, "KrylovNewton"), (4, "Newton"), (16, "NewtonLineSearch"), (64, "KrylovNewton"), (256, "ModifiedNewton")]


@dataclass(frozen=True)
class Job:
    commands: list[tuple[Any, ...]]
    algorithm: tuple[Any, ...]
    dt: float  # a step; every step gives a sample
    samples: int
    start: float  # the run's own time at the first sample, for messages
    gauged: range  # the samples at which dampers count; members are also read as often before them
    late: int  # the sample from which residuals are averaged
    outputs: dict[str, tuple[str, list[tuple[int, int]], Sparse]]  # a quantity, its nodes and DOFs, and their weights
    members: Members
    dampers: list[int | None]


@dataclass(frozen=True)
class Report:
    status: str
    signals: dict[str, Array]  # (output, sample), from the state under gravity
    results: dict[str, Any]
    seconds: float = 0.0  # spent in stepping


def analyse(job: Job, beat: Any) -> Report:
    ops = load_opensees()
    for name, *arguments in job.commands:
        if getattr(ops, name)(*arguments) and name == "analyze":
            return Report("it did not converge under gravity", {}, {})
    members, dampers = MemberGauges(ops, job.members), DamperGauges(ops, job.dampers)
    members.read(late=False)
    signals = {name: np.zeros((job.samples, weights.shape[0])) for name, (*_, weights) in job.outputs.items()}
    retried, began = 0, time.perf_counter()
    for sample in range(job.samples):
        if sample and ops.analyze(1, job.dt):
            retried += 1
            if not _retry(ops, sample * job.dt, job.dt, beat):
                return Report(f"it did not converge at {job.start + sample * job.dt:.2f} s", {}, {})
            ops.algorithm(*job.algorithm[1:])
        for name, (quantity, places, weights) in job.outputs.items():
            read = getattr(ops, _READERS[quantity])
            signals[name][sample] = weights @ np.array([read(*place) for place in places])
        if sample < job.gauged.stop and (sample - job.gauged.start) % job.gauged.step == 0:
            members.read(late=sample >= job.late)
            dampers.read(counted=sample in job.gauged)
        beat()
    results = {**members.results(), **dampers.results(), "retried_steps": retried}
    return Report("ok", {name: (x - x[0]).T for name, x in signals.items()}, results, time.perf_counter() - began)


def _retry(ops: Any, until: float, step: float, beat: Any) -> bool:
    """Go on from the last converged state, with ever smaller steps and other algorithms."""
    for pieces, algorithm in _RETRIES:
        ops.algorithm(algorithm)
        count = max(round((until - ops.getTime()) / step * pieces), 1)
        size = (until - ops.getTime()) / count
        if all(beat() or ops.analyze(1, size) == 0 for _ in range(count)):
            return True
    return False


def main() -> None:
    folder, parent, last = Path(sys.argv[1]), os.getppid(), [0.0]

    def beat() -> None:
        """Show the parent that the run is alive, and end it if the parent is not."""
        if time.monotonic() - last[0] > 0.2:
            if os.getppid() != parent:
                os._exit(1)
            (folder / PULSE).touch()
            last[0] = time.monotonic()

    outcome = analyse(pickle.loads((folder / JOB).read_bytes()), beat)
    (folder / OUTCOME).write_bytes(pickle.dumps(outcome))
