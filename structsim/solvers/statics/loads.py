"""A structure under static forces: its displacements, its reactions and its members' forces."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import model_validator
from scipy import sparse

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model import gravity, members, spans
from structsim.model.assembly import Assembly, assemble
from structsim.model.forces import basic_rows, end_force_blocks
from structsim.model.frame import COMPONENTS, Frame
from structsim.model.members import BASIC, STRETCH
from structsim.model.places import Places, locate
from structsim.model.structure import Structure
from structsim.settings import Number, OneOrMore, checked
from structsim.solvers.interface import Readout

if TYPE_CHECKING:
    import pandas as pd

END_FORCES = "axial", "shear-weak", "shear-strong", "torsion", "moment-strong", "moment-weak"
_LOAD_STEPS = 20  # of a structure that can yield, whose state depends a little on the path
_MOST_DUCTILITY = 1e3  # times the elastic deflection. Hardening of 1% stays under 100


class Force(Places):
    """A static force or moment at each of some places, which it names with the keys of `Places`.

    Attributes:
        size: In N, or N m about a direction such as "ry". It is one value for all the places, or one for each.
    """

    size: OneOrMore[Number]

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.ground:
            raise InputError("a force acts on floors or nodes, and not on the ground")
        places = len(self.sites) * len(self.directions)
        if len(self.size) not in (1, places):
            raise InputError(f"size has {len(self.size)} values; give one, or one for each of the {places} places")
        return self

    def on_dofs(self, assembly: Assembly) -> Array:
        """The force on each row of a structure's matrices."""
        rows = locate(assembly, [self]).rows
        return rows.T @ np.broadcast_to(self.size, rows.shape[0])


@dataclass(frozen=True, eq=False)
class StaticResponse:
    """What `static` gives. All of it includes gravity, where the structure has that.

    A structure of matrices gives displacements only.

    Attributes:
        nodes: Their names.
        members: Their names.
        displacements: (node, 6): m along x, y and z, and rad about them.
        reactions: (node, 6): the N and N m that the supports put on the structure.
        member_forces: (member, end, 6): the axial force, the weak and the strong shear, the torsion, and the strong and
            the weak moment, on its own axes. They are in N and N m, and tension is positive.
    """

    nodes: tuple[str, ...]
    members: tuple[str, ...]
    displacements: Array
    reactions: Array | None
    member_forces: Array | None

    def displacement_table(self) -> "pd.DataFrame":
        """A row for each node."""
        return _table(self.displacements, self.nodes, COMPONENTS)

    def reaction_table(self) -> "pd.DataFrame":
        """A row for each node that has any."""
        table = _table(_of_frame(self.reactions), self.nodes, COMPONENTS)
        return table[table.any(axis=1)]

    def member_table(self) -> "pd.DataFrame":
        """A row for each member and end."""
        import pandas as pd

        ends = pd.MultiIndex.from_product([self.members, ["start", "end"]], names=["member", "end"])
        return _table(_of_frame(self.member_forces).reshape(len(ends), -1), ends, END_FORCES)


