"""The stiffness and mass of Euler-Bernoulli beam-columns and trusses, for all of a frame's members at once."""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.model.frame import Frame


class Geometry(NamedTuple):
    """Where each member lies."""

    ends: Array  # (member, 2) node numbers
    length: Array
    axes: Array  # (member, local axis, 3): along the member, across the web, along the web


def geometry(frame: Frame) -> Geometry:
    """The ends, lengths and local axes of a frame's members."""
    ends = np.array([(member.start, member.end) for member in frame.members])
    chord = frame.coordinates[ends[:, 1]] - frame.coordinates[ends[:, 0]]
    length = np.linalg.norm(chord, axis=1)
    along = chord / length[:, None]
    across = np.cross(np.array([member.web for member in frame.members]), along)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return Geometry(ends, length, np.stack([along, across, np.cross(along, across)], axis=1))


def deformations(shape: Geometry) -> Array:
    """(member, 6, 12): from end motions to stretch, twist, and the ends' strong, then weak, turns off the chord."""
    x, y, z = shape.axes.transpose(1, 0, 2)
    slope_y = y / shape.length[:, None]
    slope_z = z / shape.length[:, None]
    zero = np.zeros_like(x)
    rows = [  # on the start's translation and rotation, and then the end's
        [-x, zero, x, zero],
        [zero, -x, zero, x],
        [-slope_z, y, slope_z, zero],
        [-slope_z, zero, slope_z, y],
        [slope_y, z, -slope_y, zero],
        [slope_y, zero, -slope_y, z],
    ]
    return np.stack([np.hstack(row) for row in rows], axis=1)


def held(frame: Frame, moment: str) -> Array:
    """(member, 2): whether each end carries that moment."""
    unreleased = np.array([(moment not in m.release.start, moment not in m.release.end) for m in frame.members])
    return unreleased & _beams(frame)[:, None]


def _beams(frame: Frame) -> Array:
    """Whether each member is a beam, and not a truss."""
    return np.array([not member.truss for member in frame.members])


def stiffness_roots(frame: Frame, shape: Geometry) -> Array:
    """(member, 6, 12): R, where a member's stiffness matrix is R^T R.

    Bending stores EI/L (3 (a + b)^2 + (a - b)^2) / 2 for end turns a and b, and 3 EI/L b^2 / 2 where a is released.
    """
    area, strong, weak, torsion = np.array([member.section.properties for member in frame.members]).T
    modulus, shear = np.array([(member.material.modulus, member.material.shear_modulus) for member in frame.members]).T

    root = np.zeros((len(area), 6, 6))
    root[:, 0, 0] = np.sqrt(modulus * area / shape.length)
    twists = held(frame, "torsion").all(axis=1)
    root[:, 1, 1] = np.where(twists, np.sqrt(shear * torsion / shape.length), 0.0)
    for row, moment, inertia in ((2, "strong", strong), (4, "weak", weak)):
        ends = held(frame, moment)
        both_ends = ends.all(axis=1, keepdims=True)
        scale = np.sqrt(modulus * inertia / shape.length)[:, None]
        root[:, row, row : row + 2] = np.where(ends, np.sqrt(3) * scale, 0.0)  # a + b
        root[:, row + 1, row : row + 2] = np.where(both_ends, scale, 0.0) * [1, -1]  # a - b
    return root @ deformations(shape)


def end_masses(frame: Frame, shape: Geometry) -> Array:
    """(member, 6, 6): what each end's node carries. It is half the mass, and half a beam's inertia about its axis."""
    area, strong, weak, _ = np.array([member.section.properties for member in frame.members]).T
    half = np.array([member.material.density for member in frame.members]) * shape.length / 2
    spin = np.where(_beams(frame), half * (strong + weak), 0.0)
    along = shape.axes[:, 0]
    masses = np.zeros((len(area), 6, 6))
    masses[:, :3, :3] = (half * area)[:, None, None] * np.eye(3)
    masses[:, 3:, 3:] = spin[:, None, None] * along[:, :, None] * along[:, None, :]
    return masses
