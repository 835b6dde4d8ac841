"""The stiffness and mass of Euler-Bernoulli beam-columns, trusses and links, for all of a frame's members at once."""

import functools
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array, read_only
from structsim.errors import InputError
from structsim.model.frame import Frame, Member
from structsim.model.patches import lobatto_stations, rigidity
from structsim.model.sections import Material, Section

# A beam's six basic deformations are its stretch, its twist, and each end's strong, then weak, turn off the chord.
STRETCH = 0
TWIST = 1
TURNS = ((2, 3), (4, 5))  # by plane and end
BASIC = 6
SECTION_FORCES = 5  # the axial force, the strong and the weak moment, and the slope of each moment, which is a shear
NORMAL = 3  # how many of those the fibres carry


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
    twists: Any = held(frame, "torsion").all(axis=1)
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
        elif member.section.laws or member.loose or member.stiffened or member.stations:
            root[number] = _root_by_sections(member, shape.length[number])
            root[number, TWIST, TWIST] = np.sqrt(twists[number] * torsional_rigidity(member) / shape.length[number])
    return root


def section_rigidity(member: Member, section: Section | None = None) -> Array:
    """(3, 3): the axial force and two moments, for the axial strain and two curvatures, of one of a beam's sections."""
    own = rigidity(section or member.section, member.material)
    return own * np.array([1.0, *member.stiffened]) if member.stiffened else own


def section_compliance(member: Member, section: Section | None = None) -> Array:
    """(5, 5): its deformations for all the SECTION_FORCES."""
    own = _compliance(section or member.section, member.material)
    return own / np.array([1.0, *member.stiffened, 1.0, 1.0]) if member.stiffened else own


@functools.lru_cache(maxsize=1024)
def _compliance(section: Section, material: Material) -> Array:
    compliance = np.diag([0.0] * NORMAL + [1 / law.stiffness if law else 0.0 for law in section.shears])
    compliance[:NORMAL, :NORMAL] = np.linalg.pinv(rigidity(section, material), hermitian=True)
    return read_only(compliance)


def torsional_rigidity(member: Member) -> float:
    """G J of a beam as a whole, before any load."""
    laws = {section: section.twisting(member.material) for section in member.sections}
    own = {section: law.stiffness if law else 0.0 for section, law in laws.items()}
    if len(own) == 1 or not member.stations:
        return max(own.values())
    if member.displacement_based:
        return sum(weight * own[section] for _, weight, section in member.stations)
    if not all(own.values()):
        return 0.0
    return 1 / sum(weight / own[section] for _, weight, section in member.stations)


def section_forces(place: float, length: float) -> Array:
    """(5, 6): b, from a beam's basic forces to the SECTION_FORCES at a place from 0 to 1."""
    b = np.zeros((SECTION_FORCES, BASIC))
    b[0, STRETCH] = 1.0
    for plane, (start, end) in enumerate(TURNS):
        b[1 + plane, start] = place - 1
        b[1 + plane, end] = place
        b[NORMAL + plane, start : end + 1] = 1 / length
    return b


def section_strains(place: float, length: float) -> Array:
    """(3, 6): B, from the basic deformations to the axial strain and the curvatures of a beam that bends as a cubic."""
    strains = np.zeros((NORMAL, BASIC))
    strains[0, STRETCH] = 1.0
    for plane, (start, end) in enumerate(TURNS):
        strains[1 + plane, start] = 6 * place - 4
        strains[1 + plane, end] = 6 * place - 2
    return strains / length


def carried(member: Member) -> list[int]:
    """Which basic forces, besides torsion, a beam or a truss carries."""
    found = [STRETCH]
    if member.truss:
        return found
    for moment, inertia, turns in zip(("strong", "weak"), member.inertias, TURNS, strict=True):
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


def _root_by_sections(member: Member, length: float) -> Array:
    """For sections that differ or whose centre of stiffness lies off the axis, and for ends that may be loose."""
    root = np.zeros((BASIC, BASIC))
    if member.truss:
        root[STRETCH, STRETCH] = np.sqrt(section_rigidity(member)[0, 0] / length)
        return root
    kept = np.ix_(carried(member), carried(member))
    if member.displacement_based:
        stiffness = _interpolated_stiffness(member, length)[kept]
    else:
        stiffness = np.linalg.inv(_flexibility(member, length)[kept])
    if np.linalg.eigvalsh(stiffness).min() <= 0:
        raise InputError(f"member {member.name!r} has no stiffness in some motion; check its fibres and its weights")
    root[kept] = np.linalg.cholesky(stiffness).T
    return root


def _flexibility(member: Member, length: float) -> Array:
    flexibility = np.diag(joint_flexibility(member, length, member.loose or (0.0, 0.0)))
    for place, weight, section in member.stations or lobatto_stations(member.section, 3):  # exact, for a quadratic
        b = section_forces(place, length)
        flexibility += weight * length * b.T @ section_compliance(member, section) @ b
    return flexibility


def _interpolated_stiffness(member: Member, length: float) -> Array:
    stiffness = np.zeros((BASIC, BASIC))
    for place, weight, section in member.stations or ():
        strains = section_strains(place, length)
        stiffness += weight * length * strains.T @ section_rigidity(member, section) @ strains
    return stiffness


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
