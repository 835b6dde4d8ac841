"""Runs of a structure that yields or has dampers, up to sixteen at a time."""

import time
from collections.abc import Mapping, Sequence

import numpy as np

from structsim.dataset.format import OK
from structsim.excitation.base import Loading
from structsim.kernels.nonlinear.state import Batch, Clock
from structsim.kernels.simd import LANES
from structsim.model.structure import Structure
from structsim.solvers.interface import Grid, Load, Outcome, Readout
from structsim.solvers.nonlinear.batch import lane_results, new_batch, settle, take_steps
from structsim.solvers.nonlinear.scheme import Model
from structsim.solvers.time_stepping import Run, StepSolver

_BLOCK = 1 << 19  # rows of the stacked vector, times the steps between two returns to Python
_TRIAL = 20  # steps


class NonlinearSolver(StepSolver):
    batch = LANES

    def __init__(
        self, structure: Structure, loading: Loading, readouts: Mapping[str, Readout], drift: Readout | None, grid: Grid
    ) -> None:
        super().__init__(structure, loading, readouts, drift, grid)
        assert structure.frame
        self.model = Model(structure, loading.pattern, self.readouts.values())
        self.static = self.model.scheme(0.0) if structure.frame.gravity else None
        self.dynamic = self.model.scheme(2 / self.dt)
        self._block = max(_BLOCK // self.model.parts.end, 128)

    def solve(self, loads: Sequence[Load]) -> list[Outcome]:
        runs = [self.schedule(load) for load in loads]
        batch = self.start(runs)
        rest, stop = settle(self.model, batch, self.static, self.dynamic), batch.clock.stop
        for run in runs:
            run.record(np.zeros((1, self.model.outputs)))
        for first in range(1, max(run.steps for run in runs), self._block):
            if (count := min(self._block, stop.max() - first)) <= 0:
                break
            inputs = np.zeros((count, len(self.loading.names), LANES))
            for lane, run in enumerate(runs):
                own = run.loads(first, min(first + count, stop[lane])).T
                inputs[: len(own), :, lane] = own
            outputs = take_steps(self.model, batch, self.dynamic, first, inputs)
            for lane, run in enumerate(runs):
                if stop[lane] > first:
                    run.record(outputs[: stop[lane] - first, :, lane] - rest[:, lane])
                    stop[lane] *= not run.collapsed
        return [self._outcome(batch, lane, run) for lane, run in enumerate(runs)]

    def start(self, runs: Sequence[Run]) -> Batch:
        times = np.tile([0, 0, 1, np.iinfo(np.int32).min], (LANES, 1))  # a spare lane never runs
        times[: len(runs)] = [(run.recorded.start, run.late.start, run.recorded.stop, run.steps) for run in runs]
        begin, late, end, stop = np.ascontiguousarray(times.T)
        return new_batch(self.model, Clock(begin, late, end, stop, np.zeros(LANES, bool)))

    def _outcome(self, batch: Batch, lane: int, run: Run) -> Outcome:
        if batch.clock.failed[lane] or run.collapsed:
            step = batch.clock.stop[lane]
            when = (
                f"at {(step - run.recorded.start) * self.dt:.2f} s"
                if step > 0
                else "under gravity; check that the yield stress is in Pa"
            )
            return run.outcome(f"it did not converge {when}", {})
        return run.outcome(OK, lane_results(self.model, batch, lane))

    def seconds(self, load: Load) -> float:
        """From a few elastic steps."""
        run = self.schedule(load)
        batch, rest = self.start([run]), np.zeros((_TRIAL, len(self.loading.names), LANES))
        settle(self.model, batch, self.static, self.dynamic)
        take_steps(self.model, batch, self.dynamic, 1, rest[:1])
        began = time.perf_counter()
        take_steps(self.model, batch, self.dynamic, 2, rest)
        return (time.perf_counter() - began) / _TRIAL * run.steps / LANES
