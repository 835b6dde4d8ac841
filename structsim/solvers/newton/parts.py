"""A structure split into what is linear, springs of one law each, and fibre beams."""

import functools
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.laws import Law
from structsim.laws.breathing_crack import BreathingCrack
from structsim.laws.elastic import Elastic
from structsim.laws.viscous_damper import ViscousDamper
from structsim.model import gravity, members
from structsim.model.forces import basic_rows, bending_planes, law_after_loss
from structsim.model.frame import Member
from structsim.model.members import BASIC, STRETCH, TURNS, TWIST
from structsim.model.patches import Patch, gauged_patch, in_layers, member_patches, point_count
from structsim.model.structure import Structure

_RELEASED = 1e10  # the flexibility of a released end, over that of its beam


class Spring(NamedTuple):
    """One law on a combination of its owner's basic deformations."""

    owner: int  # a member's number; the dampers follow the members
    combination: Array
    law: Law
    area: float = 0.0  # of the fibre that it stands for, if a truss's stress is read from it
    offset: float = 0.0  # the deformation that the owner's line load adds


class FibreBeam(NamedTuple):
    member: int
    planes: tuple[int, ...]
    patches: tuple[Patch, ...]
    gauged: int  # among the patches
    points: int
    length: float
    rigidity: Array  # the diagonal of its section's, at rest
    end_flexibility: Array  # by basic force
    load: Array  # N/m along its axes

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
        self.line_loads = gravity.line_loads(frame, self.shape)
        self.fixed_ends = gravity.fixed_end_forces(frame, self.shape)  # of the linear parts
        self.springs: list[Spring] = []
        self.beams: list[FibreBeam] = []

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
        patches = member_patches(member)
        gauged = gauged_patch(patches)
        for place, patch in enumerate(patches):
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
        self.linear[number] = 0.0
        self.linear[number, TWIST, TWIST] = self.elastic[number, TWIST, TWIST]
        self.fixed_ends[number] = 0.0
        planes = self.planes[number]
        given = member_patches(member)
        patches = [patch._replace(law=self._present(number, patch.law)) for patch in given]
        if len(planes) == 1:
            patches = [in_layers(patch, planes[0]) for patch in patches]

        length = float(self.shape.length[number])
        rigidity = members.section_rigidity(member).diagonal() * self.moduli[number]
        flexibility = members.joint_flexibility(member, length, member.loose or (0.0, 0.0)) / self.moduli[number]
        carried = members.carried(member)
        for plane in planes:
            released = [turn for turn in TURNS[plane] if turn not in carried]
            flexibility[released] = _RELEASED * length / rigidity[1 + plane]
        beam = FibreBeam(
            member=number,
            planes=planes,
            patches=tuple(patches),
            gauged=gauged_patch(given),
            points=point_count(member),
            length=length,
            rigidity=rigidity,
            end_flexibility=flexibility,
            load=self.line_loads[number],
        )
        self.beams.append(beam)


def _unit(deformation: int) -> Array:
    return np.eye(BASIC)[deformation]


@functools.lru_cache(maxsize=1024)
def _of_bar(law: Law, area: float, length: float) -> Law:
    return law.scaled(area, length)
