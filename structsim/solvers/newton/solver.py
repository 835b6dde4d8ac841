"""Runs of a structure with any laws. Its fibres and springs fill the processor's vectors, so each run goes alone."""

import time
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from structsim.dataset.status import SUCCESS, Status, StatusKind
from structsim.model.structure import Structure
from structsim.solvers.interface import Load, Problem, Solution
from structsim.solvers.newton.analysis import Analysis
from structsim.solvers.results import LAW_RESULTS
from structsim.solvers.stopping import check_stop
from structsim.solvers.time_stepping import Extremes, SteppedRun, StepSolver

# A block is the steps between two returns to Python, which looks for a collapse or an interruption. It should take
# well under a second, and far longer than Python's own work for it.
_BLOCK_VALUES = 1 << 25  # values of the state, times steps
_LEAST_BLOCK = 16  # steps
_MOST_BLOCK = 2048
_TRIAL = 50  # steps that are timed for a forecast
_FELL = Status(StatusKind.DIVERGED, "it did not converge under gravity")


class NewtonSolver(StepSolver):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._loaded = Analysis(problem.structure)
        self._stands = self._loaded.carry_weight()
        self._readout = self._loaded.readout(self.readouts.values())
        self._rest = self._loaded.read(self._readout)
        self._signal_rows = sum(readout.rows.shape[0] for readout in self.signals.values())
        model = self._loaded.model
        values = model.snapshot_size + len(model.layout.states) + len(model.equations.triangle.rows)
        self._block = min(max(_BLOCK_VALUES // values, _LEAST_BLOCK), _MOST_BLOCK)

    @classmethod
    def result_names(cls, structure: Structure) -> tuple[str, ...]:
        return (*super().result_names(structure), *LAW_RESULTS)

    def solve(self, loads: Sequence[Load]) -> list[Solution]:
        return [self.run(self.start(), load) for load in loads]

    def start(self) -> Analysis:
        """The structure at rest under its weight."""
        return self._loaded.copy()

    def run(self, analysis: Analysis, load: Load) -> Solution:
        """Carry an analysis on through a load. It may come from another solver of the same structure.

        Signals count from the place where this load finds the structure, and drifts from that under gravity alone.
        The drifts' results are those of this load. The members' peaks and energies cover all that came before, too.
        """
        if not self._stands:
            return Solution(_FELL)
        run = self.schedule(load)
        extremes = Extremes(self, [run], self._rest[:, None])
        origin = analysis.read_at_rest(self._readout)[: self._signal_rows]
        analysis.forget_residuals()
        marked = [run.recorded.start + mark * self.problem.grid.stride * self.substeps for mark in load.marks]
        states = []
        for steps in self._blocks(run, marked):
            check_stop()
            states += [analysis.copy() for mark in marked if mark == steps.start]
            outputs = analysis.apply(
                self.problem.loading.pattern,
                run.loads(steps.start, steps.stop).T,
                self.dt,
                self._readout,
                counted=steps.start < run.recorded.stop,
                late_share=1 / len(run.late) if steps.start in run.late else 0.0,
            )
            if len(outputs):
                run.record(steps.start, outputs[:, : self._signal_rows] - origin)
                extremes.add(steps.start, outputs[:, :, None])
            if len(outputs) < len(steps) or extremes.collapsed[0]:
                when = (steps.start + len(outputs) - run.recorded.start) * self.dt
                status = Status(StatusKind.DIVERGED, f"it did not converge at {when:.2f} s")
                return run.solution(status, {}, extremes, 0)._replace(states=states)
        return run.solution(SUCCESS, analysis.results(), extremes, 0)._replace(states=states)

    def _blocks(self, run: SteppedRun, marked: Sequence[int]) -> Iterator[range]:
        """None reaches across either end of the steps that give the residual values, or across a marked step."""
        marks = {*range(1, run.steps, self._block), run.late.start, run.late.stop, run.steps, *marked}
        for first, last in pairwise(sorted(mark for mark in marks if 1 <= mark <= run.steps)):
            yield range(first, last)

    def seconds(self, load: Load) -> float:
        """From a few steps without load."""
        analysis = self.start()
        pattern = self.problem.loading.pattern
        no_load = np.zeros((_TRIAL, pattern.shape[1]))
        analysis.apply(pattern, no_load[:1], self.dt)  # this may compile
        began = time.perf_counter()
        analysis.apply(pattern, no_load[:1], self.dt)
        overhead = time.perf_counter() - began
        analysis.apply(pattern, no_load, self.dt)
        return max(time.perf_counter() - began - 2 * overhead, 0.0) / _TRIAL * self.schedule(load).steps
