"""The signals of forces: the base shear, and the forces and deformations of chosen members."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.errors import InputError, within
from structsim.excitation.base import Loading
from structsim.model import members
from structsim.model.forces import basic_rows, block_diagonal
from structsim.model.frame import COMPONENTS
from structsim.model.members import BASIC
from structsim.model.places import free_directions
from structsim.model.structure import Structure
from structsim.solvers.interface import Readout

FORCE_SIGNALS = "base_shear", "force", "deformation"
_OF_BEAM = "axial", "torsion", "strong-start", "strong-end", "weak-start", "weak-end"


class Actions(NamedTuple):
    """Basic forces, each of which does work on its deformation. So the two make a hysteresis loop."""

    names: tuple[str, ...]
    places: Array  # 6 member + basic force


def locate_actions(structure: Structure, chosen: Sequence[str]) -> Actions:
    """All that these members carry: a link's directions, and a beam's or a truss's axial force and moments."""
    frame = structure.frame
    if frame is None:
        raise InputError(
            "recording.members needs a structure of members, and this one came as matrices or stays in OpenSees"
        )
    moves = np.diff(basic_rows(frame, structure.assembly).indptr).reshape(-1, BASIC) > 0
    with within("recording.members"):
        numbers = structure.names.select(chosen).tolist()
    names = []
    places = []
    for number in numbers:
        member = frame.members[number]
        own: dict[int, str]
        if member.link:
            own = {basic: COMPONENTS[basic] for basic, law in enumerate(member.link.laws) if law}
        else:
            own = {basic: _OF_BEAM[basic] for basic in range(BASIC) if basic == 0 or not member.truss}
        for basic, label in own.items():
            if moves[number, basic] or label == "axial":
                names.append(f"{member.name}/{label}")
                places.append(BASIC * number + basic)
    if not names:
        raise InputError("recording.members: nothing can deform them; name others")
    return Actions(tuple(names), np.array(places))


def shear_directions(structure: Structure) -> tuple[str, ...]:
    if not structure.assembly.oriented:
        raise InputError("base_shear needs the direction of each DOF; give them with the matrices")
    return tuple(free_directions(structure.assembly))


def action_readout(signal: str, structure: Structure, loading: Loading, actions: Actions | None) -> Readout:
    if signal == "base_shear":
        return _base_shear(structure, loading)
    frame = structure.frame
    assert frame
    assert actions
    rows = basic_rows(frame, structure.assembly)
    if signal == "deformation":
        return Readout.of_displacement(rows[actions.places], loading)
    if structure.nonlinear:
        picked = sparse.eye_array(rows.shape[0], format="csr")[actions.places]
        return Readout.of_displacement(picked, loading)._replace(quantity="force")
    stiffness = members.basic_stiffness(frame, members.geometry(frame)) * structure.moduli[:, None, None]
    return Readout.of_displacement(sparse.csr_array(block_diagonal(stiffness)[actions.places] @ rows), loading)


def _base_shear(structure: Structure, loading: Loading) -> Readout:
    """The ground takes all of the load that does not accelerate the masses, so damping forces are part of it."""
    axes = [COMPONENTS.index(direction) for direction in shear_directions(structure)]
    along = (structure.assembly.dofs % 6 == np.array(axes)[:, None]).astype(float)
    return Readout("acceleration", sparse.csr_array(-along @ structure.assembly.mass), along @ loading.pattern)
