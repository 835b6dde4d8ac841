"""A frame's members and dampers as OpenSees elements. Member k has the tag k + 1, and the dampers follow."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.model import gravity, members
from structsim.model.fibres import fibres
from structsim.model.frame import FIXED_ENDS, Frame, Member

Command = tuple[Any, ...]

_HINGE = 1e4  # how much stiffer than its member a hinge is, in what it does not release
_TRACE_OF_TORSION = 1e-6  # of a released beam's own: the force-based element inverts it
_LEAST_HARDENING = 1e-6  # that element also inverts a section's tangent, which a fully plastic one would lack
_LOBATTO_POINTS = 3
_BENDING_DOFS = {"strong": 5, "weak": 6}  # in a member's own axes


class ElementScript:
    """Collects the commands for a frame's members. `spare` gives the tags of everything that they need besides."""

    def __init__(self, frame: Frame, spare: Iterator[int]) -> None:
        self._frame = frame
        self._shape = members.geometry(frame)
        self._spare = spare
        self._tags: dict[Any, int] = {}
        self._script: list[Command] = []

    def members(self, moduli: Array) -> list[Command]:
        """`moduli` is the share of its modulus that each member has. One without any is left out."""
        with_p_delta = gravity.columns(self._frame, self._shape) & self._frame.gravity
        for number in np.flatnonzero(moduli).tolist():
            member = self._frame.members[number]
            if member.truss and with_p_delta[number]:
                self._leaning_column(number, member, moduli[number])
            elif member.truss:
                self._truss(number, member, moduli[number])
            else:
                kind = "PDelta" if with_p_delta[number] else "Linear"
                web = self._shape.axes[number, 2].round(12) + 0.0  # so that parallel members share it, and -0 is 0
                add = self._fibre_beam if member.material.yield_stress else self._elastic_beam
                add(number, member, moduli[number], self._once("geomTransf", kind, *web))
        return self._script

    def _add(self, *command: Any) -> None:
        self._script.append(command)

    def _once(self, name: str, kind: str, *arguments: Any) -> int:
        """The tag of a definition that many members share."""
        key = name, kind, *arguments
        if key not in self._tags:
            self._tags[key] = next(self._spare)
            self._add(name, kind, self._tags[key], *arguments)
        return self._tags[key]

    def _spring(self, stiffness: float) -> int:
        return self._once("uniaxialMaterial", "Elastic", stiffness)

    def _material(self, member: Member, share: float, area: float = 1.0, length: float = 1.0) -> int:
        """From strain to stress or, with an area and a length, from a bar's stretch to its force."""
        steel = member.material
        stiffness = steel.modulus * share * area / length
        if steel.yield_stress is None:
            return self._spring(stiffness)
        hardening = steel.hardening or _LEAST_HARDENING
        return self._once("uniaxialMaterial", "Steel01", steel.yield_stress * area, stiffness, hardening)

    def _truss(self, number: int, member: Member, share: float) -> None:
        ends = member.start + 1, member.end + 1
        area = member.section.properties.area
        # Without -doRayleigh, it drops the stiffness part of the damping.
        self._add("element", "Truss", number + 1, *ends, area, self._material(member, share), "-doRayleigh", 1)

    def _leaning_column(self, number: int, member: Member, share: float) -> None:
        """`Truss` has no P-delta. A link has, in those sideways directions that it is given, here with no stiffness."""
        ends = member.start + 1, member.end + 1
        axial = self._material(member, share, member.section.properties.area, self._shape.length[number])
        materials = "-mat", axial, self._spring(0.0), self._spring(0.0), "-dir", 1, 2, 3
        orientation = "-orient", *self._shape.axes[number, 1]  # one vector is understood only at the end
        as_shears = "-pDelta", 0.0, 0.0, 0.0, 0.0  # the shares that its ends would carry as moments
        self._add("element", "twoNodeLink", number + 1, *ends, *materials, *as_shears, "-doRayleigh", *orientation)

    def _elastic_beam(self, number: int, member: Member, share: float, transformation: int) -> None:
        section = member.section.properties
        moduli = member.material.modulus * share, member.material.shear_modulus * share
        properties = section.area, *moduli, _torsion(member), section.strong, section.weak
        releases: Command = ()
        if member.release != FIXED_ENDS:
            releases = "-releasey", _release_code(member, "strong"), "-releasez", _release_code(member, "weak")
        ends = member.start + 1, member.end + 1
        self._add("element", "elasticBeamColumn", number + 1, *ends, *properties, transformation, *releases)

    def _fibre_beam(self, number: int, member: Member, share: float, transformation: int) -> None:
        modulus = member.material.modulus * share
        start = self._end(number, member.start + 1, member.release.start, modulus)
        end = self._end(number, member.end + 1, member.release.end, modulus)
        material = self._material(member, share)
        torsion = _torsion(member) or _TRACE_OF_TORSION * member.section.properties.torsion
        rigidity = member.material.shear_modulus * share * torsion
        key = member.section, material, rigidity
        if key not in self._tags:
            self._tags[key] = tag = next(self._spare)
            self._add("section", "Fiber", tag, "-GJ", rigidity)
            for area, y, z in fibres(member.section):
                self._add("fiber", y, z, area, material)
            self._add("beamIntegration", "Lobatto", tag, tag, _LOBATTO_POINTS)
        self._add("element", "forceBeamColumn", number + 1, start, end, transformation, self._tags[key])

    def _end(self, number: int, node: int, freed: tuple[str, ...], modulus: float) -> int:
        """A force-based element has no releases, so a released end gets a node of its own, held by stiff springs."""
        held_bending = [dof for moment, dof in _BENDING_DOFS.items() if moment not in freed]
        if len(held_bending) == len(_BENDING_DOFS):
            return node
        section = self._frame.members[number].section.properties
        length = self._shape.length[number]
        along, across, _ = self._shape.axes[number]
        tag = next(self._spare)
        sliding = self._spring(_HINGE * modulus * section.area / length)
        turning = self._spring(_HINGE * modulus * section.strong / length)
        springs = {1: sliding, 2: sliding, 3: sliding, 4: turning} | dict.fromkeys(held_bending, turning)
        self._add("node", tag, *self._frame.coordinates[node - 1])
        materials = "-mat", *springs.values(), "-dir", *springs
        self._add("element", "zeroLength", tag, node, tag, *materials, "-orient", *along, *across)
        return tag


def _torsion(member: Member) -> float:
    released = "torsion" in (*member.release.start, *member.release.end)
    return 0.0 if released else member.section.properties.torsion


def _release_code(member: Member, moment: str) -> int:
    """OpenSees's: 1 for the start, 2 for the end, and 3 for both."""
    return sum(code for code, freed in ((1, member.release.start), (2, member.release.end)) if moment in freed)


def damper_commands(frame: Frame, spare: Iterator[int]) -> Iterator[Command]:
    for tag, damper in enumerate(frame.dampers, start=len(frame.members) + 1):
        if not damper.coefficient:
            continue
        along = frame.coordinates[damper.end] - frame.coordinates[damper.start]
        across = np.cross(along, np.eye(3)[np.abs(along).argmin()])
        ends = damper.start + 1, damper.end + 1
        material = next(spare)
        yield "uniaxialMaterial", "ViscousDamper", material, damper.stiffness, damper.coefficient, damper.exponent
        yield "element", "twoNodeLink", tag, *ends, "-mat", material, "-dir", 1, "-orient", *across
