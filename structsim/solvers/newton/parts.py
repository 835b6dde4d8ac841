"""A structure split into what is linear, springs of one law each, and fibre beams."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.laws import Law
from structsim.laws.breathing_crack import BreathingCrack
from structsim.laws.elastic import Elastic
from structsim.laws.viscous_damper import ViscousDamper
from structsim.model import members, spans
from structsim.model.forces import basic_rows, bending_planes, law_after_loss
from structsim.model.frame import Member, SpanLoad, Station
from structsim.model.members import BASIC, NORMAL, STRETCH, TURNS, TWIST
from structsim.model.patches import Patch, gauged_patch, in_layers, member_patches, patches, stations
from structsim.model.sections import Section
from structsim.model.structure import Structure

_RELEASED = 1e10  # the flexibility of a released end, over that of its beam


class Spring(NamedTuple):
    """One law on a combination of its owner's basic deformations."""

    owner: int  # a member's number; the dampers follow the members
    combination: Array
    law: Law
    area: float = 0.0  # of the fibre that it stands for, if a truss's stress is read from it
    offset: float = 0.0  # the deformation that the owner's line load adds


class Cut(NamedTuple):
    """What a station is made of: a section's fibres or its laws of axial force and moment, or else its laws of shear.

    Shear is a station of its own, in which the shear forces take the place of the moments.
    """

    patches: tuple[Patch, ...]
    gauged: int | None  # the fibres whose stresses are read, among the patches
    rigidity: Array  # of the axial force and the two moments, at rest


class FibreBeam(NamedTuple):
    member: int
    planes: tuple[int, ...]
    displacement_based: bool
    end_flexibility: Array  # by basic force
    # By station:
    cuts: tuple[Cut, ...]
    lengths: Array  # that they stand for
    influence: Array  # (station, basic): the entry of b, or of B, in each basic force's column
    span_forces: Array  # (station, 3): from the loads between its ends

    @property
    def basics(self) -> list[int]:
        """The basic deformations that its fibres resist."""
        return [STRETCH, *(turn for plane in self.planes for turn in TURNS[plane])]

    @property
    def resultants(self) -> list[int]:
        """Which of the axial force and the two moments its stations have."""
        return [0, *(1 + plane for plane in self.planes)]


