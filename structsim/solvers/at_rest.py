"""A structure at rest between two stages, as small vibrations feel it."""

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse, read_only
from structsim.errors import InputError
from structsim.model.assembly import MemberSum
from structsim.model.forces import block_diagonal
from structsim.model.members import BASIC
from structsim.model.structure import Structure
from structsim.solvers.interface import Readout

if TYPE_CHECKING:
    from structsim.solvers.newton.analysis import Analysis

# The check of linearity, as shares of the deflection that the linear structure would have:
_SECANT_ERROR = (
    0.02  # over a cycle. The frequency is then right within 1% at the run's largest peak, and closer elsewhere
)
_FIRST_ERROR = 0.25  # in the first push, which may meet fibres that were never unloaded, or yield in one direction only
_CYCLE = np.array([1.0, -1.0, 1.0])[:, None]
_TELLING_MODES = 3  # whose forces a member's stiffness is judged under: a building's two sways and its twist
_TRACE = 1e-9  # of a member's first stiffness, which it keeps so that its flexibility is finite


def forgets(structure: Structure) -> bool:
    """Whether small vibrations feel the same stiffness whatever came before, as they do in bilinear steel."""
    if structure.script:
        return False
    return not (structure.nonlinear and structure.frame) or structure.frame.is_plain


def can_linearise(structure: Structure) -> bool:
    """A dashpot's force depends on the velocity, so no stiffness stands for it and no static check can try it."""
    frame = structure.frame
    if frame is None:
        return True
    return not frame.dampers and not any(law.rate_dependent for member in frame.members for law in member.laws)


class AtRest:
    """A structure that no stage has changed."""

    def __init__(self, structure: Structure) -> None:
        self._original = structure
        self.structure = structure.elastic() if structure.nonlinear else structure  # the linear one that stands for it

    @property
    def is_always_linear(self) -> bool:
        return not self._original.nonlinear

    @cached_property
    def analysis(self) -> "Analysis":
        """The state with all its laws."""
        from structsim.solvers.newton.analysis import Analysis

        analysis = Analysis(self._original)
        analysis.carry_weight()
        return analysis

    @property
    def basic_forces(self) -> Sparse:
        """(6 member + force, dof): the members' forces in small vibrations."""
        stiffness = self.analysis.vibration_stiffness()
        return sparse.csr_array(block_diagonal(stiffness.members) @ stiffness.rows)

    def is_linear_to(self, deflection: Array) -> bool:
        """Whether the true structure follows the linear one through a static cycle to this deflection, either way."""
        forces = self.structure.stiffness_matrix() @ deflection
        if not forces.any():
            return True
        trial = self.analysis.copy()
        along = sparse.csr_array(forces[None] / (forces @ deflection))  # it reads 1 at the linear deflection
        readout = trial.readout([Readout("displacement", along, np.zeros(0))])
        start = trial.read(readout)
        reached = (trial.apply(forces[:, None], _CYCLE, readout=readout) - start)[:, 0]
        if len(reached) < len(_CYCLE):
            return False
        secants = np.abs(np.diff(reached)) / 2
        return bool(abs(reached[0] - 1) <= _FIRST_ERROR and np.abs(secants - 1).max() <= _SECANT_ERROR)


class Baseline:
    """A structure under its weight alone, against which the losses of its members are measured."""

    def __init__(self, analysis: "Analysis") -> None:
        self.original = analysis.model.structure
        self.analysis = analysis
        stiffness = analysis.vibration_stiffness()
        modes = self.original.modes()
        sways = (modes.shapes * modes.periods**2)[:, :_TELLING_MODES]  # each as its own inertia would deflect it
        deformations = (stiffness.rows @ sways).reshape(len(stiffness.members), BASIC, -1)
        self._members = stiffness.members
        self._forces = stiffness.members @ deformations
        self._energy = self._energy_in(stiffness.members)

    def _energy_in(self, members: Array) -> Array:
        flexibility = np.linalg.pinv(members + _TRACE * self._members, hermitian=True)
        return np.einsum("mik,mij,mjk->m", self._forces, flexibility, self._forces)

    def shares_left(self, members: Array) -> Array:
        """Of each member's stiffness: how little it deformed under the same forces then, against now."""
        energy = self._energy_in(members)
        return np.divide(self._energy, energy, out=np.ones(len(energy)), where=energy > self._energy)


class AfterShaking(AtRest):
    """A structure whose laws remember what they have been through."""

    def __init__(self, baseline: Baseline, analysis: "Analysis") -> None:
        """It brings the analysis to rest. InputError says that the structure cannot stand still."""
        if not analysis.come_to_rest():
            raise InputError("it finds no equilibrium")
        self._original = original = baseline.original
        self.analysis = analysis
        self._baseline = baseline
        stiffness = analysis.vibration_stiffness()
        entries = sparse.coo_array(stiffness.whole)
        count = len(original.members)
        whole = MemberSum(original.size, count, np.full(entries.nnz, count), entries.row, entries.col, entries.data)
        self.structure = dataclasses.replace(
            original,
            assembly=dataclasses.replace(original.assembly, stiffness=whole, damping=stiffness.damping),
            frame=None,
            damping=0.0,
            damping_factors=None,
            scale=1.0,
            intact=read_only(original.intact * baseline.shares_left(stiffness.members)),
        )
        self.structure.modes()  # only a stable structure has any

    def left_of(self, readout: Readout) -> Array:
        """A displacement or a force, counted from that under gravity alone."""
        before = self._baseline.analysis
        if readout.quantity == "displacement":
            return readout.rows @ (self.analysis.displacements - before.displacements)
        rows = before.readout([readout])
        return self.analysis.read(rows) - before.read(rows)
