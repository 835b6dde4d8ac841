"""The matrices of a model that is open in the user's own OpenSeesPy."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.commands.constraints import AllowedMotion
from structsim.commands.live import (
    Dof,
    check_masses_feel_the_ground,
    check_size,
    free_motion,
    numbered_dofs,
    start_analysis,
    tangent,
)
from structsim.errors import InputError
from structsim.model.assembly import upward_axis
from structsim.model.damping import Damping
from structsim.model.frame import COMPONENTS
from structsim.model.structure import Structure
from structsim.settings import Number, checked
from structsim.structures.from_matrices import Floors, from_variables
from structsim.structures.matrix_files import HAS_MODAL_DAMPING, check_matrix_output, matrix_arrays, write_arrays
from structsim.structures.opensees_laws import nonlinearity

_SAME_LEVEL = 1e-6  # m
_ROUNDING = 1e-9  # of the largest force in a sum
_PROBE = {"x": 1.0, "y": 0.7, "z": 0.4}  # m/s; unequal, so that no mode along a diagonal is at right angles to it


class _LiveMatrices(NamedTuple):
    """On every DOF of every node, before any support or constraint is applied."""

    mass: Sparse
    damping: Sparse
    stiffness: Sparse


@checked
def from_opensees(
    ops: Any,
    output: Path | None = None,
    *,
    damping: Damping | None = None,
    floors: Floors | None = None,
    ground_level: Number | None = None,
    linearise: bool = False,
    force: bool = False,
) -> Structure:
    """A linear structure from the M, C and K of the OpenSeesPy model that is open, which must be in N, m, kg and s.

    Nodes keep their tags as names. This replaces the model's analysis objects, and leaves the model itself as it was.
    To keep its members and their yielding, use `convert` instead.

    Args:
        ops: The module `openseespy.opensees`, as `load_opensees` returns it.
        output: An .npz file in which the matrices are also saved, for a study file to use.
        damping: One ratio for every mode, or `Rayleigh` damping. It adds to the model's own C, which holds its Rayleigh
            damping, its modal damping and its dashpots.
        floors: Each floor's number with its nodes.
        ground_level: The height of the foot of storey 1, in m. The default is that of the supports, if they are level.
        linearise: Take a model that can yield at its present tangent stiffness, which holds only for small motions.
        force: Whether to replace an output that exists.
    """
    if output:
        check_matrix_output(output, force=force)
    check_size(ops)
    _check_linear(ops, linearise=linearise)
    try:
        dofs = numbered_dofs(ops)
        motion = free_motion(ops, dofs)
        live = _LiveMatrices(tangent(ops, mass=1.0), tangent(ops, damping=1.0), tangent(ops, stiffness=1.0))
        has_modal_damping = _holds_modal_damping(ops, dofs, live.damping)
    finally:
        ops.wipeAnalysis()
    if not len(motion.independent):
        raise InputError("the structure cannot move: supports hold every node")
    check_masses_feel_the_ground(dofs, motion, live.mass)
    mass, own_damping, stiffness = (motion.basis.T @ matrix @ motion.basis for matrix in live)
    rows = [dofs[row] for row in motion.independent]
    variables = {
        "M": mass,
        "C": own_damping,
        "K": stiffness,
        "nodes": [row.node for row in rows],
        "directions": [row.direction for row in rows],
        "coordinates": [row.point for row in rows],
        "ground_level": _support_level(dofs, motion) if ground_level is None else ground_level,
        HAS_MODAL_DAMPING: has_modal_damping,
    }
    structure = from_variables("matrices", variables, floors, damping)
    if output:
        write_arrays(output, matrix_arrays(structure) | {HAS_MODAL_DAMPING: has_modal_damping})
    return structure


def _check_linear(ops: Any, *, linearise: bool) -> None:
    found = nonlinearity(ops)
    if found.dampers:
        raise InputError(
            f"matrices cannot hold the model's dampers ({', '.join(found.dampers)}): they would vanish or lock. "
            "Replace each by an equivalent Viscous material with an exponent of 1, or build the structure with "
            "Builder.damper"
        )
    if found.laws and not linearise:
        raise InputError(
            f"the model may not be linear ({', '.join(found.laws)}), and its matrices would never yield. "
            "Pass linearise=True to take its present tangent stiffness, which holds only for small motions"
        )


def _holds_modal_damping(ops: Any, dofs: list[Dof], damping: Sparse) -> bool:
    """Whether the model has modal damping, which no command of OpenSees tells.

    The whole model is given a uniform velocity, which stretches no dashpot. Modal damping then resists in the
    equations, but is missing from the forces that the elements and nodes report.
    """
    start_analysis(ops)
    velocity = np.array([_PROBE.get(dof.direction, 0.0) for dof in dofs])
    present = np.array([ops.nodeVel(dof.node, dof.number) for dof in dofs])
    before = _resisting_forces(ops, dofs)
    try:
        _set_velocities(ops, dofs, present + velocity)
        after = _resisting_forces(ops, dofs)
    finally:
        _set_velocities(ops, dofs, present)
    in_equations, reported = after - before
    tolerance = _ROUNDING * max(np.abs([before, after]).max(), (abs(damping) @ velocity).max())
    if np.abs(in_equations - reported).max() <= tolerance:
        return False
    in_matrix = damping @ velocity
    if np.linalg.norm(in_matrix - reported) < np.linalg.norm(in_matrix - in_equations):
        raise InputError("OpenSees leaves modalDampingQ out of its matrices; use modalDamping in its place")
    return True


def _set_velocities(ops: Any, dofs: list[Dof], velocities: Array) -> None:
    for dof, velocity in zip(dofs, velocities.tolist(), strict=True):
        ops.setNodeVel(dof.node, dof.number, velocity, "-commit")


def _resisting_forces(ops: Any, dofs: list[Dof]) -> Array:
    """(2, dof): as the equations have them, and as the elements and nodes report them."""
    start_analysis(ops)
    ops.reactions("-dynamic")  # first, since it also applies the loads
    in_equations = -np.ravel(ops.printB("-ret"))
    return np.array([in_equations, [ops.nodeReaction(dof.node, dof.number) for dof in dofs]])


def _support_level(dofs: list[Dof], motion: AllowedMotion) -> float | None:
    """The height of the nodes that are held against sway, or None if they stand at several heights."""
    rows = [dofs[row] for row in motion.independent]
    upward = upward_axis(np.array([row.point for row in rows]), moves_in_z=any(row.direction == "z" for row in rows))
    horizontal = COMPONENTS[:upward]
    moves = abs(motion.basis).sum(axis=1) > 0
    swaying = {dof.node for dof, free in zip(dofs, moves, strict=True) if free and dof.direction in horizontal}
    levels = [dof.point[upward] for dof in dofs if dof.node not in swaying]
    if not levels or np.ptp(levels) > _SAME_LEVEL:
        return None
    return float(levels[0])
