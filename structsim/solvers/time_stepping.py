"""What the solvers that take every step share: the steps of a run, and the recording of their outputs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.dataset.status import SUCCESS, Status, StatusKind
from structsim.errors import InputError
from structsim.excitation.base import Timeline
from structsim.kernels.filters import decimate
from structsim.kernels.simd import LANES, aligned_zeros
from structsim.model.structure import LOW_MODES, Structure
from structsim.sensors.antialias import antialias_taps
from structsim.solvers.interface import DRIFT_POINTS, Load, Problem, Readout, Solution, Solver
from structsim.solvers.limits import COLLAPSE_DRIFT
from structsim.solvers.results import DAMPER_RESULTS, MEMBER_RESULTS
from structsim.solvers.transfer_function import slowest_decay

_STEP_LIMIT = 20_000_000
_COLLAPSED = Status(StatusKind.COLLAPSED, f"it collapsed: a storey's drift passed {COLLAPSE_DRIFT:.0%}")


class StepSolver(Solver):
    """Its outputs are the rows of its `readouts`: first the signals', and then those whose extremes are followed."""

    time_stepping = True

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        structure = problem.structure
        grid = problem.grid
        self.substeps = grid.steps
        self.dt = grid.dt / self.substeps

        self.signals = {**problem.recorded, **problem.detailed}
        followed = {limit.warning: limit.rows for limit in problem.limits}
        if problem.drifts:
            followed[DRIFT_POINTS] = problem.drifts.points
        self.readouts = self.signals | {
            name: Readout.of_displacement(rows, problem.loading) for name, rows in followed.items()
        }
        self.rows = _row_slices(self.readouts)

        masses = structure.low_basis.masses[:LOW_MODES]
        self.decay = slowest_decay(masses, structure.modal_damping(masses))
        if structure.has_given_damping:
            modes = structure.modes()
            periods = modes.periods / (2 * np.pi)
            self.decay = slowest_decay(periods**2, 2 * structure.damping_ratios(modes) * periods)
        # A mean over the last first-mode period leaves out the vibration that goes on.
        self.late = max(round(2 * np.pi * np.sqrt(masses[0]) / self.dt), 1)

    @classmethod
    def result_names(cls, structure: Structure) -> tuple[str, ...]:
        names = [*MEMBER_RESULTS, "retried_steps"]
        if structure.assembly.has_storeys:
            names = ["peak_drift", "residual_drift", *names]
        if structure.damper_names.members:
            names += DAMPER_RESULTS
        return tuple(names)

    def check(self, timeline: Timeline) -> None:
        if timeline.size * self.substeps > _STEP_LIMIT:
            raise InputError(f"a run would take over {_STEP_LIMIT:,} steps; shorten it, or set a longer step")

    def schedule(self, load: Load) -> "SteppedRun":
        return SteppedRun(self, load)


def _row_slices(readouts: Mapping[str, Readout]) -> dict[str, slice]:
    """Where each readout lies when their rows are stacked."""
    slices = {}
    first = 0
    for name, readout in readouts.items():
        slices[name] = slice(first, first + readout.rows.shape[0])
        first += readout.rows.shape[0]
    return slices


class SteppedRun:
    """One run's steps, and its signals. Step 0 is the last at rest.

    Every step is recorded, so that no mode folds into the band before the anti-alias filter.
    """

    def __init__(self, solver: StepSolver, load: Load) -> None:
        substeps = solver.substeps
        solver.check(load.timeline)
        history = load.corners()
        idle = min(int(history.any(axis=0).argmax()), load.timeline.before)  # samples before the load starts
        self.solver = solver
        self._history = np.pad(history[:, idle:], ((0, 0), (1, 1)))
        self.steps = (history.shape[1] - idle) * substeps + 1
        start = (load.timeline.before - idle + 1) * substeps
        self.recorded = range(start, start + load.timeline.during * substeps)
        self.late = self.recorded[-solver.late :]

        problem = solver.problem
        self._logger = _Logger(solver, problem.recorded, load.samples, problem.grid.stride * substeps, load.margin)
        self._detail = _Logger(solver, problem.detailed, load.timeline.during, substeps, 0)

    def loads(self, first: int, last: int) -> Array:
        """(input, step)"""
        sample, part = np.divmod(np.arange(first, min(last, self.steps)), self.solver.substeps)
        before = self._history[:, sample]
        after = self._history[:, sample + 1]
        return before + (after - before) * (part / self.solver.substeps)

    def record(self, first: int, outputs: Array) -> None:
        """Take the signals' outputs (step, row) from step `first` on."""
        loads = self.loads(first, first + len(outputs))
        for logger in (self._logger, self._detail):
            logger.add(first - self.recorded.start, outputs, loads)

    def solution(self, status: Status, results: Mapping[str, Any], extremes: "Extremes", lane: int) -> Solution:
        if extremes.collapsed[lane]:
            return Solution(_COLLAPSED)
        if not status.ok:
            return Solution(status)
        results = {**results, **extremes.drift_results(lane)}
        return Solution(SUCCESS, self._logger.signals(), self._detail.signals(), results, extremes.warnings(lane))


