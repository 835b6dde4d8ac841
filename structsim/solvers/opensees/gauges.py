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


class GaugedBeam(NamedTuple):
    member: int
    points: int
    fibres: int  # in its section
    chosen: range  # those that are read


class GaugedLink(NamedTuple):
    member: int
    yield_strains: list[float]  # of its element's laws; infinite where one cannot yield


@dataclass(frozen=True)
class GaugedMembers:
    """Stresses are taken at the fibres of both ends, where moments are largest."""

    trusses: list[GaugedTruss]
    elastic: list[int]  # member numbers
    unit_stresses: Array  # (elastic member, 3, fibre): what the axial force and the two moments add to a stress
    yielding: list[GaugedBeam]
    links: list[GaugedLink]
    is_link: Array  # by member
    yield_strain: Array  # by member: infinite if it cannot yield, and 1 for a link, whose ductility is read


def _fibre_places(beams: list[GaugedBeam], width: int) -> Array:
    """(beam, end, width): the chosen fibres among those of all ends in turn. They repeat, to fill the width."""
    places = np.zeros((len(beams), 2, width), int)
    first = 0
    for own, beam in zip(places, beams, strict=True):
        for end in own:
            end[:] = first + np.resize(beam.chosen, width)
            first += beam.fibres
    return places


class MemberGauges:
    def __init__(self, ops: Any, members: GaugedMembers) -> None:
        self._response = ops.eleResponse
        self._members = members
        count = len(members.yield_strain)
        widths = [len(beam.chosen) for beam in members.yielding]
        self._late_sum = np.zeros((count, 2, max([members.unit_stresses.shape[2], *widths])))
        self._yielding = [beam.member for beam in members.yielding]
        self._places = _fibre_places(members.yielding, self._late_sum.shape[2])
        self._late_count = 0
        self._peak_stress = np.zeros(count)
        self._peak_strain = np.zeros(count)

    def read(self, *, late: bool) -> None:
        members = self._members
        response = self._response
        stress = np.zeros_like(self._late_sum)
        strain = np.zeros_like(self._peak_strain)
        for number, area, length in members.trusses:
            stress[number] = response(number + 1, "basicForce")[0] / area
            strain[number] = abs(response(number + 1, "basicDeformation")[0]) / length
        if members.elastic:
            forces = np.array([response(number + 1, "basicForce") for number in members.elastic])
            stress[members.elastic, :, : members.unit_stresses.shape[2]] = (
                forces[:, _END_FORCES] @ members.unit_stresses
            )
        if members.yielding:
            data = []
            for beam in members.yielding:
                data += response(beam.member + 1, "section", "1", "fiberData")
                data += response(beam.member + 1, "section", str(beam.points), "fiberData")
            fibres = np.array(data).reshape(-1, _FIBRE_DATA)
            stress[self._yielding] = fibres[self._places, _STRESS]
            strain[self._yielding] = np.abs(fibres[self._places, _STRAIN]).max(axis=(1, 2))
        for number, yield_strains in members.links:
            strain[number] = np.max(np.abs(response(number + 1, "basicDeformation")) / yield_strains)

        np.maximum(self._peak_stress, np.abs(stress).max(axis=(1, 2)), out=self._peak_stress)
        np.maximum(self._peak_strain, strain, out=self._peak_strain)
        if late:
            self._late_sum += stress
            self._late_count += 1

    def results(self) -> dict[str, Array]:
        residual = np.abs(self._late_sum).max(axis=(1, 2)) / max(self._late_count, 1)
        no_stress = np.where(self._members.is_link, np.nan, 0.0)
        return member_results(
            self._peak_stress + no_stress, residual + no_stress, self._peak_strain, self._members.yield_strain
        )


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
