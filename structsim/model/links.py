"""Links, and the hinges that are made of them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.laws import KINDS, Law, read_law
from structsim.laws.elastic import Elastic
from structsim.model.frame import FIXED_ENDS, Link, Member, Vector
from structsim.model.meshes import shape_mesh
from structsim.model.patches import STRONG, rigidity
from structsim.model.resultants import Spring
from structsim.model.sections import Material, Section

SAME_POINT = 1e-9  # m
_PARALLEL = 1e-9  # the rounding of a direction's cosine

# A link has no section or material. These stand in for them, and have no mass.
_NO_SECTION = Section(area=1.0)
_NO_MATERIAL = Material(density=0)

# A plastic hinge's spring is this many times as stiff as the beam between the hinges (Ibarra and Krawinkler, 2005).
_HINGE_RATIO = 10
_LOCKED = 1e3  # times its member's stiffness: a skew hinge's spring about an axis on which it does not turn
_FINE = 64  # layers, which give a shape's plastic modulus to 0.1%


Hinge = dict[str, Any] | Spring  # the table of a law may leave out what its member tells


def link_member(name: str, start: int, end: int, link: Link) -> Member:
    return Member(name, start, end, _NO_SECTION, _NO_MATERIAL, True, link.axes[2], FIXED_ENDS, link=link)


def as_vectors(axes: Array) -> tuple[Vector, Vector, Vector]:
    x, y, z = (tuple(axis) for axis in axes.tolist())
    return x, y, z


def link_axes(chord: Array, given: Sequence[Vector] | None) -> Array:
    """(3, 3): a link's x, y and z. If its nodes stand apart, one of them lies along the chord between them."""
    length = np.linalg.norm(chord)
    if given is not None:
        x, y = np.array(given)
    elif np.count_nonzero(np.abs(chord) > SAME_POINT) <= 1:
        return np.eye(3)
    else:
        x = chord
        y = np.cross([0.0, 0.0, 1.0], chord)
    z = np.cross(x, y)
    if np.linalg.norm(z) <= _PARALLEL * np.linalg.norm(x) * np.linalg.norm(y):
        raise InputError("its two axes must point in different directions")
    axes = np.array([x, np.cross(z, x), z])
    axes /= np.linalg.norm(axes, axis=1, keepdims=True)
    if length > SAME_POINT and np.abs(axes @ chord).max() < (1 - _PARALLEL) * length:
        raise InputError("its nodes stand apart, so one of its axes must lie along the line between them")
    return axes


class HingedBeam(NamedTuple):
    """A beam, and the links at its ends."""

    beam: Member
    link: Link
    tied: tuple[int, ...]  # the components in which a hinge's two nodes move as one


def hinged_beam(beam: Member, length: float, axes: Array, hinge: Hinge, planes: Sequence[int], ends: int) -> HingedBeam:
    """`axes` are the beam's, and `ends` counts its hinges.

    A table that lacks a stiffness is a plastic hinge, which takes a share of the beam's flexibility and adds none.
    One that lacks a strength takes the section's plastic moment, and the beam then stays elastic.
    """
    bending = rigidity(beam.section, beam.material).diagonal()[1:] / length
    laws: list[Law | None] = [None] * 6
    for plane in planes:
        laws[4 + plane] = _hinge_law(hinge, beam, plane, 6 * bending[plane])
    if _lacks(hinge, "strength"):
        beam = beam._replace(material=beam.material.model_copy(update={"yield_stress": None}))
    if _lacks(hinge, "stiffness"):
        if beam.has_fibres:
            raise InputError("the beam yields by itself, so its hinges need a stiffness; or give it an elastic section")
        gain = 1 / (1 - ends / (2 * (_HINGE_RATIO + 1)))
        strong, weak = (gain if plane in planes else 1.0 for plane in range(2))
        beam = beam._replace(stiffened=(strong, weak))

    turning = np.abs(axes[[1 + plane for plane in planes]]).max(axis=0) > _PARALLEL  # about the global axes
    if np.count_nonzero(turning) > len(planes):
        turning[:] = True
        locked = Elastic(stiffness=_LOCKED * bending.max())
        laws[3:] = [law or locked for law in laws[3:]]
    tied = (0, 1, 2, *(3 + axis for axis in range(3) if not turning[axis]))
    hinge_laws = [laws[4 + plane] for plane in planes]
    damped = all(isinstance(law, Elastic) for law in hinge_laws)
    return HingedBeam(beam, Link(tuple(laws), as_vectors(axes), damped), tied)


def _lacks(hinge: Hinge, key: str) -> bool:
    """Whether it is the table of a law that has this key, and leaves it out."""
    if not isinstance(hinge, dict) or key in hinge:
        return False
    kind = KINDS.get(str(hinge.get("kind")).lower())
    return kind is not None and key in kind.model_fields


def _hinge_law(hinge: Hinge, beam: Member, plane: int, beam_stiffness: float) -> Law:
    """`beam_stiffness` is 6 E I / L, which an end feels when the frame sways."""
    if not isinstance(hinge, dict):
        return hinge
    keys = dict(hinge)
    if _lacks(hinge, "strength"):
        keys["strength"] = _plastic_moment(beam, plane)
    if not _lacks(hinge, "stiffness"):
        return read_law(keys)
    law = read_law(keys | {"stiffness": (_HINGE_RATIO + 1) * beam_stiffness})
    if "hardening" not in type(law).model_fields:
        return law
    of_beam = law.model_dump()["hardening"]  # the user's is a share of the whole beam's stiffness
    return law.changed("hardening", of_beam / (1 + _HINGE_RATIO * (1 - of_beam)))


def _plastic_moment(beam: Member, plane: int) -> float:
    if not (beam.material.yield_stress and beam.section.dimensions) or beam.section.laws:
        raise InputError("give the hinges a strength in N m, or give the member a steel shape and a yield_stress")
    area, y, z = shape_mesh(beam.section, _FINE).T
    return float(beam.material.yield_stress * area @ np.abs(z if plane == STRONG else y))
