"""What members and dampers go through in a run, read from OpenSees at each step of the load."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.solvers.results import damper_results, member_results


@dataclass(frozen=True)
class Members:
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
    def __init__(self, ops: Any, members: Members) -> None:
        self._response, self._members = ops.eleResponse, members
        shape = len(members.length), 2, members.fibres.shape[2]
        self._strain, self._stress, self._late = np.zeros(shape), np.zeros(shape), np.zeros(shape)
        self._peak_stress, self._peak_strain, self._late_count = np.zeros(shape[0]), np.zeros(shape[0]), 0
        self._modulus = members.modulus[:, None, None]
        self._slope = (members.hardening * members.modulus)[:, None, None]
        self._half_band = ((1 - members.hardening) * members.yield_stress)[:, None, None]

    def read(self, *, late: bool) -> None:
        members, response = self._members, self._response
        sections = np.zeros((len(members.length), 2, 3))
        if chosen := members.trusses:
            sections[chosen, :, 0] = (
                np.array([response(k + 1, "deformation") for k in chosen]) / members.length[chosen, None]
            )
        if chosen := members.elastic:
            forces = np.array([response(k + 1, "basicForce") for k in chosen])  # N, Mz and My at each end, T
            sections[chosen] = forces[:, [[0, 1, 3], [0, 2, 4]]] / members.rigidity[chosen, None]
        if chosen := members.yielding:
            ends = [response(k + 1, "section", end, "deformation")[:3] for k in chosen for end in ("1", "3")]
            sections[chosen] = np.reshape(ends, (-1, 2, 3))
        strain = sections @ members.fibres
        # Bilinear steel with kinematic hardening: elastic, within a band around the hardening line.
        centre = self._slope * strain
        trial = self._stress + self._modulus * (strain - self._strain)
        self._strain, self._stress = strain, np.clip(trial, centre - self._half_band, centre + self._half_band)
        np.maximum(self._peak_stress, np.abs(self._stress).max(axis=(1, 2)), out=self._peak_stress)
        np.maximum(self._peak_strain, np.abs(strain).max(axis=(1, 2)), out=self._peak_strain)
        if late:
            self._late += self._stress
            self._late_count += 1

    def results(self) -> dict[str, Array]:
        residual = np.abs(self._late).max(axis=(1, 2)) / max(self._late_count, 1)
        members = self._members
        return member_results(self._peak_stress, residual, self._peak_strain * members.modulus, members.yield_stress)


class DamperGauges:
    def __init__(self, ops: Any, tags: list[int | None]) -> None:
        """A damper that was taken out has no tag."""
        self._response, self._tags = ops.eleResponse, tags
        self._start = self._values("basicDeformation")
        self._force, self._stroke, self._peak_force, self._peak_stroke, self._energy = np.zeros((5, len(tags)))

    def _values(self, name: str) -> Array:
        return np.array([self._response(tag, name)[0] if tag else 0.0 for tag in self._tags])

    def read(self, *, counted: bool) -> None:
        force, stroke = self._values("basicForce"), self._values("basicDeformation") - self._start
        if counted:
            self._energy += (force + self._force) / 2 * (stroke - self._stroke)
            np.maximum(self._peak_force, np.abs(force), out=self._peak_force)
            np.maximum(self._peak_stroke, np.abs(stroke), out=self._peak_stroke)
        self._force, self._stroke = force, stroke

    def results(self) -> dict[str, Array]:
        return damper_results(self._peak_force, self._peak_stroke, self._energy)
