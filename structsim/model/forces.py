"""The deformations of a frame's members, and the forces that go with them."""

import functools

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.laws import Law
from structsim.model import members
from structsim.model.assembly import Assembly, end_rows
from structsim.model.frame import Frame, Member
from structsim.model.members import BASIC, STRETCH, TURNS
from structsim.model.patches import STRONG, WEAK, is_symmetric
from structsim.model.spans import support_loads

# Of the largest weight in a row. Less is what rounding leaves of a deformation that a support or a floor prevents.
_ROUNDING = 1e-12


def basic_rows(frame: Frame, assembly: Assembly) -> Sparse:
    """(6 member + deformation, dof): every member's basic deformations."""
    shape = members.geometry(frame)
    blocks = members.deformations(shape)
    rows = sparse.csr_array(end_rows(blocks, shape.ends, assembly.motion))
    largest = np.repeat(np.abs(blocks).max(axis=2).ravel(), np.diff(rows.indptr))
    rows.data[np.abs(rows.data) < _ROUNDING * largest] = 0.0
    rows.eliminate_zeros()
    return rows


def damper_rows(frame: Frame, assembly: Assembly) -> Sparse:
    """The same for the dampers, whose only deformation is their stroke."""
    ends = np.array([(damper.start, damper.end) for damper in frame.dampers], int).reshape(-1, 2)
    along = frame.coordinates[ends[:, 1]] - frame.coordinates[ends[:, 0]]
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    blocks = np.zeros((len(ends), BASIC, 12))
    blocks[:, STRETCH, :3] = -along
    blocks[:, STRETCH, 6:9] = along
    return sparse.csr_array(end_rows(blocks, ends, assembly.motion))


def block_diagonal(blocks: Array) -> Sparse:
    """From (member, row, column) to one matrix."""
    count, height, width = blocks.shape
    member, row, column = np.nonzero(blocks)
    places = member * height + row, member * width + column
    return sparse.csr_array((blocks[member, row, column], places), shape=(count * height, count * width))


def end_force_blocks(shape: members.Geometry) -> Array:
    """(member, 12, 6): from the basic forces to the forces and moments on each end, along the member's own axes."""
    on_ends = members.deformations(shape).transpose(0, 2, 1).reshape(-1, 4, 3, BASIC)
    blocks = (shape.axes[:, None] @ on_ends).reshape(-1, 12, BASIC)
    return np.where(np.abs(blocks) > _ROUNDING, blocks, 0.0)


def bending_planes(frame: Frame, rows: Sparse) -> list[tuple[int, ...]]:
    """The planes in which each member can bend, given its `basic_rows`. In a 2D frame there is one."""
    moves = np.diff(rows.indptr).reshape(-1, BASIC) > 0
    loads = np.abs(support_loads(frame, members.geometry(frame))).sum(axis=1)
    found: list[tuple[int, ...]] = []
    for number, member in enumerate(frame.members):
        if member.truss:
            found.append(())
            continue
        inertias = member.inertias
        planes = []
        for plane, load in ((STRONG, loads[number, 2]), (WEAK, loads[number, 1])):
            bent = moves[number, list(TURNS[plane])].any() or load
            if inertias[plane] and (bent or not _is_symmetric(member, plane)):
                planes.append(plane)
        found.append(tuple(planes) or (STRONG if inertias[STRONG] else WEAK,))
    return found


def _is_symmetric(member: Member, plane: int) -> bool:
    return all(is_symmetric(section, member.material, plane) for section in member.sections)


@functools.lru_cache(maxsize=4096)
def law_after_loss(law: Law, modulus: float, intact: float) -> Law:
    """The law of a member that has this share of its modulus. A dashpot has none, and loses its coefficient."""
    if law.rate_dependent:
        return law if intact == 1 else law.weakened(strength=intact)
    return law if modulus == 1 else law.weakened(stiffness=modulus)