class FrameParts:
    """A member that has lost all its stiffness is in none of the three."""

    def __init__(self, structure: Structure) -> None:
        frame = structure.frame
        assert frame
        self.structure = structure
        self.frame = frame
        self.shape = members.geometry(frame)
        self.basic_rows = basic_rows(frame, structure.assembly)
        self.moduli = structure.moduli
        self.elastic = members.basic_stiffness(frame, self.shape) * self.moduli[:, None, None]
        self.linear = self.elastic.copy()  # (member, 6, 6): the part of each member's stiffness that never changes
        self.fixed_ends = spans.fixed_end_forces(frame, self.shape)  # of the linear parts
        self.springs: list[Spring] = []
        self.beams: list[FibreBeam] = []
        self._span_loads = spans.span_loads(frame, self.shape)
        self._cuts: dict[tuple[object, ...], tuple[Cut, Cut | None]] = {}

        self.planes = bending_planes(frame, self.basic_rows)
        for number, member in enumerate(frame.members):
            if member.is_linear or not self.moduli[number]:
                continue
            if member.link:
                self._add_link(number, member.link.laws)
            elif member.truss:
                self._add_truss(number, member)
            elif member.crack:
                self._add_crack(number, member)
            else:
                self._add_beam(number, member)
        for number, damper in enumerate(frame.dampers, start=len(frame.members)):
            if damper.coefficient:
                law = ViscousDamper(spring=damper.stiffness, coefficient=damper.coefficient, exponent=damper.exponent)
                self.springs.append(Spring(number, _unit(STRETCH), law))

    def _present(self, number: int, law: Law) -> Law:
        return law_after_loss(law, float(self.moduli[number]), float(self.structure.intact[number]))

    def _add_link(self, number: int, laws: tuple[Law | None, ...]) -> None:
        for direction, law in enumerate(laws):
            if law and not isinstance(law, Elastic):
                self.linear[number, direction, direction] = 0.0
                self.springs.append(Spring(number, _unit(direction), self._present(number, law)))

    def _add_truss(self, number: int, member: Member) -> None:
        self.linear[number] = 0.0
        own = member_patches(member)
        gauged = gauged_patch(own)
        for place, patch in enumerate(own):
            area = float(patch.fibres[0, 0])
            law = _of_bar(self._present(number, patch.law), area, float(self.shape.length[number]))
            self.springs.append(Spring(number, _unit(STRETCH), law, area if place == gauged else 0.0))

    def _add_crack(self, number: int, member: Member) -> None:
        """The moment at the cracked end is one term of the beam's energy, and the rest is that of a released beam."""
        turn = members.cracked_turn(member)
        stiffness = self.linear[number, turn, turn]
        combination = self.linear[number, turn] / stiffness
        moment = self.fixed_ends[number, turn]
        self.linear[number] -= stiffness * np.outer(combination, combination)
        self.fixed_ends[number] -= moment * combination
        law = BreathingCrack(stiffness=stiffness, opened=1 - (member.crack or 0.0))
        self.springs.append(Spring(number, combination, law, offset=moment / stiffness))

    def _add_beam(self, number: int, member: Member) -> None:
        length = float(self.shape.length[number])
        self.linear[number] = 0.0
        self._add_torsion(number, member, length)
        if not member.displacement_based:  # which takes its loads at its ends
            self.fixed_ends[number] = 0.0
        own = stations(member, length)
        cuts = [self._cuts_of(number, station.section) for station in own]
        tables = _station_tables(member, own, cuts, length, self._span_loads.get(number, ()))
        flexibility = self._end_flexibility(number, member, length)
        beam = FibreBeam(number, self.planes[number], bool(member.displacement_based), flexibility, *tables)
        self.beams.append(beam)

    def _add_torsion(self, number: int, member: Member, length: float) -> None:
        law = member.section.resultants and member.section.resultants.torsion
        if law and not isinstance(law, Elastic) and self.elastic[number, TWIST, TWIST]:
            self.springs.append(Spring(number, _unit(TWIST), _of_bar(self._present(number, law), 1.0, length)))
        else:
            self.linear[number, TWIST, TWIST] = self.elastic[number, TWIST, TWIST]

    def _end_flexibility(self, number: int, member: Member, length: float) -> Array:
        flexibility = members.joint_flexibility(member, length, member.loose or (0.0, 0.0))
        carried = members.carried(member)
        for plane in self.planes[number]:
            released = [turn for turn in TURNS[plane] if turn not in carried]
            flexibility[released] = _RELEASED * length / members.section_rigidity(member)[1 + plane, 1 + plane]
        return flexibility / self.moduli[number]

    def _cuts_of(self, number: int, section: Section) -> tuple[Cut, Cut | None]:
        """A section of a beam, and its shear if that can deform. Beams that are alike share them."""
        member = self.frame.members[number]
        left = self.moduli[number], self.structure.intact[number]
        key = section, member.material, self.planes[number], member.displacement_based, left
        if key not in self._cuts:
            shear = None if member.displacement_based else self._shear_cut(number, section)
            self._cuts[key] = self._normal_cut(number, section), shear
        return self._cuts[key]

    def _normal_cut(self, number: int, section: Section) -> Cut:
        member = self.frame.members[number]
        planes = self.planes[number]
        given = patches(section, member.material)
        used = [patch for patch in given if not patch.resultant or patch.resultant - 1 in planes]
        own = [patch._replace(law=self._present(number, patch.law)) for patch in used]
        if len(planes) == 1:
            own = [in_layers(patch, planes[0]) for patch in own]
        rigidity = members.section_rigidity(member, section).diagonal() * self.moduli[number]
        return Cut(tuple(own), None if section.has_no_fibres else gauged_patch(given), rigidity)

    def _shear_cut(self, number: int, section: Section) -> Cut | None:
        own = []
        rigidity = np.ones(NORMAL)  # any serves, where no force comes
        for plane in self.planes[number]:
            if law := section.shears[plane]:
                own.append(Patch.of_resultant(self._present(number, law), 1 + plane))
                rigidity[1 + plane] = own[-1].law.stiffness
        return Cut(tuple(own), None, rigidity) if own else None


def _station_tables(
    member: Member,
    own: Sequence[Station],
    cuts: Sequence[tuple[Cut, Cut | None]],
    length: float,
    loads: Sequence[SpanLoad],
) -> tuple[tuple[Cut, ...], Array, Array, Array]:
    """The cuts, lengths, influences and span forces of a beam's stations, and then of those for shear."""
    places = np.array([station.place for station in own])
    lengths = [station.weight * length for station in own]
    used = [normal for normal, _ in cuts]
    if member.displacement_based:
        influence = [members.section_strains(place, length).sum(axis=0) for place in places]
        return tuple(used), np.array(lengths), np.array(influence), np.zeros((len(own), NORMAL))
    rows = [members.section_forces(place, length) for place in places]
    forces = spans.span_forces(loads, length, places)
    influence = [b[:NORMAL].sum(axis=0) for b in rows]
    span_forces = list(forces[:, :NORMAL])
    for station, (_, shear) in enumerate(cuts):
        if shear is used[-1] and not loads:  # the shear is the same all along, so one station serves
            lengths[-1] += lengths[station]
        elif shear:
            deforms = np.isin([1, 2], [patch.resultant or 0 for patch in shear.patches])
            used.append(shear)
            lengths.append(lengths[station])
            influence.append(deforms @ rows[station][NORMAL:])
            span_forces.append(np.append(0.0, deforms * forces[station, NORMAL:]))
    return tuple(used), np.array(lengths), np.array(influence), np.array(span_forces)


def _unit(deformation: int) -> Array:
    return np.eye(BASIC)[deformation]


@functools.lru_cache(maxsize=1024)
def _of_bar(law: Law, area: float, length: float) -> Law:
    return law.scaled(area, length)
