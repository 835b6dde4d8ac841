"""Runs of structures that yield or have dampers, up to sixteen at a time."""

import time
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.dataset.status import SUCCESS, Status, StatusKind
from structsim.kernels.nonlinear.state import Batch, Clock, Scheme
from structsim.kernels.simd import LANES
from structsim.solvers.interface import Load, Problem, Solution
from structsim.solvers.nonlinear.batch import carry_weight, lane_results, new_batch, release, take_steps
from structsim.solvers.nonlinear.scheme import Model, side_by_side
from structsim.solvers.stopping import check_stop
from structsim.solvers.time_stepping import Extremes, SteppedRun, StepSolver

# A block is the steps between two returns to Python. Its outputs should stay in the processor's cache, and its time
# under a second, while Python's own cost for it stays small.
_BLOCK_VALUES = 1 << 19  # rows of the stacked vector, times steps
_LEAST_BLOCK = 32  # steps
_TRIAL = 20  # steps that are timed for a forecast
# A batch of several structures reads each lane's own matrices in every step.
_CACHED_BYTES = 1 << 23  # up to here they stay in the processor's cache, and cost little more than one
_SLOWER_FROM_MEMORY = 3  # times at least, past that. So no more structures than this are better off in a batch each
_MOST_BYTES = 1 << 29


class NonlinearSolver(StepSolver):
    batch = LANES

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.model = Model(problem.structure, problem.loading.pattern, self.readouts.values())
        self.static = self.model.scheme(0.0) if problem.structure.has_gravity else None
        self.dynamic = self.model.scheme(2 / self.dt)
        self._block = max(_BLOCK_VALUES // self.model.parts.end, _LEAST_BLOCK)
        self._signal_rows = sum(readout.rows.shape[0] for readout in self.signals.values())

    @cached_property
    def batch_key(self) -> Hashable:
        """Equal for structures of one geometry, whatever their moduli, strengths, masses, damping and dampers."""
        model = self.model
        if self._bytes_side_by_side > _MOST_BYTES:
            return self
        outputs = tuple((name, rows.start, rows.stop) for name, rows in self.rows.items())
        columns = model.structure.p_delta.members.tobytes()
        steps = self.dt, self.dynamic.rounds, self.static and self.static.rounds
        return steps, model.parts, model.tables.geometry, columns, outputs, self._signal_rows

    @property
    def _bytes_side_by_side(self) -> int:
        return LANES * (self.dynamic.factor.values.nbytes + self.dynamic.full_damping.values.nbytes)

    def solve(self, loads: Sequence[Load]) -> list[Solution]:
        return self._solve_batch([self.schedule(load) for load in loads])

    def solve_with(self, runs: Sequence[tuple[Any, Load]]) -> list[Solution]:
        """Either way of solving them gives the same bits."""
        solvers = {solver for solver, _ in runs}
        if self._bytes_side_by_side > _CACHED_BYTES and len(solvers) <= _SLOWER_FROM_MEMORY:
            return super().solve_with(runs)
        return self._solve_batch([solver.schedule(load) for solver, load in runs])

    def _solve_batch(self, runs: Sequence[SteppedRun]) -> list[Solution]:
        batch, dynamic, rest = self.start(runs)
        extremes = Extremes(self, runs, rest)
        stop = batch.clock.stop  # the kernels bring a lane's forward when it fails
        first = 1
        while first < stop.max():
            check_stop()
            steps = range(first, min(first + self._block, stop.max()))
            outputs = take_steps(self.model, batch, dynamic, first, self._inputs(runs, steps, stop))
            for lane, run in enumerate(runs):
                taken = max(stop[lane] - first, 0)
                if taken:
                    run.record(first, outputs[:taken, : self._signal_rows, lane] - rest[: self._signal_rows, lane])
                if batch.clock.failed[lane]:
                    outputs[taken:, :, lane] = rest[:, lane]  # what follows a failure is no motion of the structure
            extremes.add(first, outputs)
            stop[extremes.collapsed] = 0
            first = steps.stop
        return [_solution(batch, lane, run, extremes) for lane, run in enumerate(runs)]

    def start(self, runs: Sequence[SteppedRun]) -> tuple[Batch, Scheme, Array]:
        """A batch at rest with a lane for each run, its scheme, and its outputs. The spare lanes never run."""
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
        solvers: list[Any] = [runs[min(lane, len(runs) - 1)].solver for lane in range(LANES)]
        models = [solver.model for solver in solvers]
        batch = new_batch(models, clock)
        if self.static:
            carry_weight(self.model, batch, side_by_side([solver.static for solver in solvers]))
        dynamic = side_by_side([solver.dynamic for solver in solvers])
        return batch, dynamic, release(models, batch, dynamic.rate)

    def _inputs(self, runs: Sequence[SteppedRun], steps: range, stop: Array) -> Array:
        """(step, input, lane)"""
        inputs = np.zeros((len(steps), len(self.problem.loading.names), LANES))
        for lane, run in enumerate(runs):
            own = run.loads(steps.start, min(steps.stop, stop[lane])).T
            inputs[: len(own), :, lane] = own
        return inputs

    def seconds(self, load: Load) -> float:
        """From a few elastic steps."""
        run = self.schedule(load)
        batch, _, _ = self.start([run])
        no_load = np.zeros((_TRIAL, len(self.problem.loading.names), LANES))
        take_steps(self.model, batch, self.dynamic, 1, no_load[:1])  # this may compile
        began = time.perf_counter()
        take_steps(self.model, batch, self.dynamic, 2, no_load)
        return (time.perf_counter() - began) / _TRIAL * run.steps / LANES


def _solution(batch: Batch, lane: int, run: SteppedRun, extremes: Extremes) -> Solution:
    solver: Any = run.solver
    if not (batch.clock.failed[lane] or extremes.collapsed[lane]):
        return run.solution(SUCCESS, lane_results(solver.model, batch, lane), extremes, lane)
    step = batch.clock.stop[lane]
    when = f"at {(step - run.recorded.start) * solver.dt:.2f} s" if step > 0 else "under gravity"
    return run.solution(Status(StatusKind.DIVERGED, f"it did not converge {when}"), {}, extremes, lane)
