"""The solvers of linear structures."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.dataset.status import SUCCESS
from structsim.excitation.base import RECORDED_BAND
from structsim.model.modes import Basis
from structsim.model.structure import EVERY_MODE, Structure
from structsim.solvers.direct import Direct
from structsim.solvers.interface import Load, Problem, Readout, Solution, Solver
from structsim.solvers.massless import PartitionedEquations
from structsim.solvers.reduction import reduced_basis
from structsim.solvers.superposition import Superposition
from structsim.solvers.transfer_function import TransferFunction, slowest_decay, transfer_function
from structsim.solvers.watch import Watch, limit_readouts, limits_passed, limits_to_watch

_EXACT_SUBSTEPS = 1 << 16  # they fold into one step at no cost, and leave no error below the load's Nyquist frequency
_DECAY_MODES = 30  # whose damping stands for that of a structure that is not solved by modes


def linear_solver(structure: Structure) -> type[Solver]:
    return SparseSolver if structure.size > EVERY_MODE and structure.proportional is None else ModalSolver


def solved_system(problem: Problem) -> TransferFunction:
    return transfer_function(problem.structure, _basis(problem), problem.loading.pattern)


def _basis(problem: Problem) -> Basis:
    """Every mode or, in a large structure, the shapes that the readouts need."""
    structure = problem.structure
    readouts = [*problem.recorded.values(), *problem.detailed.values()]
    if structure.size <= EVERY_MODE:
        return structure.basis
    if not readouts:
        return structure.low_basis
    rows = sparse.csr_array(sparse.vstack([readout.rows for readout in readouts]))
    through = np.vstack([readout.through for readout in readouts])
    nyquist = np.pi * problem.grid.top / RECORDED_BAND  # rad/s
    return reduced_basis(structure, problem.loading.pattern, rows, through, nyquist)


class ModalSolver(Solver):
    """By superposition, in time."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self._system = solved_system(problem)
        self.decay = slowest_decay(self._system.masses, self._system.damping)
        self._recorded = self._superposition(problem.recorded, detailed=False)
        self._detailed = self._superposition(problem.detailed, detailed=True) if problem.detailed else None
        self._watch = Watch(problem, self._system)
        self._amplification = self._system.amplification()

    def solve(self, loads: Sequence[Load]) -> list[Solution]:
        return [self._solution(load) for load in loads]

    def _solution(self, load: Load) -> Solution:
        recorded = self._respond(self._recorded, load, detailed=False)
        detailed = self._respond(self._detailed, load, detailed=True) if self._detailed else {}
        warnings = []
        peaks = np.maximum(load.history.max(axis=1), -load.history.min(axis=1))
        if self._watch.may_be_passed(self._amplification @ peaks):
            followed = self._respond(self._followed, load, detailed=self.problem.grid.detailed)
            warnings = limits_passed(self._watch.exposed, followed)
        return Solution(SUCCESS, recorded, detailed, warnings=warnings)

    @cached_property
    def _followed(self) -> Superposition:
        readouts = limit_readouts(self._watch.exposed, self.problem)
        return self._superposition(readouts, detailed=self.problem.grid.detailed)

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
        return superposition.respond(load.filtered, load.wanted.start, len(load.wanted))


class SparseSolver(Solver):
    """For a large structure whose own C is not a M + b K: every step of every DOF."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        mass, damping, stiffness = problem.structure.matrices()
        equations = PartitionedEquations(mass, damping, stiffness, sparse.csr_array(problem.loading.pattern))
        recording = problem.grid.unrefined()
        self._recorded = Direct(equations, recording.dt, substeps=recording.substeps)
        self._detailed = Direct(equations, problem.grid.dt, substeps=problem.grid.substeps)
        self._limits = limits_to_watch(problem)
        shapes = problem.structure.modes(_DECAY_MODES).shapes
        uncoupled_decay = np.einsum("dk,dk->k", shapes, damping @ shapes).min() / 2
        self.decay = float(uncoupled_decay / 2)  # coupling can slow it

    def solve(self, loads: Sequence[Load]) -> list[Solution]:
        return [self._solution(load) for load in loads]

    def _solution(self, load: Load) -> Solution:
        problem = self.problem
        samples = slice(load.wanted.start, load.wanted.stop, load.wanted.step)
        watched = limit_readouts(self._limits, problem)
        if problem.detailed:
            recorded = _stepped(self._recorded, problem.recorded, load.filtered, samples)
            detailed = _stepped(self._detailed, {**problem.detailed, **watched}, load.corners(), load.timeline.recorded)
        else:
            recorded = _stepped(self._recorded, {**problem.recorded, **watched}, load.filtered, samples)
            detailed = {}
        return Solution(SUCCESS, recorded, detailed, warnings=limits_passed(self._limits, recorded | detailed))


def _stepped(direct: Direct, readouts: Mapping[str, Readout], loads: Array, samples: slice) -> dict[str, Array]:
    if not readouts:
        return {}
    motion = direct.respond(loads, sparse.vstack([readout.rows for readout in readouts.values()]))
    signals = {}
    first = 0
    for name, (quantity, rows, through) in readouts.items():
        assert quantity != "force"
        own = motion[quantity][first : first + rows.shape[0], samples]
        signals[name] = (own + through @ loads[:, samples]).astype(np.float32, order="C")
        first += len(own)
    return signals
