"""What a beam's description settles besides its section: the direction of its web, and its stations."""

import functools
import math
from collections.abc import Sequence
from typing import Any

from structsim.errors import InputError
from structsim.model.frame import Member, Station, Vector
from structsim.model.integration import POINTS, Integration
from structsim.model.patches import PLAIN_POINTS
from structsim.model.resultants import Resultants
from structsim.model.sections import Material, Section

_PARALLEL = 1e-9  # the rounding of a direction's sine or cosine
_VERTICAL = 1e-3  # the slope up to which a member counts as a column


def web_of(chord: Sequence[float], given: Vector | None, plane: str | None) -> Vector:
    """For a member that runs along `chord`, in a frame that may lie in one plane."""
    x, y, z = chord
    length = math.hypot(x, y, z)
    if plane and abs({"xz": y, "yz": x, "xy": z}[plane]) > _PARALLEL * length:
        raise InputError(f"it leaves the {plane} plane")
    if given is not None:
        if abs(x * given[0] + y * given[1] + z * given[2]) >= (1 - _PARALLEL) * length * math.hypot(*given):
            raise InputError(f"web {given} lies along the member; give a direction across it")
        return given
    if plane:
        return {"xz": (-z, 0.0, x), "yz": (0.0, -z, y), "xy": (-y, x, 0.0)}[plane]
    vertical = math.hypot(x, y) < _VERTICAL * length
    return (1.0, 0.0, 0.0) if vertical else (0.0, 0.0, 1.0)


def leading_section(sections: Sequence[Section]) -> Section:
    """The one that stands for a beam where one must, as for its mass: the first that has fibres or a shape."""
    return next((section for section in sections if section.dimensions or section.fibres), sections[0])


def with_stations(
    beam: Member, length: float, sections: Sequence[Section], integration: Integration | None, formulation: str
) -> Member:
    """The beam with its integration points, unless they are the usual ones."""
    displacement_based = formulation == "displacement"
    if integration is None and len(sections) == 1 and not displacement_based:
        return beam
    if integration is None:
        integration = Integration(rule="legendre" if displacement_based else "lobatto")
    own = [_with_laws(section, beam.material) for section in sections]
    points = integration.along(length, beam.section.points or POINTS, len(sections))
    stations = tuple(Station(place, weight, own[which]) for place, weight, which in points)
    return beam._replace(stations=stations, displacement_based=displacement_based or None)


def with_usual_points(member: Member, *, loaded: bool) -> Member:
    """A beam of plain steel gets the short hinges of five points, at the cost of three, unless it asks for three.

    One that is `loaded` between its ends may yield anywhere, and gets all five.
    """
    if member.section.points == PLAIN_POINTS:
        plain = member._replace(section=_with_points(member.section, None))
        return plain if plain.is_plain_steel else member
    if not member.is_plain_steel:
        return member
    section = _with_points(member.section, POINTS) if loaded else member.section
    return member._replace(section=section, short_hinges=True)


@functools.lru_cache(maxsize=1024)
def _with_points(section: Section, points: int | None) -> Section:
    return section.changed("points", points)


def with_section(member: Member, section: Section) -> Member:
    """The member with another section all along it."""
    material = section.material_or(member.material)
    if member.short_hinges and member.section.points and not section.points:
        section = _with_points(section, member.section.points)
    stations = member.stations and tuple(own._replace(section=_with_laws(section, material)) for own in member.stations)
    return member._replace(section=section, material=material, stations=stations)


def _with_laws(section: Section, material: Material) -> Section:
    """A section that has only its properties is elastic in each of its resultants."""
    if not section.area:
        return section
    rigidities: dict[str, Any] = {
        "axial": material.modulus * section.area,
        "strong": material.modulus * section.strong,
        "weak": material.modulus * section.weak,
        "torsion": material.shear_modulus * section.torsion,
    }
    return Section(resultants=Resultants(**{key: value for key, value in rigidities.items() if value}))
