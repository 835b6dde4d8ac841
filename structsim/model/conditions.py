"""Changes to a structure that are not damage: its stiffness, temperature, masses and damping."""

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse, read_only
from structsim.errors import InputError, unknown
from structsim.model.assembly import Assembly, MemberSum, node_masses
from structsim.model.damping import Damping, Rayleigh
from structsim.model.frame import Frame
from structsim.model.modes import Basis, rescaled_basis
from structsim.model.structure import EVERY_MODE, SMALL, Structure

REFERENCE_TEMPERATURE = 20.0  # degrees Celsius, at which materials have their stated modulus
WHOLE = "*"  # as the name of a stiffness factor: all of K, also the part of given matrices that is in no member


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class _Rescaled(Structure):
    """A structure whose K is a multiple of another's. Its modes follow quickly, and exactly, from that one's."""

    nominal: Structure

    @cached_property
    def basis(self) -> Basis:
        basis = self.nominal.basis
        stiffness = self.scale / self.nominal.scale
        if self.assembly is self.nominal.assembly:  # with the same masses, the shapes stay
            return Basis(read_only(basis.shapes / np.sqrt(stiffness)), read_only(basis.masses / stiffness))
        return rescaled_basis(basis, stiffness, self.assembly.mass)


def members_named(structure: Structure, name: str) -> Array:
    """The numbers of a location's members or, where no location has that name, of a member's, group's or pattern's."""
    if name in structure.locations:
        return structure.locations[name]
    return structure.names.select([name])


def with_stiffness_factors(structure: Structure, factors: Mapping[str, float]) -> Structure:
    """The structure with the moduli of some named parts multiplied. That is no damage, so its losses stay."""
    scatter = np.ones(len(structure.members)) * structure.scatter
    for name, factor in factors.items():
        if name != WHOLE:
            scatter[members_named(structure, name)] *= factor
    return dataclasses.replace(structure, scale=structure.scale * factors.get(WHOLE, 1.0), scatter=read_only(scatter))


def floor_names(structure: Structure) -> list[str]:
    return [f"floor-{level}" for level in structure.assembly.levels]


def by_floor(structure: Structure, factors: Mapping[str, float]) -> Array:
    """A factor for each floor above the ground, from some by names such as "floor-2"."""
    names = floor_names(structure)
    for name in factors:
        if name not in names:
            raise unknown("floor", name, names)
    return np.array([factors.get(name, 1.0) for name in names])


def in_conditions(
    structure: Structure,
    values: Mapping[str, Any],
    per_degree: float,
    masses: "FloorMasses",
    *,
    reuse_modes: bool = False,
) -> Structure:
    """The structure with the conditions of a study's [vary] and [sweep] that are among these values.

    reuse_modes: find its modes from the structure's own where that is exact. It pays when many variants share those.
    """
    warming = values.get("temperature", REFERENCE_TEMPERATURE) - REFERENCE_TEMPERATURE
    thermal = 1 + per_degree * warming
    if thermal <= 0:
        raise InputError(f"at {values['temperature']:g} degrees Celsius the modulus would vanish")

    fields = structure.fields()
    fields["scale"] = structure.scale * thermal * values.get("stiffness", 1.0)
    fields["scatter"] = structure.scatter * values.get("member_stiffness", 1.0)
    if "damping" in values and not _has_only_given_damping(structure):
        fields["damping"] = with_ratio(structure.damping, values["damping"])
    if "mode_damping" in values:
        if not takes_mode_damping(structure):
            raise InputError(f"mode_damping needs one damping ratio for every mode, and at most {EVERY_MODE} DOF")
        fields["damping_factors"] = _times(structure.damping_factors, np.atleast_1d(values["mode_damping"]))
    if "floor_mass" in values:
        weighted = masses.applied_to(structure, values["floor_mass"])
        fields["assembly"] = weighted.assembly
        fields["frame"] = weighted.frame
    if "damping" in values and _has_only_given_damping(structure):
        ratio = structure.damping_ratios(structure.modes())[0]
        if not ratio:
            raise InputError("damping scales the structure's Rayleigh coefficients, and they leave mode 1 undamped")
        scaled = fields["frame"].damping.times(values["damping"] / ratio)
        fields["frame"] = dataclasses.replace(fields["frame"], damping=scaled)

    uniform = "member_stiffness" not in values and not structure.has_gravity
    if reuse_modes and uniform and structure.size <= SMALL:
        return _Rescaled(**fields, nominal=structure)
    return Structure(**fields)


