"""A frame's members, links and dampers as OpenSees elements. Member k has the tag k + 1, and the dampers follow."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from structsim.errors import InputError
from structsim.laws import Law, Twin
from structsim.laws.bilinear import Bilinear
from structsim.laws.elastic import Elastic
from structsim.model import gravity, members, spans
from structsim.model.forces import basic_rows, bending_planes, law_after_loss
from structsim.model.frame import FIXED_ENDS, Frame, Link, Member, Station
from structsim.model.links import SAME_POINT
from structsim.model.members import TURNS
from structsim.model.patches import STRONG, Patch, gauged_patch, in_layers, member_patches, patches, stations
from structsim.model.sections import Section
from structsim.model.structure import Structure

Command = tuple[Any, ...]

_HINGE = 1e4  # how much stiffer than its member a hinge is, in what it does not release
_TRACE = 1e-6  # of the bending stiffness, for a torsion or a bending that a beam lacks: its element inverts them
_LEAST_HARDENING = 1e-6  # that element also inverts a section's tangent, which a fully plastic one would lack
_ELEMENT_ITERATIONS = 50  # inside a force-based element. Its default of 10 is often too few once concrete softens
_ELEMENT_TOLERANCE = 1e-12  # J; its default
_MOST_SECTIONS = 10  # in its force-based element
_BASIC_FORCES = 0, 5, 3, 4, 1, 2  # the place of each of ours among a beam element's
_FIBRE_RESULTANTS = 4  # the axial force, two moments and torsion
_MOMENTS = "strong", "weak"
_FIRST_BENDING_DOF = 5  # in a member's own axes; that of the weak plane follows


class ElementScript:
    """Collects the commands for a frame's members. `spare` gives the tags of everything that they need besides."""

    def __init__(self, structure: Structure, spare: Iterator[int]) -> None:
        frame = structure.frame
        assert frame
        self._frame = frame
        self._moduli = structure.moduli
        self._intact = structure.intact
        self._shape = members.geometry(frame)
        self._planes = bending_planes(frame, basic_rows(frame, structure.assembly))
        self._spare = spare
        self._tags: dict[Any, int] = {}
        self._script: list[Command] = []
        self._by_member: dict[int, list[int]] = {}  # the tags of the elements that Rayleigh damping may act on

    def members(self) -> list[Command]:
        """All that carries the weight. A member that has lost all its modulus is left out."""
        self._script = []
        with_p_delta = gravity.columns(self._frame, self._shape)
        for number in np.flatnonzero(self._moduli).tolist():
            member = self._frame.members[number]
            first = len(self._script)
            if member.link:
                damped = member.link.damped or self._frame.damping is not None
                self._link(number + 1, number, link_laws(member.link, dashpots=False), damped=damped)
            elif member.truss:
                self._truss(number, member, leans=with_p_delta[number])
            else:
                kind = "PDelta" if with_p_delta[number] else "Linear"
                web = self._shape.axes[number, 2].round(12) + 0.0  # so that parallel members share it, and -0 is 0
                add = self._fibre_beam if member.has_fibres or member.stations else self._elastic_beam
                add(number, member, self._once("geomTransf", kind, *web))
            self._by_member[number] = [command[2] for command in self._script[first:] if command[0] == "element"]
        return self._script

    def given_damping(self) -> Iterator[Command]:
        """For the elements that `members` has made."""
        assert self._frame.damping
        for number, tags in self._by_member.items():
            initial, committed, current = self._frame.damping.by_member[number].tolist()
            if initial or committed or current:
                yield from (("setElementRayleighDampingFactors", tag, 0.0, current, initial, committed) for tag in tags)

    def dashpots(self) -> list[Command]:
        """The dampers, and the links' laws that depend on the velocity."""
        self._script = []
        for number in np.flatnonzero(self._moduli).tolist():
            link = self._frame.members[number].link
            if link:
                tag = next(self._spare) if link_laws(link, dashpots=False) else number + 1
                self._link(tag, number, link_laws(link, dashpots=True), damped=False)
        return [*self._script, *_damper_commands(self._frame, self._spare)]

    def span_loads(self) -> Iterator[Command]:
        for number, loads in spans.span_loads(self._frame, self._shape).items():
            for _, (along, across, along_web), at in loads:
                load = ("-beamUniform", across, along_web) if at is None else ("-beamPoint", across, along_web, at)
                yield "eleLoad", "-ele", number + 1, "-type", *load, along

    def stations(self, number: int) -> tuple[Station, ...]:
        return stations(self._frame.members[number], float(self._shape.length[number]))

    def fibres(self, number: int, section: Section) -> list[Patch]:
        """Of one of a beam's sections, as that lists them.

        In a 2D frame a layer needs only two. They stand apart, since the element inverts the whole section's stiffness.
        """
        member = self._frame.members[number]
        own = [patch._replace(law=self.law(number, patch.law)) for patch in patches(section, member.material)]
        if len(self._planes[number]) != 1 or member.is_plain:
            return own
        plane = self._planes[number][0]
        apart = np.zeros(3)
        apart[1 if plane == STRONG else 2] = np.sqrt(section.properties.area / 12)
        halves = [in_layers(patch, plane).fibres * [0.5, 1, 1] for patch in own]
        return [
            Patch(patch.law, np.vstack([half - apart, half + apart])) for patch, half in zip(own, halves, strict=True)
        ]

    def section_laws(self, number: int, section: Section) -> list[Law | None]:
        """The law of each deformation of that section, in OpenSees's order. Fibres and torsion stand as None."""
        added = self._resultants(number, section)
        if section.has_no_fibres:
            return [None if code == "T" else law for code, law in added.items()]
        return [None] * _FIBRE_RESULTANTS + list(added.values())

    def law(self, number: int, law: Law) -> Law:
        """One of a member's laws, after its loss."""
        return law_after_loss(law, float(self._moduli[number]), float(self._intact[number]))

    def _add(self, *command: Any) -> None:
        self._script.append(command)

    def _once(self, name: str, kind: str, *arguments: Any) -> int:
        """The tag of a definition that many members share."""
        key = name, kind, *arguments
        if key not in self._tags:
            self._tags[key] = next(self._spare)
            self._add(name, kind, self._tags[key], *arguments)
        return self._tags[key]

    def _twin(self, twin: Twin) -> int:
        return self._once("uniaxialMaterial", twin.name, *twin.arguments)

    def _spring(self, stiffness: float) -> int:
        return self._twin(Twin("Elastic", (stiffness,)))

    def _material(self, law: Law) -> int:
        if isinstance(law, Bilinear) and not law.hardening:
            law = law.changed("hardening", _LEAST_HARDENING)
        return self._twin(law.twin())

    def _link(self, tag: int, number: int, laws: Mapping[int, Law], *, damped: bool) -> None:
        """A link between nodes that stand apart has its own x along them, so the directions are turned to match."""
        if not laws:
            return
        member = self._frame.members[number]
        ends = member.start + 1, member.end + 1
        axes = self._shape.axes[number]
        materials = [self._material(self.law(number, law)) for law in laws.values()]
        chord = axes @ self._shape.chord[number]
        if np.abs(chord).max() < SAME_POINT:
            directions = "-mat", *materials, "-dir", *(direction + 1 for direction in laws)
            self._add(
                "element",
                "zeroLength",
                tag,
                *ends,
                *directions,
                "-doRayleigh",
                int(damped),
                "-orient",
                *axes[:2].ravel(),
            )
            return
        along = int(chord.argmax())
        turned = [direction - direction % 3 + (direction - along) % 3 + 1 for direction in laws]
        damping = ["-doRayleigh"] if damped else []
        orientation = "-orient", *axes[(along + 1) % 3]  # one vector is understood only at the end
        self._add("element", "twoNodeLink", tag, *ends, "-mat", *materials, "-dir", *turned, *damping, *orientation)

    def _truss(self, number: int, member: Member, *, leans: bool) -> None:
        """An element for each of its laws. The one that its stress is read from has its tag."""
        ends = member.start + 1, member.end + 1
        own = member_patches(member)
        for place, patch in enumerate(own):
            tag = number + 1 if place == gauged_patch(own) else next(self._spare)
            law = self.law(number, patch.law)
            area = float(patch.fibres[0, 0])
            if leans:
                self._leaning_column(tag, number, law.scaled(area, float(self._shape.length[number])))
            else:
                # Without -doRayleigh, it drops the stiffness part of the damping.
                self._add("element", "Truss", tag, *ends, area, self._material(law), "-doRayleigh", 1)

    def _leaning_column(self, tag: int, number: int, law: Law) -> None:
        """`Truss` has no P-delta. A link has, in those sideways directions that it is given, here with no stiffness."""
        member = self._frame.members[number]
        ends = member.start + 1, member.end + 1
        materials = "-mat", self._material(law), self._spring(0.0), self._spring(0.0), "-dir", 1, 2, 3
        orientation = "-orient", *self._shape.axes[number, 1]
        as_shears = "-pDelta", 0.0, 0.0, 0.0, 0.0  # the shares that its ends would carry as moments
        self._add("element", "twoNodeLink", tag, *ends, *materials, *as_shears, "-doRayleigh", *orientation)

    def _elastic_beam(self, number: int, member: Member, transformation: int) -> None:
        section = member.section.properties
        share = self._moduli[number]
        moduli = member.material.modulus * share, member.material.shear_modulus * share
        inertias = np.multiply((section.strong, section.weak), member.stiffened or 1.0)
        properties = section.area, *moduli, section.torsion if _twists(member) else 0.0, *inertias
        releases: Command = ()
        if member.release != FIXED_ENDS:
            releases = "-releasey", _release_code(member, "strong"), "-releasez", _release_code(member, "weak")
        ends = [self._end(number, end, ()) for end in range(2)]
        self._add("element", "elasticBeamColumn", number + 1, *ends, *properties, transformation, *releases)

    def _fibre_beam(self, number: int, member: Member, transformation: int) -> None:
        ends = self._end(number, 0, member.release.start), self._end(number, 1, member.release.end)
        iterations = ("-iter", _ELEMENT_ITERATIONS, _ELEMENT_TOLERANCE) if member.laws else ()
        kind = "forceBeamColumn"
        if member.displacement_based:
            kind = "dispBeamColumn"
            iterations = ()
        self._add("element", kind, number + 1, *ends, transformation, self._integration(number), *iterations)

    def _integration(self, number: int) -> int:
        member = self._frame.members[number]
        own = self.stations(number)
        if not member.stations and own[0].section == member.section:
            return self._once("beamIntegration", "Lobatto", self._section(number, member.section), len(own))
        if len(own) > _MOST_SECTIONS:
            raise InputError(f"OpenSees takes up to {_MOST_SECTIONS} points in a beam, and {member.name!r} has more")
        places, weights, sections = zip(*own, strict=True)
        tags = [self._section(number, section) for section in sections]
        return self._once("beamIntegration", "UserDefined", len(tags), *tags, *places, *weights)

    def _section(self, number: int, section: Section) -> int:
        """Laws of resultants stand alone in an Aggregator, or beside a section of fibres."""
        laws = self._resultants(number, section)
        added = [word for code, law in laws.items() for word in (self._material(law), code)]
        if section.has_no_fibres:
            return self._once("section", "Aggregator", *added)
        fibres = self._fibre_section(number, section)
        return self._once("section", "Aggregator", *added, "-section", fibres) if added else fibres

    def _fibre_section(self, number: int, section: Section) -> int:
        member = self._frame.members[number]
        torsion = self._twisting(number, section)
        key = section, member.material, self._moduli[number], self._planes[number], member.is_plain, torsion
        if key not in self._tags:
            own = self.fibres(number, section)
            materials = [self._material(patch.law) for patch in own]
            twisting = "-torsion", self._material(torsion)
            self._tags[key] = tag = next(self._spare)
            # OpenSees would move the axis to the centre of the fibres' areas.
            self._add("section", "Fiber", tag, *twisting, *(["-noCentroid"] if section.laws else []))
            for patch, material in zip(own, materials, strict=True):
                for area, y, z in patch.fibres:
                    self._add("fiber", y, z, area, material)
        return self._tags[key]

    def _resultants(self, number: int, section: Section) -> dict[str, Law]:
        """By OpenSees's codes: the laws of all that a section's fibres do not give."""
        laws: dict[str, Law] = {}
        if section.resultants and section.has_no_fibres:
            for code, law in zip(("P", "My", "Mz"), section.resultants.normal, strict=True):
                laws[code] = self.law(number, law) if law else self._trace(number)
            laws["T"] = self._twisting(number, section)
        if not self._frame.members[number].displacement_based:
            laws |= {code: self.law(number, law) for code, law in zip(("Vz", "Vy"), section.shears, strict=True) if law}
        return laws

    def _twisting(self, number: int, section: Section) -> Law:
        member = self._frame.members[number]
        law = section.twisting(member.material)
        return self.law(number, law) if law and _twists(member) else self._trace(number)

    def _trace(self, number: int) -> Law:
        bending = members.section_rigidity(self._frame.members[number]).diagonal()[1:].sum()
        return Elastic(stiffness=_TRACE * bending * self._moduli[number])

    def _end(self, number: int, end: int, freed: tuple[str, ...]) -> int:
        """The tag of the node at a beam's start (0) or end (1).

        An end that is loose or cracked, or freed of moments that its element cannot release, gets a node of its own.
        Springs hold that to the joint, and they are stiff in all other directions.
        """
        member = self._frame.members[number]
        node = (member.start, member.end)[end] + 1
        loose = bool(member.loose and member.loose[end])
        cracked = bool(member.crack) and members.cracked_turn(member) in (turns[end] for turns in TURNS)
        if not (loose or cracked or set(freed) & set(_MOMENTS)):
            return node
        length = self._shape.length[number]
        share = self._moduli[number]
        stretching, *bending = members.section_rigidity(member).diagonal() * share / length
        stiff = _HINGE * max(bending)
        springs = dict.fromkeys((1, 2, 3), self._spring(_HINGE * stretching)) | {4: self._spring(stiff)}
        flexibility = members.joint_flexibility(member, length, member.loose or (0.0, 0.0)) / share
        for plane, moment in enumerate(_MOMENTS):
            turn = TURNS[plane][end]
            closed = flexibility[turn] or 1 / stiff
            if cracked and turn == members.cracked_turn(member):
                springs[_FIRST_BENDING_DOF + plane] = self._crack(number, closed)
            elif moment not in freed:
                springs[_FIRST_BENDING_DOF + plane] = self._spring(1 / closed)
        along, across, _ = self._shape.axes[number]
        tag = next(self._spare)
        self._add("node", tag, *self._frame.coordinates[node - 1])
        materials = "-mat", *springs.values(), "-dir", *springs
        # Damping on a crack's closed stiffness would hold it shut.
        damping = "-doRayleigh", int(loose and not cracked)
        self._add("element", "zeroLength", tag, node, tag, *materials, *damping, "-orient", *along, *across)
        return tag

    def _crack(self, number: int, closed: float) -> int:
        """The spring of a cracked end, whose flexibility while it is closed is given. It opens as it turns back."""
        member = self._frame.members[number]
        assert member.crack
        turn = members.cracked_turn(member)
        of_beam = members.basic_stiffness(self._frame, self._shape)[number, turn, turn] * self._moduli[number]
        opened = closed + member.crack / (1 - member.crack) / of_beam
        return self._twin(Twin("Elastic", (1 / closed, 0.0, 1 / opened)))


