"""A member's section as patches of fibres, each with its law, and the points along the member that have one."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array, read_only
from structsim.laws import Law
from structsim.laws.elastic import Elastic
from structsim.model.fibres import fibres, with_exact_properties
from structsim.model.frame import Member, Station
from structsim.model.integration import POINTS, Rule, lobatto
from structsim.model.meshes import concrete_meshes, shape_mesh
from structsim.model.resultants import Resultants
from structsim.model.sections import Material, Section

STRONG = 0  # the two planes of bending
WEAK = 1
_LAYERS = 10  # through the depth, by default. They give a rectangle's inertia to 1%, and cost time in proportion
PLAIN_POINTS = 3  # for a material that has only a yield stress, as the pseudo-force solver takes them
_SHORT_HINGE = 1 / 20  # of a beam's length: the weight of an end among five of Lobatto's points
_UNIT_FIBRES = (1.0, 0.0, 0.0), (1.0, 0.0, 1.0), (1.0, -1.0, 0.0)  # whose stress is the axial force, and each moment
_DIGITS = 9  # of a fibre's position in m, in telling whether two lie in one layer


class Patch(NamedTuple):
    """Fibres of one law."""

    law: Law
    fibres: Array  # (fibre, 3): the area, and the position across and along the web
    resultant: int | None = None  # 0, 1 or 2 if its law is that of the axial force or a moment, and not a stress

    @classmethod
    def of_resultant(cls, law: Law, resultant: int) -> "Patch":
        return cls(law, np.array([_UNIT_FIBRES[resultant]]), resultant)

    @property
    def stretches(self) -> float:
        """The share of the axial strain in its own. A law of a moment has none."""
        return 0.0 if self.resultant else 1.0

    @property
    def levers(self) -> Array:
        """(fibre, 3): a fibre's strain for a unit of axial strain, and of the strong and the weak curvature."""
        _, y, z = self.fibres.T
        return np.column_stack([np.full(len(y), self.stretches), z, -y])


@functools.lru_cache(maxsize=1024)
def patches(section: Section, material: Material) -> tuple[Patch, ...]:
    """The fibres of a beam."""
    if section.fibres:
        by_law: dict[Law, list[tuple[float, float, float]]] = {}
        for fibre in section.fibres:
            by_law.setdefault(fibre.law, []).append((fibre.area, fibre.y, fibre.z))
        return tuple(Patch(law, np.array(own)) for law, own in by_law.items())
    if section.resultants and section.has_no_fibres:
        return tuple(Patch.of_resultant(law, place) for place, law in enumerate(section.resultants.normal) if law)
    if section.concrete and section.steel:
        cover, core, bars = concrete_meshes(section, section.layers or _LAYERS)
        return Patch(section.concrete, cover), Patch(section.core or section.concrete, core), Patch(section.steel, bars)
    if section.dimensions and (section.layers or material.law):
        mesh = with_exact_properties(shape_mesh(section, section.layers or _LAYERS), section)
        return (Patch(material.as_law(), mesh),)
    return (Patch(material.as_law(), fibres(section)),)


def member_patches(member: Member) -> tuple[Patch, ...]:
    """The fibres of a beam. A truss has one for each of its laws, on its axis."""
    own = patches(member.section, member.material)
    if member.truss:
        return tuple(Patch(patch.law, np.array([[patch.fibres[:, 0].sum(), 0.0, 0.0]])) for patch in own)
    return own


def gauged_patch(own: Sequence[Patch]) -> int:
    """Which patch a member's stress and ductility are read from: the strongest, such as the bars in concrete."""
    strengths = [patch.law.stiffness * patch.law.yield_strain if patch.law.yield_strain else 0.0 for patch in own]
    return int(np.argmax(strengths))


@functools.lru_cache(maxsize=1024)
def rigidity(section: Section, material: Material) -> Array:
    """(3, 3): the axial force and the two moments, for the axial strain and the two curvatures, before any load."""
    if not section.laws:
        return read_only(material.modulus * np.diag(section.properties[:3]))
    total = np.zeros((3, 3))
    for patch in patches(section, material):
        total += patch.law.stiffness * (patch.levers.T * patch.fibres[:, 0]) @ patch.levers
    return read_only(total)


def in_layers(patch: Patch, plane: int) -> Patch:
    """The patch for bending in one plane, in which fibres at one level act as one."""
    if patch.resultant is not None:
        return patch
    level = 2 if plane == STRONG else 1
    _, first, layer = np.unique(patch.fibres[:, level].round(_DIGITS), return_index=True, return_inverse=True)
    merged = np.zeros((len(first), 3))
    merged[:, 0] = np.bincount(layer, patch.fibres[:, 0])
    merged[:, level] = patch.fibres[first, level]
    return Patch(patch.law, merged)


@functools.lru_cache(maxsize=1024)
def is_symmetric(section: Section, material: Material, plane: int) -> bool:
    """Whether the section is its own mirror image, so that nothing else makes a moment in this plane."""
    if section.has_no_fibres:
        return True
    mirror = [1, 1, -1] if plane == STRONG else [1, -1, 1]
    for patch in patches(section, material):
        own = patch.fibres.round(_DIGITS)
        if sorted(own.tolist()) != sorted((own * mirror).tolist()):
            return False
    return True


def point_count(member: Member) -> int:
    """How many integration points a beam has."""
    if member.stations:
        return len(member.stations)
    plain = not (member.section.laws or member.section.layers or member.material.law)
    return member.section.points or (PLAIN_POINTS if plain else POINTS)


def plain_weights(member: Member) -> Array:
    """Of the ends and the middle of a plain member."""
    if member.short_hinges and member.is_plain_steel:
        return np.array([_SHORT_HINGE, 1 - 2 * _SHORT_HINGE, _SHORT_HINGE])
    return lobatto(PLAIN_POINTS).weights


def stations(member: Member, length: float) -> tuple[Station, ...]:
    """A beam's integration points.

    With short hinges, three points miss some of the elastic flexibility under a moment that changes along the beam.
    What they miss has just the form of a flexibility in shear, and so is put back as one.
    """
    if not (member.short_hinges and member.is_plain_steel):
        return member.stations or lobatto_stations(member.section, point_count(member))
    places, exact = lobatto(PLAIN_POINTS)
    missed = (exact[0] - _SHORT_HINGE) / 2 * length**2  # times 1 / (E I), it is 1 / (G A)
    section = _with_shear(member.section, member.material.modulus / missed)
    return _all_of(section, Rule(places, plain_weights(member)))


@functools.lru_cache(maxsize=1024)
def _with_shear(section: Section, per_inertia: float) -> Section:
    strong, weak = (Elastic(stiffness=per_inertia * inertia) for inertia in section.properties[1:3])
    keys: dict[str, Any] = section.given | {"resultants": Resultants(strong_shear=strong, weak_shear=weak)}
    return Section.model_construct(**keys)  # unchecked, since a user's shape takes no resultants


def lobatto_stations(section: Section, count: int) -> tuple[Station, ...]:
    return _all_of(section, lobatto(count))


def _all_of(section: Section, rule: Rule) -> tuple[Station, ...]:
    return tuple(Station(place, weight, section) for place, weight in np.transpose(rule).tolist())
