"""One run, in its own process: OpenSees has one global model, leaks memory, prints freely, and can exit or crash."""

import os
import pickle
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.dataset.status import SUCCESS, Status, StatusKind
from structsim.errors import InputError
from structsim.solvers.opensees.gauges import DamperGauges, GaugedMembers, MemberGauges
from structsim.solvers.opensees.library import load_opensees

# Files in the run's private folder.
JOB = "job"
OUTCOME = "outcome"
PULSE = "pulse"

_READERS = {"displacement": "nodeDisp", "velocity": "nodeVel", "acceleration": "nodeAccel"}
# Into how many pieces a failed step is cut, and by which algorithm they are solved. Each try is slower than the last.
_RETRIES = [(2, "KrylovNewton"), (4, "Newton"), (16, "NewtonLineSearch"), (64, "KrylovNewton"), (256, "ModifiedNewton")]
_PULSE_INTERVAL = 0.2  # s; well under the parent's time between two looks

Beat = Callable[[], None]  # tells the parent that the work goes on


class NodeOutput(NamedTuple):
    quantity: str
    places: list[tuple[int, int]]  # a node's tag and its DOF from 1, or an element's tag and its force from 0
    weights: Sparse  # (output, place)


@dataclass(frozen=True)
class Job:
    commands: list[tuple[Any, ...]]
    algorithm: tuple[Any, ...]
    dt: float  # a step; every step gives a sample
    samples: int
    start: float  # the run's own time at the first sample, for messages
    gauged: range  # the samples at which dampers count; members are also read as often before them
    late: int  # the sample from which residuals are averaged
    outputs: list[NodeOutput]
    members: GaugedMembers | None = None
    dampers: list[int | None] = field(default_factory=list)


@dataclass(frozen=True)
class ChildResult:
    status: Status
    outputs: Array = field(default_factory=lambda: np.zeros((0, 0)))  # (sample, output), from the state under gravity
    results: dict[str, Any] = field(default_factory=dict)
    seconds: float = 0.0  # spent in stepping


def give(ops: Any, commands: Iterable[tuple[Any, ...]]) -> bool:
    """Call each command, and tell whether every analysis among them converged."""
    for name, *arguments in commands:
        failed = getattr(ops, name)(*arguments)
        if failed and name == "analyze":
            return False
    return True


def analyse(job: Job, beat: Beat) -> ChildResult:
    """`beat` is called after every step."""
    ops = load_opensees()
    if not give(ops, job.commands):
        return _diverged("under gravity")
    members = MemberGauges(ops, job.members) if job.members else None
    dampers = DamperGauges(ops, job.dampers)
    if members:
        members.read(late=False)
    outputs = np.zeros((job.samples, sum(output.weights.shape[0] for output in job.outputs)))
    retried = 0
    began = time.perf_counter()
    for sample in range(job.samples):
        if sample and ops.analyze(1, job.dt):
            retried += 1
            if not _retry(ops, sample * job.dt, job.dt, beat):
                return _diverged(f"at {job.start + sample * job.dt:.2f} s", outputs[:sample] - outputs[0])
            ops.algorithm(*job.algorithm[1:])
        outputs[sample] = _read(ops, job.outputs)
        if members and sample < job.gauged.stop and (sample - job.gauged.start) % job.gauged.step == 0:
            members.read(late=sample >= job.late)
            dampers.read(counted=sample in job.gauged)
        beat()
    results = {**(members.results() if members else {}), **dampers.results(), "retried_steps": retried}
    return ChildResult(SUCCESS, outputs - outputs[0], results, time.perf_counter() - began)


def _diverged(when: str, outputs: Array | None = None) -> ChildResult:
    """The outputs until then may show that it had already collapsed."""
    status = Status(StatusKind.DIVERGED, f"it did not converge {when}")
    return ChildResult(status) if outputs is None else ChildResult(status, outputs)


def _read(ops: Any, outputs: list[NodeOutput]) -> Array:
    values = [np.zeros(0)]
    for quantity, places, weights in outputs:
        if quantity == "force":
            found = [ops.eleResponse(tag, "basicForce")[index] for tag, index in places]
        else:
            found = [getattr(ops, _READERS[quantity])(*place) for place in places]
        values.append(weights @ np.array(found))
    return np.concatenate(values)


def _retry(ops: Any, until: float, step: float, beat: Beat) -> bool:
    """Go on from the last converged state, with ever smaller steps and other algorithms."""
    for pieces, algorithm in _RETRIES:
        ops.algorithm(algorithm)
        left = until - ops.getTime()
        count = max(round(left / step * pieces), 1)
        for _ in range(count):
            beat()
            if ops.analyze(1, left / count):
                break
        else:
            return True
    return False


class _Pulse:
    """Shows the parent that the run is alive, and ends the run if the parent is not."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._parent = os.getppid()
        self._last = 0.0

    def beat(self) -> None:
        if time.monotonic() - self._last > _PULSE_INTERVAL:
            if os.getppid() != self._parent:
                os._exit(1)
            self._path.touch()
            self._last = time.monotonic()


def main() -> None:
    """Do the task in the folder that the command line names. Its bad input is the parent's to raise."""
    folder = Path(sys.argv[1])
    task = pickle.loads((folder / JOB).read_bytes())
    try:
        outcome = task(_Pulse(folder / PULSE).beat)
    except InputError as error:
        outcome = InputError(str(error))
    finish(folder, outcome)


def finish(folder: Path, outcome: Any) -> NoReturn:
    """Hand over the outcome, and end at once, whatever else a user's script has left running."""
    (folder / OUTCOME).write_bytes(pickle.dumps(outcome))
    os._exit(0)
