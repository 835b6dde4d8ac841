"""A structure's members, dampers and columns, as the tables that the kernels read."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels.nonlinear.state import BASIC, PAIRS, SECTIONS, DamperTable, ElementTable, MemberTable
from structsim.kernels.simd import LANES
from structsim.model import members
from structsim.model.assembly import end_rows
from structsim.model.fibres import fibres
from structsim.model.frame import Frame
from structsim.model.patches import plain_weights
from structsim.model.sections import Section
from structsim.model.structure import Structure

_AXIAL = Section(area=1.0)  # a truss is one fibre
_ROOTS = 2 * PAIRS  # rows of a member's stiffness root
_TWIST = 1  # its row among them
_DIGITS = 14  # to which mirrored fibres lie at the same distances


class KernelTables(NamedTuple):
    """All that the kernels know of one structure, but for the matrices of a step. Nothing has a lane's axis yet."""

    rows: Sparse  # (BASIC element + deformation, dof), with every modulus at its material's
    elements: ElementTable
    members: MemberTable
    dampers: DamperTable
    area_over_length: Array  # by member
    geometry: bytes  # a digest of all in them that the lanes of a batch must share


def tables(structure: Structure, order: Array) -> KernelTables:
    """With the DOFs in the order of elimination."""
    assert structure.frame
    nominal = _nominal_tables(_Skeleton(structure.frame, structure.assembly.motion, order))
    modulus = np.append(structure.moduli, np.ones(len(structure.frame.dampers)))
    return nominal._replace(elements=nominal.elements._replace(modulus=modulus))


def side_by_side(lanes: Sequence[KernelTables]) -> tuple[ElementTable, MemberTable, DamperTable]:
    """The tables of a batch, from those of each lane's structure."""
    first = lanes[0]
    modulus = np.column_stack([lane.elements.modulus for lane in lanes])
    strength = np.column_stack([lane.members.strength for lane in lanes])
    hardening = np.column_stack([lane.members.hardening for lane in lanes])
    dampers = DamperTable(*np.hstack([lane.dampers for lane in lanes]))
    return (
        first.elements._replace(modulus=modulus),
        first.members._replace(strength=strength, hardening=hardening),
        dampers,
    )


@dataclass(frozen=True, eq=False)
class _Skeleton:
    """Equal for the variants of one structure: those with other losses, masses or conditions share these parts."""

    frame: Frame
    motion: Sparse
    order: Array

    def _identity(self) -> tuple[object, ...]:
        frame = self.frame
        return *map(id, (frame.members, frame.dampers, frame.coordinates, self.motion)), self.order.tobytes()

    def __hash__(self) -> int:
        return hash(self._identity())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Skeleton) and self._identity() == other._identity()


@lru_cache(maxsize=2)
def _nominal_tables(skeleton: _Skeleton) -> KernelTables:
    """With every modulus at its material's."""
    frame = skeleton.frame
    shape = members.geometry(frame)
    area, modulus = np.array([(m.section.properties.area, m.material.modulus) for m in frame.members]).T

    # Scale the stiffness roots so that they give stresses.
    scale = np.sqrt(modulus / (area * shape.length))
    member_rows = members.stiffness_roots(frame, shape) * scale[:, None, None]

    damper_ends = np.array([(damper.start, damper.end) for damper in frame.dampers], int).reshape(-1, 2)
    on_ends = np.vstack([member_rows, _stroke_rows(frame, damper_ends)])
    rows = end_rows(on_ends, np.vstack([shape.ends, damper_ends]), skeleton.motion)[:, skeleton.order]
    elements = _element_table(rows, np.append(area * shape.length / modulus, np.ones(len(damper_ends))))
    steel = _member_table(frame)
    area_over_length = area / shape.length
    digest = hashlib.sha256()
    for array in (*elements, steel.moments, steel.weights, steel.shape, steel.fibres, area_over_length):
        digest.update(array.tobytes())
    basic = rows[np.arange(rows.shape[0]) % _ROOTS != _TWIST]
    return KernelTables(basic, elements, steel, _damper_table(frame), area_over_length, digest.digest())