def link_laws(link: Link, *, dashpots: bool) -> dict[int, Law]:
    """By direction: its laws that depend on the velocity, or those that do not."""
    return {direction: law for direction, law in enumerate(link.laws) if law and law.rate_dependent == dashpots}


def force_place(structure: Structure, number: int, basic: int) -> tuple[int, int]:
    """The element that has one of a member's basic forces, and the place of that among its own."""
    assert structure.frame
    member = structure.frame.members[number]
    if member.link:
        directions = list(link_laws(member.link, dashpots=False) or link_laws(member.link, dashpots=True))
        elements = 1 if len(directions) == len(member.laws) else 2
        place = directions.index(basic) if elements == 1 else 0
    else:
        elements = len(member_patches(member)) if member.truss else 1
        place = _BASIC_FORCES[basic]
    if elements > 1 or not structure.moduli[number]:
        raise InputError(f"{member.name!r} is not one element in OpenSees, so its force cannot be recorded there")
    return number + 1, place


def _twists(member: Member) -> bool:
    return "torsion" not in (*member.release.start, *member.release.end)


def _release_code(member: Member, moment: str) -> int:
    """OpenSees's: 1 for the start, 2 for the end, and 3 for both."""
    return sum(code for code, freed in ((1, member.release.start), (2, member.release.end)) if moment in freed)


def _damper_commands(frame: Frame, spare: Iterator[int]) -> Iterator[Command]:
    for tag, damper in enumerate(frame.dampers, start=len(frame.members) + 1):
        if not damper.coefficient:
            continue
        along = frame.coordinates[damper.end] - frame.coordinates[damper.start]
        across = np.cross(along, np.eye(3)[np.abs(along).argmin()])
        ends = damper.start + 1, damper.end + 1
        material = next(spare)
        yield "uniaxialMaterial", "ViscousDamper", material, damper.stiffness, damper.coefficient, damper.exponent
        yield "element", "twoNodeLink", tag, *ends, "-mat", material, "-dir", 1, "-orient", *across