class _Logger:
    """Some readouts, filtered and kept at every `stride`-th step."""

    def __init__(
        self, solver: StepSolver, readouts: Mapping[str, Readout], samples: int, stride: int, margin: int
    ) -> None:
        self._lead = margin * stride  # steps
        self._readouts = readouts
        self._stride = stride
        self._outputs = solver.rows
        self._columns = _row_slices(readouts)
        width = sum(readout.rows.shape[0] for readout in readouts.values())
        self._samples = aligned_zeros(samples + 2 * margin, math.ceil(width / LANES) * LANES)

    def add(self, first: int, outputs: Array, loads: Array) -> None:
        """The first of these steps is `first` after time zero."""
        if not self._readouts:
            return
        signals = np.zeros((len(outputs), self._samples.shape[1]))
        for name, readout in self._readouts.items():
            signals[:, self._columns[name]] = outputs[:, self._outputs[name]] + (readout.through @ loads).T
        decimate(signals, first + self._lead, antialias_taps(self._stride), self._stride, self._samples)

    def signals(self) -> dict[str, Array]:
        return {name: self._samples[:, own].T.astype(np.float32, order="C") for name, own in self._columns.items()}


class Extremes:
    """The drifts and limits of a batch of runs, taken at every step and through no filter."""

    def __init__(self, solver: StepSolver, runs: Sequence[SteppedRun], rest: Array) -> None:
        """`rest` are the outputs (row, lane) under gravity, from which motion counts."""
        self._rows = solver.rows
        self._runs = runs
        self._rest = rest
        self._lowest = rest.copy()
        self._highest = rest.copy()
        self._drift = solver.rows.get(DRIFT_POINTS, slice(0))
        self._late_sum = np.zeros_like(rest[self._drift])
        self._square_sum = np.zeros_like(rest[self._drift])
        self.collapsed = np.zeros(rest.shape[1], bool)

    def add(self, first: int, outputs: Array) -> None:
        """Take outputs (step, row, lane) from step `first` on. Runs of one length are reduced together, for speed."""
        for recorded in {run.recorded for run in self._runs}:
            lanes = [lane for lane, run in enumerate(self._runs) if run.recorded == recorded]
            settling = outputs[_overlap(range(recorded.start), first), self._drift]
            if settling.size:
                self._check_collapse(settling.min(axis=0), settling.max(axis=0), lanes)
            during = outputs[_overlap(recorded, first)]
            if during.size:
                self._add_recorded(during, lanes)
        for lane, run in enumerate(self._runs):
            late = outputs[_overlap(run.late, first), self._drift, lane]
            if late.size:
                self._late_sum[:, lane] += late.sum(axis=0) - len(late) * self._rest[self._drift, lane]

    def _add_recorded(self, outputs: Array, lanes: list[int]) -> None:
        self._lowest[:, lanes] = np.fmin(self._lowest, outputs.min(axis=0))[:, lanes]
        self._highest[:, lanes] = np.fmax(self._highest, outputs.max(axis=0))[:, lanes]
        self._check_collapse(self._lowest[self._drift], self._highest[self._drift], lanes)

        drifts = outputs[:, self._drift]
        rest = self._rest[self._drift]
        # The sum of (drift - rest)^2, expanded so that no array of the block's size is made.
        squares = np.einsum("srl,srl->rl", drifts, drifts) - rest * (2 * drifts.sum(axis=0) - len(drifts) * rest)
        self._square_sum[:, lanes] += squares[:, lanes]

    def _check_collapse(self, lowest: Array, highest: Array, lanes: list[int]) -> None:
        rest = self._rest[self._drift]
        fallen = np.maximum(highest - rest, rest - lowest) >= COLLAPSE_DRIFT
        self.collapsed[lanes] |= fallen.any(axis=0)[lanes]

    def _range(self, name: str, lane: int) -> tuple[Array, Array]:
        rows = self._rows[name]
        rest = self._rest[rows, lane]
        return self._lowest[rows, lane] - rest, self._highest[rows, lane] - rest

    def drift_results(self, lane: int) -> dict[str, Array]:
        run = self._runs[lane]
        drifts = run.solver.problem.drifts
        if drifts is None:
            return {}
        lowest, highest = self._range(DRIFT_POINTS, lane)
        return {
            "peak_drift": drifts.worst(np.maximum(highest, -lowest)),
            "rms_drift": drifts.worst(np.sqrt(np.abs(self._square_sum[:, lane]) / len(run.recorded))),
            "residual_drift": drifts.worst(self._late_sum[:, lane] / len(run.late)),
        }

    def warnings(self, lane: int) -> list[str]:
        limits = self._runs[lane].solver.problem.limits
        return [limit.warning for limit in limits if limit.passed(*self._range(limit.warning, lane))]


def _overlap(steps: range, first: int) -> slice:
    """Where some steps lie in a block that starts at step `first`."""
    return slice(max(steps.start - first, 0), max(steps.stop - first, 0))