def _stroke_rows(frame: Frame, ends: Array) -> Array:
    """(damper, _ROOTS, 12): from the six motions of each end to the stroke, which is the first deformation."""
    along = frame.coordinates[ends[:, 1]] - frame.coordinates[ends[:, 0]]
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    rows = np.zeros((len(ends), _ROOTS, 12))
    rows[:, 0, :3] = -along
    rows[:, 0, 6:9] = along
    return rows


def _damper_table(frame: Frame) -> DamperTable:
    return DamperTable(
        stiffness=np.array([damper.stiffness for damper in frame.dampers], float),
        coefficient=np.array([damper.coefficient for damper in frame.dampers], float),
        exponent=np.array([damper.exponent for damper in frame.dampers], float),
    )


def _element_table(rows: Sparse, volume: Array) -> ElementTable:
    """Each pair of an element's rows, as a dense block on the DOFs that it touches."""
    entries = sparse.coo_array(rows)
    count = len(volume)
    size = rows.shape[1]
    pair, side = np.divmod(entries.row.astype(np.int64), 2)
    places, place_of_entry = np.unique(pair * size + entries.col, return_inverse=True)
    dense = np.zeros((len(places), 2))
    dense[place_of_entry, side] = entries.data
    pairs = PAIRS * np.arange(count)[:, None] + np.arange(PAIRS + 1)
    starts = np.searchsorted(places // size, pairs).astype(np.uint32)
    bends = starts[:, PAIRS] > starts[:, 1]
    return ElementTable(
        width=np.where(bends, BASIC, 1),
        starts=starts,
        dofs=(places % size * LANES).astype(np.uint32),
        rows=dense,
        modulus=np.ones(count),
        volume=volume,
    )


def _member_table(frame: Frame) -> MemberTable:
    sections = [_AXIAL if member.truss else member.section for member in frame.members]
    numbers = {section: number for number, section in enumerate(dict.fromkeys(sections))}
    layouts = np.array([_layout(section) for section in numbers])
    outermost = [_corners(layout) for layout in layouts]
    corners = np.zeros((len(layouts), max(map(len, outermost)), 2))
    for row, points in zip(corners, outermost, strict=True):
        row[: len(points)] = points
    return MemberTable(
        strength=np.array([member.material.yield_stress or np.inf for member in frame.members]),
        hardening=np.array([member.material.hardening for member in frame.members]),
        moments=_moment_shapes(frame),
        weights=np.array([plain_weights(member) for member in frame.members]),
        shape=np.array([numbers[section] for section in sections]),
        fibres=layouts,
        corners=corners,
    )


def _moment_shapes(frame: Frame) -> Array:
    """(member, section, 4): the linear and the uniform moment of each plane, as members.stiffness_roots has them."""
    shapes = []
    for plane in ("strong", "weak"):
        start, end = members.held(frame, plane).T.astype(float)
        linear = np.sqrt(3) * np.array([-start, (end - start) / 2, end])
        uniform = np.tile(-start * end, (SECTIONS, 1))
        shapes += [linear, uniform]
    return np.ascontiguousarray(np.array(shapes).T)


def _layout(section: Section) -> Array:
    """(3, LANES): the fibres' shares of the area, and their distances from the two axes in radii of gyration."""
    area, y, z = fibres(section).T
    share = area / area.sum()
    strong_radius = np.sqrt(share @ z**2) or 1  # a truss has none
    weak_radius = np.sqrt(share @ y**2) or 1
    layout = np.array([share, z / strong_radius, y / weak_radius])
    # Spare lanes repeat the first fibre without its area, so they change no sum and no largest stress.
    spare = np.tile(layout[:, :1], LANES - len(area))
    spare[0] = 0.0
    return np.hstack([layout, spare])


def _corners(layout: Array) -> Array:
    """Sections are symmetric about both axes, so one of these fibres, or its mirror image, has the largest stress."""
    points = np.unique(np.abs(layout[1:]).T.round(_DIGITS), axis=0)
    as_far_out = (points[:, None] <= points).all(axis=2).sum(axis=1)  # in both directions; each point counts itself
    return points[as_far_out == 1]
