"""A structure's members, dampers and columns, as the tables that the kernels read."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels.nonlinear.state import BASIC, Dampers, Elements, Members
from structsim.kernels.simd import LANES
from structsim.model import members
from structsim.model.assembly import end_rows
from structsim.model.fibres import fibres
from structsim.model.frame import Frame
from structsim.model.sections import Section
from structsim.model.structure import Structure

_AXIAL = Section(area=1.0)  # a truss is one fibre


class Tables(NamedTuple):
    rows: Sparse  # (BASIC element + deformation, dof)
    elements: Elements
    members: Members
    dampers: Dampers
    area_over_length: Array


def tables(structure: Structure, order: Array) -> Tables:
    """With the DOFs in the order of elimination."""
    frame = structure.frame
    assert frame
    shape = members.geometry(frame)
    area, modulus = np.array([(m.section.properties.area, m.material.modulus) for m in frame.members]).T
    scale = structure.moduli * np.sqrt(modulus / (area * shape.length))
    beams = np.delete(members.stiffness_roots(frame, shape), 1, axis=1) * scale[:, None, None]  # torsion stays elastic
    volume = area * shape.length / (modulus * np.where(structure.moduli, structure.moduli, 1))

    ends = np.array([(damper.start, damper.end) for damper in frame.dampers], int).reshape(-1, 2)
    along = frame.coordinates[ends[:, 1]] - frame.coordinates[ends[:, 0]]
    along /= np.linalg.norm(along, axis=1, keepdims=True)
    strokes = np.zeros((len(ends), BASIC, 12))
    strokes[:, 0, :3], strokes[:, 0, 6:9] = -along, along

    rows = end_rows(np.vstack([beams, strokes]), np.vstack([shape.ends, ends]), structure.assembly.motion)[:, order]
    laws = np.array([(d.stiffness, d.coefficient, d.exponent) for d in frame.dampers], float).reshape(-1, 3)
    return Tables(
        rows,
        _elements(rows, np.append(volume, np.ones(len(ends)))),
        _members(frame),
        Dampers(*np.ascontiguousarray(laws.T)),
        area / shape.length,
    )


def _elements(rows: Sparse, volume: Array) -> Elements:
    entries, count, size = sparse.coo_array(rows), len(volume), rows.shape[1]
    element, deformation = np.divmod(entries.row.astype(np.int64), BASIC)
    pairs, pair = np.unique(element * size + entries.col, return_inverse=True)
    reach = np.bincount(pairs // size, minlength=count)
    place = (np.arange(len(pairs)) - (np.cumsum(reach) - reach)[pairs // size])[pair]
    dofs, dense = np.zeros((count, reach.max()), np.uint32), np.zeros((count, reach.max(), BASIC))
    dofs[element, place], dense[element, place, deformation] = entries.col, entries.data
    return Elements(np.where(dense[:, :, 1:].any(axis=(1, 2)), BASIC, 1), reach, dofs, dense, volume)


def _members(frame: Frame) -> Members:
    moments = []
    for plane in ("strong", "weak"):  # the shapes that go with the rows of members.stiffness_roots
        start, end = members.held(frame, plane).T * 1.0
        moments += [np.sqrt(3) * np.array([-start, (end - start) / 2, end]), np.tile(-start * end, (3, 1))]
    shapes: dict[Section, int] = {}
    shape = [shapes.setdefault(_AXIAL if m.truss else m.section, len(shapes)) for m in frame.members]
    layouts = np.array([_layout(section) for section in shapes])
    outermost = [_corners(layout) for layout in layouts]
    corners = np.zeros((len(shapes), max(map(len, outermost)), 2))
    for row, points in zip(corners, outermost, strict=True):
        row[: len(points)] = points
    return Members(
        strength=np.array([member.material.yield_stress or np.inf for member in frame.members]),
        hardening=np.array([member.material.hardening for member in frame.members]),
        moments=np.ascontiguousarray(np.array(moments).T),
        shape=np.array(shape),
        fibres=layouts,
        corners=corners,
    )


def _layout(section: Section) -> Array:
    """(3, LANES). Spare lanes repeat the first fibre, without its area."""
    area, y, z = fibres(section).T
    share = area / area.sum()
    layout = np.array([share, z / (np.sqrt(share @ z**2) or 1), y / (np.sqrt(share @ y**2) or 1)])
    return np.hstack([layout, np.tile(layout[:, :1] * [[0], [1], [1]], LANES - len(area))])


def _corners(layout: Array) -> Array:
    """Sections are symmetric about both axes, so one of these fibres, or its mirror image, has the largest stress."""
    points = np.unique(np.abs(layout[1:]).T.round(14), axis=0)
    return points[(points[:, None] <= points).all(axis=2).sum(axis=1) == 1]
