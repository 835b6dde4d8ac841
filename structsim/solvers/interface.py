"""What a simulation asks of a solver, and what it gets."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.dataset.status import Status
from structsim.excitation.base import DULL, Loading, Timeline, sharpened
from structsim.kernels.oscillators import Quantity
from structsim.model.drift import Drifts
from structsim.model.structure import Structure
from structsim.solvers.grid import Grid
from structsim.solvers.limits import Limit

DRIFT_POINTS = "drift points"  # the readout of `Drifts.points`, where "drift" is that of the centres


class Readout(NamedTuple):
    """A signal: rows times a quantity of the DOFs, plus `through` (output, input) times the load."""

    quantity: Quantity | Literal["force"]  # that is the members' basic forces, six for each
    rows: Sparse
    through: Array

    @classmethod
    def of_displacement(cls, rows: Sparse, loading: Loading) -> "Readout":
        return cls("displacement", rows, np.zeros((rows.shape[0], len(loading.names))))


class Problem(NamedTuple):
    """All that a solver's runs have in common."""

    structure: Structure
    loading: Loading
    grid: Grid
    recorded: Mapping[str, Readout]  # wanted at the recording rate, after the anti-alias filter
    detailed: Mapping[str, Readout]  # wanted at every load sample, for peaks that the recording would miss
    drifts: Drifts | None
    limits: Sequence[Limit]  # besides that on drift


class Load(NamedTuple):
    """One run's inputs, as (input, sample)."""

    history: Array  # on the timeline
    timeline: Timeline
    smooth: bool  # whether it samples a smooth signal, rather than one that is linear between the samples
    filtered: Array  # on the timeline before any refinement, and after the anti-alias filter
    zero: int  # where time starts in `filtered`
    samples: int  # to be recorded
    marks: tuple[int, ...] = ()  # recorded samples, in order, at which the structure's state is wanted

    @property
    def margin(self) -> int:
        """More samples that are wanted at each end of the recorded signals."""
        return self.timeline.margin

    @property
    def stride(self) -> int:
        """Of `filtered`."""
        return self.timeline.stride // self.timeline.refinement

    @property
    def wanted(self) -> range:
        """The samples of `filtered` at which signals are recorded, with their margins."""
        margin = self.margin * self.stride
        return range(self.zero - margin, self.zero + self.samples * self.stride + margin, self.stride)

    def corners(self) -> Array:
        """The samples that give the load when they are joined by lines."""
        return sharpened(self.history) if self.smooth else self.history

    def recorded(self) -> Array:
        """The load as a sensor would record it. Joining its samples by lines dulls it, as it does for the structure."""
        neighbours = [self.filtered[:, self.zero + shift :: self.stride][:, : self.samples] for shift in (-1, 0, 1)]
        return np.tensordot(DULL, neighbours, 1).astype(np.float32)


class Solution(NamedTuple):
    """One run. Signals are float32 (output, sample), under the names of the problem's readouts."""

    status: Status
    recorded: Mapping[str, Array] = {}  # with the load's margins
    detailed: Mapping[str, Array] = {}
    results: Mapping[str, Any] = {}  # those that the solver declares
    warnings: Sequence[str] = ()
    states: Sequence[Any] = ()  # at the load's marks, from a solver whose structures remember their past


class Solver(ABC):
    """It holds no state of a run, so threads can share it."""

    batch = 1  # how many runs it solves at once
    time_stepping = False  # whether it takes every step, which is slow, and follows the drifts by itself
    decay: float  # of the most lasting mode, 1/s

    def __init__(self, problem: Problem) -> None:
        self.problem = problem

    @classmethod
    def result_names(cls, structure: Structure) -> tuple[str, ...]:
        """The results that it gives for such a structure."""
        return ()

    def check(self, timeline: Timeline) -> None:  # noqa: B027
        """Raise InputError if a run of this length is more than it can take."""

    @abstractmethod
    def solve(self, loads: Sequence[Any]) -> list[Solution]:
        """At most `batch` runs, each from rest."""

    @property
    def batch_key(self) -> Hashable:
        """Equal for solvers whose runs can go in one batch."""
        return self

    def solve_with(self, runs: Sequence[tuple[Any, Any]]) -> list[Solution]:
        """At most `batch` loads, each with its own solver, which has this one's `batch_key`."""
        groups = groupby(runs, lambda run: run[0])
        return [solution for solver, own in groups for solution in solver.solve([load for _, load in own])]

    def seconds(self, load: Load) -> float:
        """The least that such a run takes in a full batch, where that is worth a forecast."""
        return 0.0
