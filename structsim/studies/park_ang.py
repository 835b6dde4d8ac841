"""The damage index of Park and Ang, which adds a member's dissipated energy to its largest deformation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from structsim.errors import InputError
from structsim.model.forces import law_after_loss
from structsim.model.structure import Structure

_MOMENTS = slice(4, 6)  # of an end's six forces
_FIRST_TURN = 3  # of a link's six directions


class Capacity(NamedTuple):
    """Of a member, in its own force and deformation."""

    strength: float
    yielding: float  # the deformation at which it yields
    ultimate: float  # and that at which it fails, when it is pushed one way


def park_ang_index(
    structure: Structure, results: Mapping[str, Any], ultimate_rotation: float | None, beta: float
) -> float:
    """The mean of the indices of the beams and links that yielded, weighted by the energy that each dissipated.

    A member's is (d - dy) / (du - dy) + beta E / (Fy du), which is zero until it yields.
    """
    energy = results["hysteretic_energy"]
    indices = np.zeros(len(energy))
    counted = np.zeros(len(energy), bool)
    for number in np.flatnonzero(results["yielded"]).tolist():
        capacity = _capacity(structure, number, results, ultimate_rotation)
        if capacity is None:
            continue
        strength, yielding, ultimate = capacity
        if ultimate <= yielding:
            indices[number] = 1.0
        else:
            plastic = max(results["peak_member_deformation"][number] - yielding, 0.0)
            indices[number] = plastic / (ultimate - yielding) + beta * energy[number] / (strength * ultimate)
        counted[number] = energy[number] > 0
    return float(np.average(indices[counted], weights=energy[counted])) if counted.any() else 0.0


def check_capacities(structure: Structure, ultimate_rotation: float | None) -> None:
    """Refuse a structure with a beam or link that can yield, and whose ultimate deformation is not known."""
    for number, member in enumerate(structure.frame.members if structure.frame else ()):
        if member.link:
            _link_capacity(structure, number, ultimate_rotation)
        elif member.has_fibres and not (member.truss or member.is_linear or ultimate_rotation):
            raise _unknown_capacity(member.name)


def _capacity(
    structure: Structure, number: int, results: Mapping[str, Any], ultimate_rotation: float | None
) -> Capacity | None:
    """A beam's strength is the largest moment that it reached, and its yield rotation follows from its ductility."""
    assert structure.frame
    member = structure.frame.members[number]
    if member.link:
        return _link_capacity(structure, number, ultimate_rotation)
    if member.truss:
        return None
    if ultimate_rotation is None:
        raise _unknown_capacity(member.name)
    yielding = results["peak_member_deformation"][number] / results["ductility"][number]
    return Capacity(results["peak_end_force"][number, _MOMENTS].max(), yielding, ultimate_rotation)


def _link_capacity(structure: Structure, number: int, ultimate_rotation: float | None) -> Capacity | None:
    """From the first of its laws that can yield."""
    assert structure.frame
    member = structure.frame.members[number]
    assert member.link
    for direction, law in enumerate(member.link.laws):
        if not (law and law.yield_strain and structure.moduli[number]):
            continue
        present = law_after_loss(law, float(structure.moduli[number]), float(structure.intact[number]))
        ultimate = getattr(law, "ultimate_deformation", None)
        if ultimate is None and direction >= _FIRST_TURN:
            ultimate = ultimate_rotation
        if ultimate is None:
            raise _unknown_capacity(member.name)
        yielding = present.yield_strain or 0.0
        return Capacity(present.stiffness * yielding, yielding, ultimate)
    return None


def _unknown_capacity(name: str) -> InputError:
    return InputError(
        f"damage_state: the Park-Ang index needs the deformation at which {name!r} fails; give an ultimate_rotation "
        "for beams and hinges, or a link a law with an ultimate_deformation"
    )
