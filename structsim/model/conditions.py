"""Changes to a structure that are not damage: its stiffness, temperature, masses and damping."""

import dataclasses
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.model.assembly import MemberSum, node_masses
from structsim.model.damping import Rayleigh
from structsim.model.frame import PointMass
from structsim.model.modes import rescaled_basis
from structsim.model.structure import SMALL, Structure

REFERENCE_TEMPERATURE = 20.0  # degrees Celsius, at which materials have their stated modulus


def levels(structure: Structure) -> list[int]:
    """The floors above the ground."""
    return sorted(number for number in structure.assembly.floors if number > 0)


def share_basis(variant: Structure, structure: Structure) -> None:
    """Give a variant from `in_conditions` its modes by way of the structure's own, where that is exact and quicker."""
    if variant.size <= SMALL and np.ndim(variant.scatter) == 0 and not (variant.frame and variant.frame.gravity):
        vars(variant)["basis"] = rescaled_basis(structure.basis, variant.scale, variant.assembly.mass)


def in_conditions(
    structure: Structure, values: Mapping[str, Any], per_degree: float, masses: "FloorMasses"
) -> Structure:
    """The structure with those of stiffness, member_stiffness, temperature, floor_mass and damping that are given."""
    changes: dict[str, Any] = {}
    warmth = 1 + per_degree * (values.get("temperature", REFERENCE_TEMPERATURE) - REFERENCE_TEMPERATURE)
    if warmth <= 0:
        raise InputError(f"at {values['temperature']:g} degrees Celsius the modulus would vanish")
    changes["scale"], changes["scatter"] = warmth * values.get("stiffness", 1.0), values.get("member_stiffness", 1.0)
    if (ratio := values.get("damping")) is not None:
        rayleigh = structure.damping if isinstance(structure.damping, Rayleigh) else None
        changes["damping"] = rayleigh.model_copy(update={"ratio": ratio}) if rayleigh else ratio
    if "floor_mass" in values:
        changes |= masses.scaled(structure, values["floor_mass"])
    variant = dataclasses.replace(structure, **changes)
    vars(variant)["nonlinear"] = structure.nonlinear  # no condition changes it, and finding it visits every member
    return variant


class FloorMasses:
    """The masses that stand on each floor, as opposed to the members' own. Matrices have only the first kind."""

    def __init__(self, structure: Structure) -> None:
        self.assembly, self._frame, self._levels = structure.assembly, structure.frame, levels(structure)

    def scaled(self, structure: Structure, factors: Array | float) -> dict[str, Any]:
        """The frame and assembly of a structure that has this assembly, with a factor for each floor."""
        each = np.append(np.broadcast_to(factors, len(self._levels)), 1.0)
        changes: dict[str, Any] = {"assembly": dataclasses.replace(self.assembly, mass=self._sum(each[:-1]))}
        if frame := structure.frame:
            own = zip(frame.masses, each[self._floor_of[[mass.node for mass in frame.masses]]].tolist(), strict=True)
            masses = [PointMass(node, f * m, (f * x, f * y, f * z), at) for (node, m, (x, y, z), at), f in own]
            changes["frame"] = dataclasses.replace(frame, masses=tuple(masses))
        return changes

    @cached_property
    def _floor_of(self) -> Array:
        """Each node's place among the levels, or their count. A node at a floor's height is on it."""
        assembly = self.assembly
        places = np.full(len(assembly.nodes), len(self._levels))
        floors = [assembly.floors[number] for number in self._levels]
        if (points := assembly.coordinates) is not None and np.ptp(points[:, 2]):
            for place, floor in enumerate(floors):
                places[np.isclose(points[:, 2], points[list(floor.nodes), 2].mean())] = place
        for place, floor in enumerate(floors):
            places[[*floor.nodes, *([floor.rigid.leader] if floor.rigid else [])]] = place
        return places

    @cached_property
    def _sum(self) -> MemberSum:
        parts = [sparse.coo_array(self._on_floor(place)) for place in range(len(self._levels))]
        if not any(part.nnz for part in parts):
            raise InputError("floor_mass needs a structure with floors that carry masses")
        parts.append(sparse.coo_array(self.assembly.mass - sum(parts)))
        entries = ((np.full(part.nnz, place), part.row, part.col, part.data) for place, part in enumerate(parts))
        return MemberSum(len(self.assembly.dofs), len(self._levels), *map(np.concatenate, zip(*entries, strict=True)))

    def _on_floor(self, place: int) -> Sparse:
        if self._frame is None:
            chosen = sparse.diags_array(1.0 * (self._floor_of[self.assembly.dofs // 6] == place))
            return chosen @ self.assembly.mass @ chosen
        own = tuple(mass for mass in self._frame.masses if self._floor_of[mass.node] == place)
        blocks = node_masses(dataclasses.replace(self._frame, masses=own), None)
        return self.assembly.motion.T @ blocks @ self.assembly.motion
