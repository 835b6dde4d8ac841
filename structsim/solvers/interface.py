"""What a simulation asks of a solver."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.excitation.base import Timeline
from structsim.kernels.oscillators import Quantity

# Joining samples by lines dulls high frequencies by sinc^2, which is DULL to fourth order. SHARPEN undoes it.
DULL, SHARPEN = np.array([1, 10, 1]) / 12, np.array([-1, 14, -1]) / 12


class Readout(NamedTuple):
    """A signal: rows times a quantity of the DOFs, plus `through` (output, input) times the load."""

    quantity: Quantity
    rows: Sparse
    through: Array


class Grid(NamedTuple):
    """The load is linear between samples `dt` apart, and every `stride`-th is recorded."""

    dt: float
    stride: int
    substeps: int | None  # Newmark steps a sample; None for as many as make no difference


class Load(NamedTuple):
    """One run's inputs, as (input, sample)."""

    history: Array  # on the timeline
    timeline: Timeline
    smooth: bool  # whether it samples a smooth signal, rather than one that is linear between the samples
    filtered: Array  # after the anti-alias filter
    zero: int  # where time starts in `filtered`
    samples: int  # to be recorded


class Outcome(NamedTuple):
    status: str
    signals: dict[str, Array]  # float32 (output, sample), at the recording rate
    results: dict[str, Any]


class Solver(ABC):
    """It holds no state of a run, so threads can share it."""

    batch = 1  # how many runs it solves at once
    decay: float  # of the most lasting mode, 1/s

    @abstractmethod
    def solve(self, loads: Sequence[Load]) -> list[Outcome]:
        """At most `batch` runs, each from rest."""

    def seconds(self, load: Load) -> float:
        """The least that such a run takes in a full batch, where that is worth a forecast."""
        return 0.0
