"""The forces and stresses that are followed at every step, and the results that they give."""

import functools
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels.newton.sparse import Entries
from structsim.kernels.newton.tables import Gauges, Snapshot
from structsim.kernels.simd import aligned_zeros
from structsim.model import members, spans
from structsim.model.forces import block_diagonal, end_force_blocks
from structsim.model.frame import Member
from structsim.model.members import BASIC, STRETCH
from structsim.model.patches import gauged_patch, member_patches
from structsim.solvers.newton.layout import BeamPlace, whole_vectors
from structsim.solvers.newton.model import NewtonModel
from structsim.solvers.results import damper_results

_ON_ENDS = 12  # forces and moments on a member's two ends
_SECTION_FORCES = [0, 4, 5]  # of an end's six: the axial force and the two moments
_DIRECTIONS = 16  # around a section, in which its outermost fibres are looked for


class Readings:
    """The readings are the members' end forces, the springs' forces, and the elastic members' stresses.

    Each force is kept once: one that is always zero is left out, and one that equals the other end's is shared.
    """

    def __init__(self, model: NewtonModel) -> None:
        self._model = model
        self._parts = parts = model.parts
        self._count = len(parts.frame.members)
        on_ends = self._end_forces()
        self._place = self._places(on_ends)  # (member, 12), with -1 for none
        _, kept = np.unique(self._place.ravel(), return_index=True)
        kept = kept[self._place.ravel()[kept] >= 0]

        self._gauged_springs = [(s, row) for s, row in model.layout.spring_rows if s.area or s.owner >= self._count]
        rows = [row for _, row in self._gauged_springs]
        springs = model.reading("force", sparse.eye_array(model.layout.deformations, format="csr")[rows])
        self._first_spring = len(kept)
        self._first_stress = len(kept) + len(rows)
        self._forces = Entries.of(sparse.vstack([on_ends[kept], springs]))
        self._stresses, self._stressed = self._stress_rows()

    def new_gauges(self) -> Gauges:
        layout = self._model.layout
        readings = whole_vectors(self._first_stress + len(self._stressed) + 1)  # the last stays zero, for place -1
        return Gauges(
            forces=self._forces,
            stresses=self._stresses,
            **{name: aligned_zeros(readings) for name in ("readings", "peak_reading", "late_reading")},
            **{name: aligned_zeros(layout.gauged_fibres) for name in ("peak_strain", "peak_stress", "late_stress")},
            **{name: aligned_zeros(layout.deformations) for name in ("peak_deformation", "work")},
            retried=np.zeros(1, np.int64),
            evaluations=np.zeros(1, np.int64),
        )

    def _end_forces(self) -> Sparse:
        """(12 member + force, value of a snapshot), with the signs of a section's forces."""
        parts = self._parts
        blocks = end_force_blocks(parts.shape)
        held_up = np.zeros((self._count, 2, 6))  # by the supports of a simple span
        held_up[:, :, :3] = -spans.support_loads(parts.frame, parts.shape)
        blocks[:, :6] *= -1
        held_up[:, 0] *= -1
        basic = self._model.basic_forces[: BASIC * self._count]
        rows = sparse.csr_array(block_diagonal(blocks) @ basic + self._model.under_gravity(held_up))
        rows.eliminate_zeros()
        return rows

    def _places(self, on_ends: Sparse) -> Array:
        rows = np.arange(on_ends.shape[0]).reshape(-1, 2, 6)
        differs = abs(on_ends[rows[:, 0].ravel()] - on_ends[rows[:, 1].ravel()]).sum(axis=1) > 0
        exists = (np.diff(on_ends.indptr) > 0).reshape(rows.shape)
        shared = exists[:, 1] & ~differs.reshape(-1, 6)
        exists[:, 1] &= ~shared
        place = np.where(exists, np.cumsum(exists).reshape(rows.shape) - 1, -1)
        place[:, 1][shared] = place[:, 0][shared]
        return place.reshape(-1, _ON_ENDS)

    def _stress_rows(self) -> tuple[Entries, Array]:
        """The stresses in the outermost fibres at both ends of each elastic member, and the member of each."""
        terms = []
        owners: list[int] = []
        for number, member in enumerate(self._parts.frame.members):
            if _has_no_stress(member) or not (member.is_linear or member.crack):
                continue
            weights = _outer_stresses(_without_place(member), self._parts.planes[number])
            ends = self._place[number].reshape(2, 6)[:, _SECTION_FORCES].tolist()
            for places in dict.fromkeys(map(tuple, ends)):
                for fibre in weights.tolist():
                    row = self._first_stress + len(owners)
                    terms += [(row, place, weight) for place, weight in zip(places, fibre, strict=True) if place >= 0]
                    owners.append(number)
        rows, columns, values = np.reshape(terms, (-1, 3)).T
        size = self._first_stress + len(owners) + 1
        matrix = sparse.csr_array((values, (rows.astype(int), columns.astype(int))), shape=(size, size))
        return Entries.of(matrix), np.array(owners, int)

    def results(self, gauges: Gauges, now: Snapshot, unloading: Snapshot) -> dict[str, Any]:
        """By the results' names. `unloading` has the stiffnesses with which the elements would give up their forces."""
        ductility, deformation = self._ductility(gauges)
        energy = self._dissipated(gauges, now, unloading)
        return {
            "peak_stress": self._largest_stress(gauges.peak_reading, gauges.peak_stress),
            "residual_stress": self._largest_stress(gauges.late_reading, gauges.late_stress),
            "ductility": ductility[: self._count],
            "yielded": ductility[: self._count] > 1,
            "peak_end_force": gauges.peak_reading[self._place].reshape(-1, 2, 6).max(axis=1),
            "peak_member_deformation": deformation[: self._count],
            "hysteretic_energy": energy[: self._count],
            **damper_results(self._damper_forces(gauges), deformation[self._count :], energy[self._count :]),
            "retried_steps": int(gauges.retried[0]),
        }

    @property
    def _owners(self) -> int:
        return self._count + len(self._parts.frame.dampers)

    def _largest_stress(self, readings: Array, fibres: Array) -> Array:
        """By member, at its ends, or at the stations with fibres that are nearest to them."""
        largest = np.where([_has_no_stress(member) for member in self._parts.frame.members], np.nan, 0.0)
        elastic = readings[self._first_stress : self._first_stress + len(self._stressed)]
        np.maximum.at(largest, self._stressed, np.abs(elastic))
        for reading, (spring, _) in enumerate(self._gauged_springs, start=self._first_spring):
            if spring.area:
                largest[spring.owner] = abs(readings[reading]) / spring.area
        for place in self._model.layout.beam_places:
            if gauged := [rows for rows in place.fibres if len(rows)]:
                largest[place.beam.member] = np.abs(fibres[np.append(gauged[0], gauged[-1])]).max()
        return largest

    def _damper_forces(self, gauges: Gauges) -> Array:
        forces = np.zeros(self._owners)
        for place, (spring, _) in enumerate(self._gauged_springs, start=self._first_spring):
            forces[spring.owner] = gauges.peak_reading[place]
        return forces[self._count :]

    def _ductility(self, gauges: Gauges) -> tuple[Array, Array]:
        """By member and damper: the ductility, and the peak deformation that it belongs to."""
        ductility = np.full(self._owners, np.nan)
        deformation = np.full(self._owners, np.nan)
        deformation[self._count :] = 0.0
        for spring, row in self._model.layout.spring_rows:
            owner = spring.owner
            is_truss = owner < self._count and not self._parts.shape.links[owner]
            if is_truss and not spring.area:
                continue
            peak = gauges.peak_deformation[row]
            own = peak / (spring.law.yield_strain or np.nan)
            if np.isnan(ductility[owner]) or own > ductility[owner]:
                ductility[owner] = own
                deformation[owner] = peak
        for place in self._model.layout.beam_places:
            beam = place.beam
            ductility[beam.member] = max(_station_ductilities(place, gauges), default=np.nan)
            carried = members.carried(self._parts.frame.members[beam.member])
            turns = [
                row for row, basic in zip(place.ends, beam.basics, strict=True) if basic in carried and basic != STRETCH
            ]
            deformation[beam.member] = gauges.peak_deformation[turns].max(initial=0.0)
        return ductility, deformation

    def _dissipated(self, gauges: Gauges, now: Snapshot, unloading: Snapshot) -> Array:
        """By member and damper: the work done on it, less what it would give back."""
        energy = np.zeros(self._owners)
        for spring, row in self._model.layout.spring_rows:
            stiffness = unloading.stiffness[row]
            stored = now.force[row] ** 2 / (2 * stiffness) if stiffness > 0 else 0.0
            energy[spring.owner] += gauges.work[row] - stored
        for place in self._model.layout.beam_places:
            forces = now.force[place.stations]
            flexibility = unloading.flexibility[place.flexibility]
            if place.beam.displacement_based:
                flexibility = np.linalg.inv(flexibility)
            stored = np.einsum("si,sij,sj->s", forces, flexibility, forces) / 2
            lengths = self._model.elements.length[place.stations[:, 0]]
            energy[place.beam.member] += lengths @ (gauges.work[place.stations].sum(axis=1) - stored)
        return np.maximum(energy, 0.0)