def _has_only_given_damping(structure: Structure) -> bool:
    """Another damping ratio then scales the coefficients, so that the first mode has it."""
    return bool(structure.frame and structure.frame.damping) and not structure.damping


def _times(own: Array | None, factors: Array) -> Array:
    """Factors on the lowest modes, where the structure may have its own on every mode."""
    if own is None:
        return factors
    product = own.copy()
    product[: len(factors)] *= factors[: len(own)]
    return product


def takes_mode_damping(structure: Structure) -> bool:
    """Rayleigh damping has no ratio for each mode, and a large structure's runs do not find its modes one by one."""
    has_ratio = bool(structure.damping) and not isinstance(structure.damping, Rayleigh)
    return has_ratio and structure.size <= EVERY_MODE


def with_ratio(damping: Damping, ratio: float) -> Damping:
    """Damping of the same kind, with another ratio."""
    return damping.model_copy(update={"ratio": ratio}) if isinstance(damping, Rayleigh) else ratio


class FloorMasses:
    """The masses that stand on each floor, as opposed to the members' own. Matrices have only the first kind."""

    def __init__(self, structure: Structure) -> None:
        self._assembly = structure.assembly
        self._frame = structure.frame
        self._levels = structure.assembly.levels

    @property
    def exist(self) -> bool:
        return any(part.nnz for part in self._parts)

    def applied_to(self, structure: Structure, factors: Array | float) -> Structure:
        """A structure that has these masses, with a factor on each floor's."""
        frame = structure.frame and self.frame(structure.frame, factors)
        return dataclasses.replace(structure, assembly=self.assembly(factors), frame=frame)

    def assembly(self, factors: Array | float) -> Assembly:
        """The assembly with a factor on each floor's masses."""
        return dataclasses.replace(self._assembly, mass=self._sum(np.broadcast_to(factors, len(self._levels))))

    def frame(self, frame: Frame, factors: Array | float) -> Frame:
        """The same for a frame that has these masses."""
        by_level = np.append(np.broadcast_to(factors, len(self._levels)), 1.0)
        by_node = by_level[self._level_of_node].tolist()
        return frame.with_masses(tuple(mass.times(by_node[mass.node]) for mass in frame.masses))

    @cached_property
    def _level_of_node(self) -> Array:
        """Each node's place among the levels, or their count. A node at a floor's height is on it."""
        assembly = self._assembly
        places = np.full(len(assembly.nodes), len(self._levels))
        floors = [assembly.floors[number] for number in self._levels]
        heights = np.zeros(len(places)) if assembly.coordinates is None else assembly.coordinates[:, assembly.up]
        if np.ptp(heights):
            for place, floor in enumerate(floors):
                places[np.isclose(heights, heights[list(floor.nodes)].mean())] = place
        for place, floor in enumerate(floors):
            places[list(floor.nodes)] = place
            if floor.rigid:
                places[floor.rigid.leader] = place
        return places

    @cached_property
    def _parts(self) -> list[Sparse]:
        return [sparse.coo_array(self._on_floor(place)) for place in range(len(self._levels))]

    @cached_property
    def _sum(self) -> MemberSum:
        """M as a weighted sum of each floor's part, and a rest."""
        if not self.exist:
            raise InputError("floor_mass needs a structure with floors that carry masses")
        parts = [*self._parts, sparse.coo_array(self._assembly.mass - sum(self._parts))]
        return MemberSum(
            size=len(self._assembly.dofs),
            count=len(self._levels),
            member=np.repeat(np.arange(len(parts)), [part.nnz for part in parts]),
            row=np.concatenate([part.row for part in parts]),
            column=np.concatenate([part.col for part in parts]),
            value=np.concatenate([part.data for part in parts]),
        )

    def _on_floor(self, place: int) -> Sparse:
        assembly = self._assembly
        if self._frame is None:
            on_floor = self._level_of_node[assembly.dofs // 6] == place
            chosen = sparse.diags_array(on_floor.astype(float))
            return chosen @ assembly.mass @ chosen
        own = tuple(mass for mass in self._frame.masses if self._level_of_node[mass.node] == place)
        blocks = node_masses(dataclasses.replace(self._frame, masses=own), None)
        return assembly.motion.T @ blocks @ assembly.motion
