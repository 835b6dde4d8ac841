"""What the solvers that take every step share: the steps of a run, and the recording of their outputs."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.errors import InputError
from structsim.excitation.base import Loading
from structsim.kernels.filters import decimate
from structsim.kernels.simd import LANES, aligned_zeros
from structsim.model.structure import Structure
from structsim.sensors.antialias import antialias_taps
from structsim.solvers.interface import SHARPEN, Grid, Load, Outcome, Readout, Solver
from structsim.solvers.transfer_function import slowest_decay

_STEPS = 48  # for each recorded sample, by default: a period error of 0.02% at the top of the band
_COLLAPSE = 0.2  # a drift ratio
_STEP_LIMIT = 20_000_000
_PEAKS = "peaks"  # the drift that peaks are taken from, which passes no filter


class StepSolver(Solver):
    def __init__(
        self, structure: Structure, loading: Loading, readouts: Mapping[str, Readout], drift: Readout | None, grid: Grid
    ) -> None:
        self.structure, self.loading = structure, loading
        self.substeps = grid.substeps or math.ceil(_STEPS / grid.stride)
        self.dt, self.stride = grid.dt / self.substeps, grid.stride * self.substeps
        self.readouts = {**readouts, **({_PEAKS: drift} if drift else {})}
        masses = (structure.modes(12).periods / (2 * np.pi)) ** 2
        self.decay = slowest_decay(masses, structure.modal_damping(masses))
        # A mean over the last first-mode period leaves out the vibration that goes on.
        self.late = max(round(2 * np.pi * np.sqrt(masses[0]) / self.dt), 1)

    def schedule(self, load: Load) -> "Run":
        return Run(self, load)


class Run:
    """One run's steps. Step 0 is the last at rest.

    Every step is recorded, so that no mode folds into the band before the anti-alias filter.
    """

    def __init__(self, solver: StepSolver, load: Load) -> None:
        if load.history.size * solver.substeps > _STEP_LIMIT:
            raise InputError(f"a run would take over {_STEP_LIMIT:,} steps; shorten it, or set a longer step")
        history = np.array([np.convolve(row, SHARPEN, "same") for row in load.history]) if load.smooth else load.history
        first = min(int(history.any(axis=0).argmax()), load.timeline.before)
        self._solver, self._history = solver, np.pad(history[:, first:], ((0, 0), (1, 1)))
        self.steps = (history.shape[1] - first) * solver.substeps + 1
        start = (load.timeline.before - first + 1) * solver.substeps
        self.recorded = range(start, start + load.timeline.during * solver.substeps)
        self.late = self.recorded[-solver.late :]
        self.collapsed, self._done = False, 0
        self._heights = {name: readout.rows.shape[0] for name, readout in solver.readouts.items()}
        storeys = self._heights.pop(_PEAKS, 0)
        throughs = [solver.readouts[name].through for name in self._heights]
        self._through = np.vstack([np.zeros((0, len(history))), *throughs])
        self._samples = aligned_zeros(load.samples, -(-len(self._through) // LANES) * LANES)
        self._peak, self._residual = np.zeros((2, storeys))

    def loads(self, first: int, last: int) -> Array:
        """(input, step)"""
        sample, part = np.divmod(np.arange(first, min(last, self.steps)), self._solver.substeps)
        before, after = self._history[:, sample], self._history[:, sample + 1]
        return before + (after - before) * (part / self._solver.substeps)

    def record(self, block: Array) -> None:
        """Take the readouts (step, row) of the next steps."""
        first, rows, stride = self._done, len(self._through), self._solver.stride
        self._done += len(block)
        signals = np.zeros((len(block), self._samples.shape[1]))
        signals[:, :rows] = block[:, :rows]
        for load, through in zip(self.loads(first, self._done), self._through.T, strict=True):
            signals[:, :rows] += load[:, None] * through
        decimate(signals, first - self.recorded.start, antialias_taps(stride), stride, self._samples)
        drift, end = block[:, rows:], max(self.recorded.stop - first, 0)
        self.collapsed |= bool((np.abs(drift[:end]) >= _COLLAPSE).any())
        self._peak = np.maximum(self._peak, np.abs(drift[max(self.recorded.start - first, 0) : end]).max(0, initial=0))
        self._residual += drift[max(self.late.start - first, 0) : end].sum(axis=0) / len(self.late)

    def outcome(self, status: str, results: Mapping[str, Any]) -> Outcome:
        if self.collapsed:
            status = f"it collapsed: a storey's drift passed {_COLLAPSE:.0%}"
        if status != OK:
            return Outcome(status, {}, {})
        parts = np.split(
            self._samples.T.astype(np.float32, order="C"), np.cumsum(list(self._heights.values()), dtype=int)
        )
        drifts = {"peak_drift": self._peak, "residual_drift": self._residual} if len(self._peak) else {}
        return Outcome(OK, dict(zip(self._heights, parts, strict=False)), {**results, **drifts})
