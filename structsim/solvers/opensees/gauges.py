"""What members and dampers go through in a run, read from OpenSees at each step of the load."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.solvers.results import damper_results, member_results

# A beam's basic forces are N, Mz at each end, My at each end, and T. These are N, Mz and My, for each end.
_END_FORCES = [[0, 1, 3], [0, 2, 4]]
_END_SECTIONS = "1", "3"  # of three Lobatto points


@dataclass(frozen=True)
class GaugedMembers:
    """Stresses are taken at the fibres of both ends, where moments are largest."""

    trusses: list[int]  # member numbers, by the element that stands for them
    elastic: list[int]
    yielding: list[int]
    length: Array
    rigidity: Array  # (member, 3): EA, and EI weak and strong
    fibres: Array  # (member, 3, fibre): what the axial strain and the two curvatures add to a fibre's strain
    modulus: Array
    yield_stress: Array  # infinite for an elastic member
    hardening: Array


class MemberGauges:
    def __init__(self, ops: Any, members: GaugedMembers) -> None:
        self._response = ops.eleResponse
        self._members = members
        count = len(members.length)
        by_fibre = count, 2, members.fibres.shape[2]
        self._strain = np.zeros(by_fibre)
        self._stress = np.zeros(by_fibre)
        self._late_sum = np.zeros(by_fibre)
        self._late_count = 0
        self._peak_stress = np.zeros(count)
        self._peak_strain = np.zeros(count)
        self._modulus = members.modulus[:, None, None]
        self._slope = (members.hardening * members.modulus)[:, None, None]
        self._half_band = ((1 - members.hardening) * members.yield_stress)[:, None, None]

    def read(self, *, late: bool) -> None:
        strain = self._section_deformations() @ self._members.fibres
        # Bilinear steel with kinematic hardening: elastic, within a band around the hardening line.
        centre = self._slope * strain
        trial = self._stress + self._modulus * (strain - self._strain)
        self._stress = np.clip(trial, centre - self._half_band, centre + self._half_band)
        self._strain = strain
        np.maximum(self._peak_stress, np.abs(self._stress).max(axis=(1, 2)), out=self._peak_stress)
        np.maximum(self._peak_strain, np.abs(strain).max(axis=(1, 2)), out=self._peak_strain)
        if late:
            self._late_sum += self._stress
            self._late_count += 1

    def _section_deformations(self) -> Array:
        """(member, end, 3): the axial strain and the two curvatures."""
        members = self._members
        response = self._response
        sections = np.zeros((len(members.length), 2, 3))
        if members.trusses:
            stretch = np.array([response(number + 1, "basicDeformation")[0] for number in members.trusses])
            sections[members.trusses, :, 0] = (stretch / members.length[members.trusses])[:, None]
        if members.elastic:
            forces = np.array([response(number + 1, "basicForce") for number in members.elastic])
            sections[members.elastic] = forces[:, _END_FORCES] / members.rigidity[members.elastic, None]
        if members.yielding:
            ends = [
                response(number + 1, "section", end, "deformation")[:3]
                for number in members.yielding
                for end in _END_SECTIONS
            ]
            sections[members.yielding] = np.reshape(ends, (-1, 2, 3))
        return sections

    def results(self) -> dict[str, Array]:
        members = self._members
        residual = np.abs(self._late_sum).max(axis=(1, 2)) / max(self._late_count, 1)
        return member_results(self._peak_stress, residual, self._peak_strain * members.modulus, members.yield_stress)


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