def _station_ductilities(place: BeamPlace, gauges: Gauges) -> Iterator[float]:
    """Of the gauged fibres, and of the laws of axial force, moment and shear, where they can yield."""
    beam = place.beam
    for cut, fibres, deformations in zip(beam.cuts, place.fibres, place.stations, strict=True):
        for number, (law, _, resultant) in enumerate(cut.patches):
            if number == cut.gauged and law.yield_strain:
                yield gauges.peak_strain[fibres].max() / law.yield_strain
            elif resultant is not None and law.yield_strain:
                yield gauges.peak_deformation[deformations[beam.resultants.index(resultant)]] / law.yield_strain


def _has_no_stress(member: Member) -> bool:
    return member.link is not None or member.section.has_no_fibres


def _without_place(member: Member) -> Member:
    """So that members of one section are alike."""
    return member._replace(name="", start=0, end=0, web=(0.0, 0.0, 0.0))


@functools.lru_cache(maxsize=1024)
def _outer_stresses(member: Member, planes: tuple[int, ...]) -> Array:
    """(fibre, 3): the stress in each outermost fibre of an elastic member, for its axial force and its two moments."""
    patches = member_patches(member)
    patch = patches[gauged_patch(patches)]
    levers = patch.levers
    levers[:, [1 + plane for plane in range(2) if plane not in planes]] = 0.0
    angles = 2 * np.pi * (np.arange(_DIRECTIONS) + 0.5) / _DIRECTIONS
    spread = np.abs(levers[:, 1:]).max(axis=0)
    outward = levers[:, 1:] / np.where(spread > 0, spread, 1.0) @ [np.cos(angles), np.sin(angles)]
    outermost = np.unique(levers[outward.argmax(axis=0)], axis=0)
    rigidity = members.section_rigidity(member._replace(stiffened=None))
    return patch.law.stiffness * outermost @ np.linalg.pinv(rigidity, hermitian=True)
