"""Reading matrices and constraints from the model that OpenSees holds. Each reading replaces its analysis objects."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Sparse
from structsim.commands.constraints import AllowedMotion, allowed_motion
from structsim.errors import InputError

_SIZE_LIMIT = 12_000  # OpenSees hands over each matrix in full, as a list: 40 bytes an entry, and 6 GB here
# Of a frame's node, by the number of dimensions.
_DIRECTIONS = {1: ("x",), 2: ("x", "y", "rz"), 3: ("x", "y", "z", "rx", "ry", "rz")}


class Dof(NamedTuple):
    node: int
    number: int  # at its node, from 1
    direction: str
    point: list[float]  # x, y and z
    follows: bool  # whether a constraint names it as the one that follows


def check_size(ops: Any) -> None:
    size = sum(len(ops.nodeDisp(tag)) for tag in ops.getNodeTags())
    if not size:
        raise InputError("OpenSees holds no model; build it first")
    if size > _SIZE_LIMIT:
        raise InputError(f"the model's nodes have {size:,} DOF, past the limit of {_SIZE_LIMIT:,}")


def start_analysis(
    ops: Any, weights: tuple[float, float, float] = (0.0, 0.0, 0.0), supports: float = 0.0, constraints: float = 0.0
) -> None:
    """Make the system's matrix a weighted sum of M, C, K and the penalties of the supports and of the constraints.

    Penalty is the one handler that leaves every DOF its own equation. Transformation loses mass along a chain of
    constraints, so the constraints are read from their penalties and applied here, exactly.
    """
    ops.wipeAnalysis()
    ops.constraints("Penalty", supports, constraints)
    ops.numberer("Plain")
    ops.system("FullGeneral")
    ops.algorithm("Linear")
    ops.integrator("GimmeMCK", *weights)
    ops.analysis("Transient")
    ops.initialize()


def system_matrix(ops: Any) -> Sparse:
    size = ops.systemSize()
    return sparse.csr_array(np.reshape(ops.printA("-ret"), (size, size)).T)


def tangent(ops: Any, *, mass: float = 0.0, damping: float = 0.0, stiffness: float = 0.0) -> Sparse:
    start_analysis(ops, (mass, damping, stiffness))
    return system_matrix(ops)


def numbered_dofs(ops: Any) -> list[Dof]:
    """Every DOF of every node, in the order of the equations."""
    start_analysis(ops)
    followers = set(ops.getConstrainedNodes())
    by_equation = {}
    for tag in ops.getNodeTags():
        point = ops.nodeCoord(tag)
        equations = ops.nodeDOFs(tag)
        directions = _DIRECTIONS[len(point)]
        if len(equations) > len(directions) or len(equations) in (4, 5):
            raise InputError(f"node {tag} has {len(equations)} DOFs in {len(point)}D, which are not a frame's")
        following = ops.getConstrainedDOFs(tag) if tag in followers else []
        for number, (equation, direction) in enumerate(zip(equations, directions, strict=False), 1):
            by_equation[equation] = Dof(tag, number, direction, [*point, 0.0, 0.0][:3], number in following)
    return [by_equation[equation] for equation in range(ops.systemSize())]


def free_motion(ops: Any, dofs: list[Dof]) -> AllowedMotion:
    start_analysis(ops, supports=1.0)
    fixed = system_matrix(ops).diagonal() > 0
    start_analysis(ops, constraints=1.0)
    return allowed_motion(system_matrix(ops), fixed, np.array([dof.follows for dof in dofs]))


def check_masses_feel_the_ground(dofs: list[Dof], motion: AllowedMotion, mass: Sparse) -> None:
    """Refuse a mass on a rigid lever about a support. Its node has no row, so ground shaking would not load it."""
    swings = (abs(motion.basis).sum(axis=1) > 0) & (mass.diagonal() > 0)
    for direction in "xyz":
        along = np.array([dof.direction == direction for dof in dofs])
        carried = motion.basis @ along[motion.independent].astype(float)
        missed = np.flatnonzero(along & swings & ~np.isclose(carried, 1.0))
        if len(missed):
            raise InputError(
                f"node {dofs[missed[0]].node} has mass, and follows a node that is fixed in {direction}, so ground "
                "shaking would miss it. Replace that support, or the constraint, by a stiff element"
            )
