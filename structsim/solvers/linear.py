"""The solvers of linear structures."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.dataset.status import SUCCESS
from structsim.model.modes import Basis
from structsim.model.structure import Structure
from structsim.solvers.direct import Direct
from structsim.solvers.grid import RECORDED_BAND
from structsim.solvers.interface import DRIFT_POINTS, Load, Problem, Readout, Solution, Solver
from structsim.solvers.limits import Limit, drift_limit
from structsim.solvers.massless import Equations
from structsim.solvers.reduction import reduced_basis
from structsim.solvers.superposition import Superposition
from structsim.solvers.transfer_function import slowest_decay, transfer_function

_COMPLETE = 1000  # DOFs up to which no mode is left out
_EXACT_SUBSTEPS = 1 << 16  # they fold into one step at no cost, and leave no error below the load's Nyquist frequency
_WATCHED = 64  # rows of a limit that are followed: the most exposed. All of a large frame's would cost more than a run
_DECAY_MODES = 30  # whose damping stands for that of a structure that is not solved by modes


def linear_solver(structure: Structure) -> type[Solver]:
    return SparseSolver if structure.size > _COMPLETE and structure.proportional is None else ModalSolver


def _limits(problem: Problem) -> list[Limit]:
    """Those that the solver must watch. Where drifts are read anyway, their peaks tell."""
    if problem.drifts is None or DRIFT_POINTS in {**problem.recorded, **problem.detailed}:
        return list(problem.limits)
    return [drift_limit(problem.drifts), *problem.limits]


def _limit_readouts(limits: Sequence[Limit], problem: Problem) -> dict[str, Readout]:
    return {limit.warning: Readout.of_displacement(limit.rows, problem.loading) for limit in limits}


def _warnings(limits: Sequence[Limit], signals: Mapping[str, Array]) -> list[str]:
    return [
        limit.warning
        for limit in limits
        if limit.passed(signals[limit.warning].min(axis=1), signals[limit.warning].max(axis=1))
    ]


class _Exposure(NamedTuple):
    limit: Limit
    shares: Array  # (row, input): the most that an input of size 1 can use of the room that a row has


class ModalSolver(Solver):
    """By superposition of every mode or, in a large structure, of the shapes that the readouts need."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._system = transfer_function(problem.structure, _basis(problem), problem.loading.pattern)
        self.decay = slowest_decay(self._system.masses, self._system.damping)
        self._recorded = self._superposition(problem.recorded, detailed=False)
        self._detailed = self._superposition(problem.detailed, detailed=True) if problem.detailed else None
        limits = _limits(problem)
        amplification = self._system.amplification() if limits else np.zeros(0)
        self._exposures = [self._exposure(limit, amplification) for limit in limits]

    def solve(self, loads: Sequence[Load]) -> list[Solution]:
        return [self._solution(load) for load in loads]

    def _solution(self, load: Load) -> Solution:
        recorded = self._respond(self._recorded, load, detailed=False)
        detailed = self._respond(self._detailed, load, detailed=True) if self._detailed else {}
        warnings = []
        if self._may_pass_a_limit(load):
            limits, superposition = self._watched
            warnings = _warnings(limits, self._respond(superposition, load, detailed=self.problem.grid.detailed))
        return Solution(SUCCESS, recorded, detailed, warnings=warnings)

    def _superposition(self, readouts: Mapping[str, Readout], *, detailed: bool) -> Superposition:
        grid = self.problem.grid
        if detailed:
            return Superposition(self._system, readouts, grid.dt, 1, grid.substeps or _EXACT_SUBSTEPS)
        grid = grid.unrefined()
        return Superposition(self._system, readouts, grid.dt, grid.stride, grid.substeps)

    @staticmethod
    def _respond(superposition: Superposition, load: Load, *, detailed: bool) -> dict[str, Array]:
        if detailed:
            return superposition.respond(load.corners(), load.timeline.before, load.timeline.during)
        return superposition.respond(load.filtered, load.zero, load.samples)

    def _exposure(self, limit: Limit, amplification: Array) -> _Exposure:
        bound = np.abs(limit.rows @ self._system.shapes) @ amplification
        room = np.minimum(limit.high, -limit.low)[:, None]
        return _Exposure(limit, np.divide(bound, room, out=np.full_like(bound, np.finfo("f4").max), where=room > 0))

    def _may_pass_a_limit(self, load: Load) -> bool:
        """A bound that spares most runs the cost of following the limits."""
        if not self._exposures:
            return False
        peaks = np.maximum(load.history.max(axis=1), -load.history.min(axis=1))
        return any((exposure.shares @ peaks).max() > 1 for exposure in self._exposures)

    @cached_property
    def _watched(self) -> tuple[list[Limit], Superposition]:
        limits = [limit.part(np.argsort(-shares.sum(axis=1))[:_WATCHED]) for limit, shares in self._exposures]
        readouts = _limit_readouts(limits, self.problem)
        return limits, self._superposition(readouts, detailed=self.problem.grid.detailed)


def _basis(problem: Problem) -> Basis:
    structure = problem.structure
    readouts = [*problem.recorded.values(), *problem.detailed.values()]
    if structure.size <= _COMPLETE:
        return structure.basis
    if not readouts:
        return structure.low_basis
    rows = sparse.csr_array(sparse.vstack([readout.rows for readout in readouts]))
    through = np.vstack([readout.through for readout in readouts])
    nyquist = np.pi * problem.grid.top / RECORDED_BAND  # rad/s
    return reduced_basis(structure, problem.loading.pattern, rows, through, nyquist)


class SparseSolver(Solver):
    """For a large structure whose own C is not a M + b K: every step of every DOF."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        mass, damping, stiffness = problem.structure.matrices()
        equations = Equations(mass, damping, stiffness, sparse.csr_array(problem.loading.pattern))
        recording = problem.grid.unrefined()
        self._stride = recording.stride
        self._recorded = Direct(equations, recording.dt, substeps=recording.substeps)
        self._detailed = Direct(equations, problem.grid.dt, substeps=problem.grid.substeps)
        self._limits = _limits(problem)
        shapes = problem.structure.modes(_DECAY_MODES).shapes
        uncoupled_decay = np.einsum("dk,dk->k", shapes, damping @ shapes).min() / 2
        self.decay = float(uncoupled_decay / 2)  # coupling can slow it

    def solve(self, loads: Sequence[Load]) -> list[Solution]:
        return [self._solution(load) for load in loads]

    def _solution(self, load: Load) -> Solution:
        problem = self.problem
        samples = slice(load.zero, load.zero + load.samples * self._stride, self._stride)
        watched = _limit_readouts(self._limits, problem)
        if problem.detailed:
            recorded = _stepped(self._recorded, problem.recorded, load.filtered, samples)
            detailed = _stepped(self._detailed, {**problem.detailed, **watched}, load.corners(), load.timeline.recorded)
        else:
            recorded = _stepped(self._recorded, {**problem.recorded, **watched}, load.filtered, samples)
            detailed = {}
        return Solution(SUCCESS, recorded, detailed, warnings=_warnings(self._limits, recorded | detailed))


def _stepped(direct: Direct, readouts: Mapping[str, Readout], loads: Array, samples: slice) -> dict[str, Array]:
    if not readouts:
        return {}
    motion = direct.respond(loads, sparse.vstack([readout.rows for readout in readouts.values()]))
    signals = {}
    first = 0
    for name, (quantity, rows, through) in readouts.items():
        own = motion[quantity][first : first + rows.shape[0], samples]
        signals[name] = (own + through @ loads[:, samples]).astype(np.float32, order="C")
        first += len(own)
    return signals
