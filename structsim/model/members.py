"""The stiffness and mass of Euler-Bernoulli beam-columns, trusses and links, for all of a frame's members at once."""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.model.frame import Frame, Member
from structsim.model.patches import lobatto, rigidity

# A beam's six basic deformations are its stretch, its twist, and each end's strong, then weak, turn off the chord.
STRETCH = 0
TWIST = 1
TURNS = ((2, 3), (4, 5))  # by plane and end
BASIC = 6


class Geometry(NamedTuple):
    """Where each member lies."""

    ends: Array  # (member, 2) node numbers
    length: Array  # 1 for a link, whose deformations are not strains
    axes: Array  # (member, local axis, 3): along the member, across the web, along the web
    links: Array  # whether each is a link
    chord: Array  # (member, 3), from its start to its end


def geometry(frame: Frame) -> Geometry:
    """The ends, lengths and local axes of a frame's members."""
    ends = np.array([(member.start, member.end) for member in frame.members])
    chord = frame.coordinates[ends[:, 1]] - frame.coordinates[ends[:, 0]]
    links = np.array([member.link is not None for member in frame.members])
    along = chord.copy()
    along[links] = np.reshape([member.link.axes[0] for member in frame.members if member.link], (-1, 3))
    length = np.linalg.norm(along, axis=1)
    along /= length[:, None]
    across = np.cross(np.array([member.web for member in frame.members]), along)
    across /= np.linalg.norm(across, axis=1, keepdims=True)
    return Geometry(ends, length, np.stack([along, across, np.cross(along, across)], axis=1), links, chord)


def deformations(shape: Geometry) -> Array:
    """(member, 6, 12): from end motions to the basic deformations. A link's are those in its six directions."""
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
    blocks = np.stack([np.hstack(row) for row in rows], axis=1)
    blocks[shape.links] = _link_deformations(shape.axes[shape.links], shape.chord[shape.links])
    return blocks


def _link_deformations(axes: Array, chord: Array) -> Array:
    """The end's motion less the start's, where rigid arms from the two meet halfway. So a link is in equilibrium."""
    blocks = np.zeros((len(axes), BASIC, 12))
    blocks[:, :3, 0:3] = blocks[:, 3:, 3:6] = -axes
    blocks[:, :3, 6:9] = blocks[:, 3:, 9:12] = axes
    blocks[:, :3, 3:6] = blocks[:, :3, 9:12] = np.cross(axes, chord[:, None] / 2)
    return blocks


def held(frame: Frame, moment: str) -> Array:
    """(member, 2): whether each end carries that moment."""
    unreleased = np.array([(moment not in m.release.start, moment not in m.release.end) for m in frame.members])
    return unreleased & _beams(frame)[:, None]


def _beams(frame: Frame) -> Array:
    """Whether each member is a beam, and not a truss."""
    return np.array([not member.truss for member in frame.members])


def stiffness_roots(frame: Frame, shape: Geometry) -> Array:
    """(member, 6, 12): R, where a member's stiffness matrix is R^T R."""
    return basic_roots(frame, shape) @ deformations(shape)


def basic_stiffness(frame: Frame, shape: Geometry) -> Array:
    """(member, 6, 6): from the basic deformations to their forces, before any load."""
    roots = basic_roots(frame, shape)
    return roots.transpose(0, 2, 1) @ roots


def basic_roots(frame: Frame, shape: Geometry) -> Array:
    """(member, 6, 6): the roots of the basic stiffness.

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
    for number, member in enumerate(frame.members):
        if member.link:
            root[number] = np.diag(np.sqrt([law.stiffness if law else 0.0 for law in member.link.laws]))
        elif member.section.laws or member.loose or member.stiffened:
            twisting = root[number, TWIST, TWIST]
            root[number] = _root_by_flexibility(member, shape.length[number])
            root[number, TWIST, TWIST] = twisting
    return root


def section_rigidity(member: Member) -> Array:
    """(3, 3): a beam's axial force and two moments, for its axial strain and two curvatures."""
    own = rigidity(member.section, member.material)
    return own * np.array([1.0, *member.stiffened]) if member.stiffened else own


def section_forces(place: float) -> Array:
    """(3, 6): b, from a beam's basic forces to the axial force and the two moments at a place from 0 to 1."""
    b = np.zeros((3, BASIC))
    b[0, STRETCH] = 1.0
    for plane, (start, end) in enumerate(TURNS):
        b[1 + plane, [start, end]] = place - 1, place
    return b


def carried(member: Member) -> list[int]:
    """Which basic forces, besides torsion, a beam or a truss carries."""
    found = [STRETCH]
    if member.truss:
        return found
    inertias = member.section.properties.strong, member.section.properties.weak
    for moment, inertia, turns in zip(("strong", "weak"), inertias, TURNS, strict=True):
        for turn, freed in zip(turns, (member.release.start, member.release.end), strict=True):
            if inertia and moment not in freed:
                found.append(turn)
    return found


def cracked_turn(member: Member) -> int:
    """Where a beam's crack lies: at its start in the strong plane, or else at the first end that carries a moment."""
    return carried(member)[1]


def joint_flexibility(member: Member, length: float, lost: tuple[float, float]) -> Array:
    """(6,): of the springs that take these shares from each end's turning stiffness, 4 E I / L."""
    flexibility = np.zeros(BASIC)
    for bending, turns in zip(section_rigidity(member).diagonal()[1:], TURNS, strict=True):
        if bending:
            flexibility[list(turns)] = [share / (1 - share) * length / (4 * bending) for share in lost]
    return flexibility


def _root_by_flexibility(member: Member, length: float) -> Array:
    """For a section whose centre of stiffness may lie off its axis, and for ends that may be loose."""
    root = np.zeros((BASIC, BASIC))
    if member.truss:
        root[STRETCH, STRETCH] = np.sqrt(section_rigidity(member)[0, 0] / length)
        return root
    compliance = np.linalg.pinv(section_rigidity(member), hermitian=True)
    flexibility = np.diag(joint_flexibility(member, length, member.loose or (0.0, 0.0)))
    for place, weight in zip(*lobatto(3), strict=True):  # exact, for a quadratic
        b = section_forces(place)
        flexibility += weight * length * b.T @ compliance @ b
    kept = np.ix_(carried(member), carried(member))
    root[kept] = np.linalg.cholesky(np.linalg.inv(flexibility[kept])).T
    return root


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
