"""What members and dampers go through in a run, read from OpenSees at each step of the load."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.solvers.results import damper_results, member_results

# A beam's basic forces are N, Mz at each end, My at each end, and T. These are N, My and Mz, for each end.
_END_FORCES = [[0, 3, 1], [0, 4, 2]]
_FIBRE_DATA = 5  # values for each fibre: y, z, area, stress and strain
_STRESS = 3
_STRAIN = 4


class GaugedTruss(NamedTuple):
    member: int
    area: float
    length: float
    yield_strain: float  # infinite where it cannot yield, here and below


class GaugedFibres(NamedTuple):
    """A section of a beam, at or near one of its ends."""

    member: int
    end: int
    point: int  # from 1
    fibres: int  # in the section
    chosen: range  # those that are read
    yield_strain: float


class GaugedLaws(NamedTuple):
    """The laws of a link, or of a section's resultants."""

    member: int
    response: tuple[str, ...]  # that gives their deformations
    yield_strains: list[float]


@dataclass(frozen=True)
class GaugedMembers:
    """Stresses are taken at the fibres of both ends, where moments are largest."""

    trusses: list[GaugedTruss]
    elastic: list[int]  # member numbers
    unit_stresses: Array  # (elastic member, 3, fibre): what the axial force and the two moments add to a stress
    sections: list[GaugedFibres]
    laws: list[GaugedLaws]
    has_stress: Array  # by member

    @property
    def can_yield(self) -> Array:
        """By member."""
        found = np.zeros(len(self.has_stress), bool)
        own: list[GaugedTruss | GaugedFibres] = [*self.trusses, *self.sections]
        found[[gauge.member for gauge in own if np.isfinite(gauge.yield_strain)]] = True
        found[[gauge.member for gauge in self.laws]] = True
        return found


def _fibre_places(sections: list[GaugedFibres], width: int) -> Array:
    """(section, width): the chosen fibres among those of all sections in turn. They repeat, to fill the width."""
    places = np.zeros((len(sections), width), int)
    first = 0
    for own, section in zip(places, sections, strict=True):
        own[:] = first + np.resize(section.chosen, width)
        first += section.fibres
    return places


class MemberGauges:
    def __init__(self, ops: Any, members: GaugedMembers) -> None:
        self._response = ops.eleResponse
        self._members = members
        count = len(members.has_stress)
        widths = [len(section.chosen) for section in members.sections]
        self._late_sum = np.zeros((count, 2, max([members.unit_stresses.shape[2], *widths])))
        self._owners = [section.member for section in members.sections]
        self._ends = [section.end for section in members.sections]
        self._yield_strains = np.array([section.yield_strain for section in members.sections])
        self._places = _fibre_places(members.sections, self._late_sum.shape[2])
        self._late_count = 0
        self._peak_stress = np.zeros(count)
        self._ductility = np.zeros(count)

    def read(self, *, late: bool) -> None:
        members = self._members
        response = self._response
        stress = np.zeros_like(self._late_sum)
        ductility = self._ductility
        for number, area, length, yield_strain in members.trusses:
            stress[number] = response(number + 1, "basicForce")[0] / area
            strain = abs(response(number + 1, "basicDeformation")[0]) / length
            ductility[number] = max(ductility[number], strain / yield_strain)
        if members.elastic:
            forces = np.array([response(number + 1, "basicForce") for number in members.elastic])
            stress[members.elastic, :, : members.unit_stresses.shape[2]] = (
                forces[:, _END_FORCES] @ members.unit_stresses
            )
        if members.sections:
            data = []
            for section in members.sections:
                data += response(section.member + 1, "section", str(section.point), "fiberData")
            fibres = np.array(data).reshape(-1, _FIBRE_DATA)
            stress[self._owners, self._ends] = fibres[self._places, _STRESS]
            strains = np.abs(fibres[self._places, _STRAIN]).max(axis=1)
            np.maximum.at(ductility, self._owners, strains / self._yield_strains)
        for number, words, yield_strains in members.laws:
            ductility[number] = np.max(np.abs(response(number + 1, *words)) / yield_strains, initial=ductility[number])

        np.maximum(self._peak_stress, np.abs(stress).max(axis=(1, 2)), out=self._peak_stress)
        if late:
            self._late_sum += stress
            self._late_count += 1

    def results(self) -> dict[str, Array]:
        residual = np.abs(self._late_sum).max(axis=(1, 2)) / max(self._late_count, 1)
        no_stress = np.where(self._members.has_stress, 0.0, np.nan)
        at_yield = np.where(self._members.can_yield, 1.0, np.inf)
        return member_results(self._peak_stress + no_stress, residual + no_stress, self._ductility, at_yield)


class DamperGauges:
    def __init__(self, ops: Any, tags: list[int | None]) -> None:
        """A damper that was taken out has no tag."""
        self._response = ops.eleResponse
        self._tags = tags
        self._start = self._values("basicDeformation")
        self._force = np.zeros(len(tags))
        self._stroke = np.zeros(len(tags))
        self._peak_force = np.zeros(len(tags))
        self._peak_stroke = np.zeros(len(tags))
        self._energy = np.zeros(len(tags))

    def _values(self, name: str) -> Array:
        return np.array([self._response(tag, name)[0] if tag else 0.0 for tag in self._tags])

    def read(self, *, counted: bool) -> None:
        force = self._values("basicForce")
        stroke = self._values("basicDeformation") - self._start
        if counted:
            self._energy += (force + self._force) / 2 * (stroke - self._stroke)
            np.maximum(self._peak_force, np.abs(force), out=self._peak_force)
            np.maximum(self._peak_stroke, np.abs(stroke), out=self._peak_stroke)
        self._force = force
        self._stroke = stroke

    def results(self) -> dict[str, Array]:
        return damper_results(self._peak_force, self._peak_stroke, self._energy)
