"""The matrices of a model that is open in the user's own OpenSeesPy."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Sparse
from structsim.errors import InputError
from structsim.model.damping import Damping
from structsim.model.frame import COMPONENTS
from structsim.model.structure import Structure
from structsim.output.files import check_output
from structsim.settings import checked
from structsim.structures.from_matrices import matrices
from structsim.structures.matrix_files import save_matrices

_SIZE_LIMIT = 8000  # OpenSees hands its matrices over in full


@checked
def from_opensees(
    ops: Any, output: Path | None = None, *, damping: Damping | None = None, force: bool = False
) -> Structure:
    """The live model's M, C and tangent K, in its present state. Its units must be N, m, kg and s.

    Nodes keep their tags as names. With an output (.npz), the matrices are also saved for a study file to use.
    This replaces the model's analysis objects, and leaves the model itself as it was. Modal damping is not in C.
    """
    if output:
        check_output(output, force=force)
    if not (tags := ops.getNodeTags()):
        raise InputError("OpenSees holds no model; build it first")
    if sum(len(ops.nodeDisp(tag)) for tag in tags) > 4 * _SIZE_LIMIT:
        raise InputError(f"the model is far past the limit of {_SIZE_LIMIT:,} DOF")
    ops.wipeAnalysis()
    try:
        ops.constraints("Transformation")
        ops.numberer("Plain")
        ops.system("FullGeneral")
        ops.algorithm("Linear")
        ops.integrator("GimmeMCK", 0.0, 0.0, 1.0)
        ops.analysis("Transient")
        ops.initialize()
        if (size := ops.systemSize()) > _SIZE_LIMIT:
            raise InputError(f"the model has {size:,} DOF, past the limit of {_SIZE_LIMIT:,}")
        rows = dict(row for tag in tags for row in _own_rows(ops, tag))
        M, C, K = (_matrix(ops, size, weights) for weights in np.eye(3).tolist())
    finally:
        ops.wipeAnalysis()
    if sorted(rows) != list(range(size)):
        raise InputError("some equations belong to no node; the model has constraints that cannot be followed")
    nodes, directions, coordinates = zip(*(rows[row] for row in range(size)), strict=True)
    structure = matrices(M, C, K, nodes=nodes, directions=directions, coordinates=coordinates, damping=damping)
    if output:
        save_matrices(structure, output, force=force)
    return structure


def _matrix(ops: Any, size: int, weights: list[float]) -> Sparse:
    ops.integrator("GimmeMCK", *weights)
    ops.initialize()
    return sparse.csr_array(np.reshape(ops.printA("-ret"), (size, size)).T)


def _own_rows(ops: Any, tag: int) -> list[tuple[int, tuple[str, str, list[float]]]]:
    point, count = ops.nodeCoord(tag), len(ops.nodeDisp(tag))
    directions = ("x", "y", "rz")[:count] if len(point) < 3 else COMPONENTS[:count]
    if count > {1: 1, 2: 3, 3: 6}[len(point)] or count in (4, 5):
        raise InputError(f"node {tag} has {count} DOFs in {len(point)}D, which are not a frame's")
    # A constrained node lists its own equations first, and then those of the node that it follows.
    tied = ops.getConstrainedDOFs(tag) if tag in ops.getConstrainedNodes() else []
    own = [direction for dof, direction in enumerate(directions, 1) if dof not in tied]
    pairs = zip(ops.nodeDOFs(tag), own, strict=False)
    return [(row, (str(tag), direction, [*point, 0.0, 0.0][:3])) for row, direction in pairs if row >= 0]