def _table(values: Array, rows: Any, columns: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(values, rows, list(columns))


def _of_frame(values: Array | None) -> Array:
    if values is None:
        raise InputError("a structure given as matrices has no supports or members to give forces for")
    return values


@checked
def static(structure: Structure, forces: OneOrMore[Force] | None = None) -> StaticResponse:
    """Load a structure with its weight, if it has gravity, and then with some forces, which rise together.

    Members yield and crack as their laws say. Dampers carry nothing.

    Args:
        structure: With any damage that it should have.
        forces: One `Force`, or a list. A structure with gravity needs none.

    Returns:
        The `displacements` in m and rad, and the `reactions` and `member_forces` in N and N m. `displacement_table()`,
            `reaction_table()` and `member_table()` give them to pandas.

    Example:
        ```python
        import structsim as ss

        building = ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6])
        result = ss.static(building, ss.Force(floors=2, size=1e5))
        print(result.displacement_table()["x"])
        ```
    """
    assembly = structure.assembly
    frame = structure.frame
    if structure.script:
        raise InputError("static loads need our own solvers, and only OpenSees can run this model")
    if not (forces or structure.has_gravity):
        raise InputError("the structure has no gravity, so give some forces, such as ss.Force(floors=1, size=1e4)")
    on_dofs = _total(forces or (), assembly)
    solve = _nonlinear if structure.yields else _linear
    displacements, basic = solve(structure, on_dofs)
    motion = (assembly.motion @ displacements).reshape(-1, 6)
    if frame is None:
        return StaticResponse(assembly.nodes, structure.members, motion, None, None)
    on_ends = _forces_on_ends(frame, basic)
    reactions = _reactions(structure, forces or (), on_ends + _leaning_forces(structure, basic, motion))
    as_sections = on_ends * np.array([-1, 1])[:, None]
    return StaticResponse(assembly.nodes, structure.members, motion, reactions, as_sections)


def _total(forces: Sequence[Force], assembly: Assembly) -> Array:
    return sum((force.on_dofs(assembly) for force in forces), np.zeros(len(assembly.dofs)))


def _linear(structure: Structure, forces: Array) -> tuple[Array, Array]:
    """The DOFs' displacements, and the members' basic forces."""
    frame = structure.frame
    if frame is None:
        return structure.factor.solve(forces), np.zeros((0, BASIC))
    if frame.gravity:
        forces = forces + structure.weight
    displacements = structure.factor.solve(forces)
    shape = members.geometry(frame)
    deformations = (basic_rows(frame, structure.assembly) @ displacements).reshape(-1, BASIC)
    elastic = np.einsum("m,mij,mj->mi", structure.moduli, members.basic_stiffness(frame, shape), deformations)
    return displacements, elastic + spans.fixed_end_forces(frame, shape)


def _nonlinear(structure: Structure, forces: Array) -> tuple[Array, Array]:
    from structsim.solvers.newton.analysis import Analysis

    analysis = Analysis(structure)
    if not analysis.carry_weight():
        raise InputError("the structure cannot carry its own weight")
    for step in range(_LOAD_STEPS):
        converged = len(analysis.apply(forces[:, None], np.full((1, 1), (step + 1) / _LOAD_STEPS)))
        if not converged or _is_mechanism(structure, forces, analysis.displacements):
            raise InputError(
                f"the structure carries {step / _LOAD_STEPS:.0%} of these forces, and gives way under more; "
                "a pushover follows it past its strength"
            )
    every_force = Readout("force", sparse.eye_array(BASIC * len(structure.members), format="csr"), np.zeros(0))
    return analysis.displacements, analysis.read(analysis.readout([every_force])).reshape(-1, BASIC)


def _is_mechanism(structure: Structure, forces: Array, displacements: Array) -> bool:
    """A structure without stiffness still reaches a kind of equilibrium, far away, on the solver's trace of it."""
    elastic = structure.factor.solve(forces)
    return bool(forces @ (displacements - structure.sag) > _MOST_DUCTILITY * (forces @ elastic))


def _forces_on_ends(frame: Frame, basic: Array) -> Array:
    """(member, end, 6): what its nodes put on each member, along its own axes."""
    shape = members.geometry(frame)
    on_ends = np.einsum("mij,mj->mi", end_force_blocks(shape), basic).reshape(-1, 2, 6)
    on_ends[:, :, :3] -= spans.support_loads(frame, shape)
    return on_ends


def _leaning_forces(structure: Structure, basic: Array, motion: Array) -> Array:
    """(member, end, 6): the part of a column's axial force that acts across it once it leans."""
    assert structure.frame
    shape = members.geometry(structure.frame)
    columns = structure.p_delta.members
    # A linear structure keeps the axial forces that gravity alone gives it.
    tension = basic[columns, STRETCH] / shape.length[columns] if structure.yields else structure.p_delta.tension
    apart = motion[shape.ends[columns, 1], :3] - motion[shape.ends[columns, 0], :3]
    shear = tension[:, None] * np.einsum("mak,mk->ma", shape.axes[columns, 1:], apart)
    forces = np.zeros((len(basic), 2, 6))
    forces[columns, 0, 1:3] = -shear
    forces[columns, 1, 1:3] = shear
    return forces


def _reactions(structure: Structure, forces: Sequence[Force], on_ends: Array) -> Array:
    """What the loads leave unbalanced on the same frame without its supports, at the components that these hold."""
    frame = structure.frame
    assert frame
    shape = members.geometry(frame)
    along_global_axes = np.einsum("mak,meta->metk", shape.axes, on_ends.reshape(-1, 2, 2, 3))
    unbalanced = -gravity.weights(frame) if frame.gravity else np.zeros(frame.fixed.shape)
    np.add.at(unbalanced, shape.ends, along_global_axes.reshape(-1, 2, 6))
    floating = assemble(dataclasses.replace(frame, fixed=np.zeros_like(frame.fixed)))
    reactions = np.zeros(frame.fixed.shape)
    reactions.flat[floating.dofs] = floating.motion.T @ unbalanced.ravel() - _total(forces, floating)
    return np.where(frame.fixed, reactions, 0.0)
