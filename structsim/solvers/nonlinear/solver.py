"""Runs of a structure that yields or has dampers, up to sixteen at a time."""

import time
from collections.abc import Sequence

import numpy as np

from structsim.arrays import Array
from structsim.dataset.status import SUCCESS, Status, StatusKind
from structsim.kernels.nonlinear.state import Batch, Clock
from structsim.kernels.simd import LANES
from structsim.solvers.interface import Load, Problem, Solution
from structsim.solvers.nonlinear.batch import lane_results, new_batch, settle, take_steps
from structsim.solvers.nonlinear.scheme import Model
from structsim.solvers.stopping import check_stop
from structsim.solvers.time_stepping import Extremes, SteppedRun, StepSolver

# A block is the steps between two returns to Python. Its outputs should stay in the processor's cache, and its time
# under a second, while Python's own cost for it stays small.
_BLOCK_VALUES = 1 << 19  # rows of the stacked vector, times steps
_LEAST_BLOCK = 32  # steps
_TRIAL = 20  # steps that are timed for a forecast


class NonlinearSolver(StepSolver):
    batch = LANES

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.model = Model(problem.structure, problem.loading.pattern, self.readouts.values())
        self.static = self.model.scheme(0.0) if problem.structure.has_gravity else None
        self.dynamic = self.model.scheme(2 / self.dt)
        self._block = max(_BLOCK_VALUES // self.model.parts.end, _LEAST_BLOCK)
        self._signal_rows = sum(readout.rows.shape[0] for readout in self.signals.values())

    def solve(self, loads: Sequence[Load]) -> list[Solution]:
        runs = [self.schedule(load) for load in loads]
        batch = self.start(runs)
        rest = settle(self.model, batch, self.static, self.dynamic)
        extremes = Extremes(self, runs, rest)
        stop = batch.clock.stop  # the kernels bring a lane's forward when it fails
        first = 1
        while first < stop.max():
            check_stop()
            steps = range(first, min(first + self._block, stop.max()))
            outputs = take_steps(self.model, batch, self.dynamic, first, self._inputs(runs, steps, stop))
            for lane, run in enumerate(runs):
                taken = max(stop[lane] - first, 0)
                if taken:
                    run.record(first, outputs[:taken, : self._signal_rows, lane] - rest[: self._signal_rows, lane])
                if batch.clock.failed[lane]:
                    outputs[taken:, :, lane] = rest[:, lane]  # what follows a failure is no motion of the structure
            extremes.add(first, outputs)
            stop[extremes.collapsed] = 0
            first = steps.stop
        return [self._solution(batch, lane, run, extremes) for lane, run in enumerate(runs)]

    def start(self, runs: Sequence[SteppedRun]) -> Batch:
        """A batch with a lane for each run. The spare lanes never run."""
        clock = Clock(
            np.zeros(LANES, np.int64),
            np.zeros(LANES, np.int64),
            np.ones(LANES, np.int64),
            np.full(LANES, np.iinfo(np.int32).min, np.int64),
            np.zeros(LANES, bool),
        )
        for lane, run in enumerate(runs):
            clock.begin[lane] = run.recorded.start
            clock.late[lane] = run.late.start
            clock.end[lane] = run.recorded.stop
            clock.stop[lane] = run.steps
        return new_batch(self.model, clock)

    def _inputs(self, runs: Sequence[SteppedRun], steps: range, stop: Array) -> Array:
        """(step, input, lane)"""
        inputs = np.zeros((len(steps), len(self.problem.loading.names), LANES))
        for lane, run in enumerate(runs):
            own = run.loads(steps.start, min(steps.stop, stop[lane])).T
            inputs[: len(own), :, lane] = own
        return inputs

    def _solution(self, batch: Batch, lane: int, run: SteppedRun, extremes: Extremes) -> Solution:
        if not (batch.clock.failed[lane] or extremes.collapsed[lane]):
            return run.solution(SUCCESS, lane_results(self.model, batch, lane), extremes, lane)
        step = batch.clock.stop[lane]
        when = f"at {(step - run.recorded.start) * self.dt:.2f} s" if step > 0 else "under gravity"
        return run.solution(Status(StatusKind.DIVERGED, f"it did not converge {when}"), {}, extremes, lane)

    def seconds(self, load: Load) -> float:
        """From a few elastic steps."""
        run = self.schedule(load)
        batch = self.start([run])
        no_load = np.zeros((_TRIAL, len(self.problem.loading.names), LANES))
        settle(self.model, batch, self.static, self.dynamic)
        take_steps(self.model, batch, self.dynamic, 1, no_load[:1])  # this may compile
        began = time.perf_counter()
        take_steps(self.model, batch, self.dynamic, 2, no_load)
        return (time.perf_counter() - began) / _TRIAL * run.steps / LANES
