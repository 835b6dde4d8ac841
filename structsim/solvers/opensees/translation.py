"""A structure as OpenSees commands. Node k has the tag k + 1, and so has member k; dampers follow the members."""

import dataclasses
import sys
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from structsim.errors import InputError
from structsim.model import gravity, members
from structsim.model.assembly import node_masses
from structsim.model.damping import Rayleigh
from structsim.model.fibres import fibres
from structsim.model.frame import FIXED_ENDS, IN_PLANE, Frame, Member
from structsim.model.structure import Structure

Command = tuple[Any, ...]

_MODAL_LIMIT = 200  # nodes; OpenSees needs full matrices for modal damping
_SMALL = 600  # DOFs
_PENALTY = 1e7  # times the largest stiffness
_SPARSE = "Mumps" if sys.platform == "linux" else "UmfPack"
_HINGE = 1e4  # how much stiffer than its member a hinge is, in what it does not release
_TOLERANCE, _ITERATIONS = 1e-8, 50  # m


def commands(structure: Structure, top: float = np.inf) -> list[Command]:
    """Builds the model, applies gravity and damping, and sets up a transient analysis that lacks only its load.

    OpenSees pays at every step for each mode that it damps, so a linear structure's modes over `top` Hz are left out.
    """
    frame = structure.frame
    if frame is None:
        raise InputError('OpenSees needs a structure of members, and this one came as matrices; use solver = "newmark"')
    modal = bool(structure.damping) and not isinstance(structure.damping, Rayleigh)
    if modal and len(frame.nodes) > _MODAL_LIMIT:
        raise InputError(
            f"OpenSees takes one damping ratio in every mode only up to {_MODAL_LIMIT} nodes; "
            "use Rayleigh damping, such as damping = { ratio = 0.02, modes = [1, 3] }"
        )
    # Transformation is quickest, but it has two faults with nodes that follow others: modal damping misses their
    # masses, and if they are also fixed in some direction, iterations move them by the wrong amount.
    followers = [node for body in frame.rigid for node in body.followers]
    penalised = bool(followers) and (modal or not _moving(structure, frame)[followers].all())
    shape, spare = members.geometry(frame), count(max(len(frame.nodes), len(frame.members) + len(frame.dampers)) + 1)
    script: list[Command] = [
        ("wipe",),
        ("model", "basic", "-ndm", 3, "-ndf", 6),
        *_nodes(structure, frame, spare, 1e-12 * penalised),
    ]
    script += _Elements(frame, shape, spare).all(structure.moduli)
    small, penalty = structure.size <= _SMALL, _PENALTY * structure.stiffness_matrix().max()
    solution: list[Command] = [
        ("constraints", "Penalty", penalty, penalty) if penalised else ("constraints", "Transformation"),
        ("numberer", "RCM" if small else "Plain"),
        ("system", "FullGeneral" if modal and not _iterates(structure) else "BandGeneral" if small else _SPARSE),
        ("test", "NormDispIncr", _TOLERANCE / (100 if small else 1), _ITERATIONS),
    ]
    if frame.gravity:
        script += [("timeSeries", "Linear", 1), ("pattern", "Plain", 1, 1)]
        script += [("load", node, *load) for node, load in enumerate(gravity.weights(frame).tolist(), 1) if any(load)]
        script += [*solution, ("algorithm", "KrylovNewton"), ("integrator", "LoadControl", 0.5), ("analysis", "Static")]
        script += [("analyze", 2), ("loadConst", "-time", 0.0), ("wipeAnalysis",)]
    script += [*solution, algorithm(structure), ("integrator", "Newmark", 0.5, 0.25), ("analysis", "Transient")]
    if modal:
        slowest = 0.0 if structure.nonlinear else (2 * np.pi * top) ** -2
        script.append(
            (
                "eigen",
                "-genBandArpack" if penalised else "-fullGenLapack",
                max(np.count_nonzero(structure.basis.masses > slowest), 1),
            )
        )
        script.append(("modalDampingQ" if _iterates(structure) else "modalDamping", structure.damping))  # Q: as a force
    elif isinstance(structure.damping, Rayleigh):
        script.append(("rayleigh", structure.rayleigh[0], 0.0, structure.rayleigh[1], 0.0))  # on the initial stiffness
    return [tuple(map(_plain, command)) for command in (*script, *_dampers(frame, spare))]


def algorithm(structure: Structure) -> Command:
    """The quickest that converges. Factoring a large model costs six iterations, so it is done once a step."""
    if _iterates(structure) and structure.size > _SMALL:
        return "algorithm", "KrylovNewton", "-iterate", "noTangent"
    return ("algorithm", "KrylovNewton") if _iterates(structure) else ("algorithm", "Linear", "-factorOnce")


def _iterates(structure: Structure) -> bool:
    return structure.nonlinear or bool(structure.frame and structure.frame.gravity)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _moving(structure: Structure, frame: Frame) -> np.ndarray:
    """(node, 6): the components that are DOFs, or that follow a leader."""
    moving = np.zeros(frame.fixed.shape, bool)
    moving.flat[structure.assembly.dofs] = True
    for body in frame.rigid:
        moving[np.ix_(body.followers, IN_PLANE if body.in_plane else range(6))] = True
    return moving


def _nodes(structure: Structure, frame: Frame, spare: Iterator[int], trace: float) -> Iterator[Command]:
    """OpenSees takes only diagonal masses, so a mass at an offset gets a node of its own."""
    centred = dataclasses.replace(frame, masses=tuple(mass for mass in frame.masses if not any(mass.offset)))
    masses = node_masses(centred, members.geometry(frame)).diagonal().reshape(-1, 6)
    masses = masses + trace * structure.assembly.mass.max()  # under Penalty only ARPACK finds modes, given mass
    moving = _moving(structure, frame)
    followed = {node: body for body in frame.rigid for node in body.followers}
    for node, (point, mass) in enumerate(zip(frame.coordinates, masses, strict=True)):
        if (body := followed.get(node)) and body.in_plane:
            # OpenSees drops from a diaphragm any node whose height differs, even in the last digit.
            if abs(point[2] - frame.coordinates[body.leader, 2]) > 1e-5:
                raise InputError(f"OpenSees needs node {frame.nodes[node]!r} at the height of the one that it follows")
            point = np.append(point[:2], frame.coordinates[body.leader, 2])
        yield "node", node + 1, *point, "-mass", *mass
        if not moving[node].all():
            yield "fix", node + 1, *(~moving[node]).astype(int)
    for body in frame.rigid:
        if body.in_plane:
            yield "rigidDiaphragm", 3, body.leader + 1, *(node + 1 for node in body.followers)
        else:
            yield from (("rigidLink", "beam", body.leader + 1, node + 1) for node in body.followers)
    for node, mass, inertia, offset in (mass for mass in frame.masses if any(mass.offset)):
        body, tag = followed.get(node), next(spare)
        if body and body.in_plane:
            raise InputError(f"OpenSees cannot offset a mass from {frame.nodes[node]!r}, which follows a rigid floor")
        yield "node", tag, *(frame.coordinates[node] + offset), "-mass", mass, mass, mass, *inertia
        yield "rigidLink", "beam", (body.leader if body else node) + 1, tag


class _Elements:
    def __init__(self, frame: Frame, shape: members.Geometry, spare: Iterator[int]) -> None:
        self._frame, self._shape, self._spare = frame, shape, spare
        self._tags: dict[Any, int] = {}
        self._script: list[Command] = []

    def all(self, moduli: np.ndarray) -> list[Command]:
        leaning = gravity.columns(self._frame, self._shape) & self._frame.gravity
        for number, member in enumerate(self._frame.members):
            if moduli[number] and member.truss:
                area, material = member.section.properties.area, self._material(member, moduli[number])
                # Without -doRayleigh, a truss drops the stiffness part of the damping.
                self._add(
                    "element", "Truss", number + 1, member.start + 1, member.end + 1, area, material, "-doRayleigh", 1
                )
            elif moduli[number]:
                self._beam(number, member, moduli[number], "PDelta" if leaning[number] else "Linear")
        return self._script

    def _add(self, *command: Any) -> None:
        self._script.append(command)

    def _once(self, name: str, kind: str, *arguments: Any) -> int:
        """The tag of a definition that many members share."""
        if (key := (name, kind, *arguments)) not in self._tags:
            self._tags[key] = next(self._spare)
            self._add(name, kind, self._tags[key], *arguments)
        return self._tags[key]

    def _material(self, member: Member, share: float) -> int:
        steel = member.material
        if steel.yield_stress is None:
            return self._once("uniaxialMaterial", "Elastic", steel.modulus * share)
        return self._once("uniaxialMaterial", "Steel01", steel.yield_stress, steel.modulus * share, steel.hardening)

    def _beam(self, number: int, member: Member, share: float, geometry: str) -> None:
        area, strong, weak, torsion = member.section.properties
        modulus, shear = member.material.modulus * share, member.material.shear_modulus * share
        ends, axes = (member.release.start, member.release.end), self._shape.axes[number]
        torsion *= not any("torsion" in freed for freed in ends)
        turn = self._once("geomTransf", geometry, *axes[2].round(12) + 0.0)
        nodes = [member.start + 1, member.end + 1]
        if member.material.yield_stress is None:
            codes = [sum(bit for bit, freed in enumerate(ends, 1) if moment in freed) for moment in ("strong", "weak")]
            releases = () if member.release == FIXED_ENDS else ("-releasey", codes[0], "-releasez", codes[1])
            self._add(
                "element",
                "elasticBeamColumn",
                number + 1,
                *nodes,
                area,
                modulus,
                shear,
                torsion,
                strong,
                weak,
                turn,
                *releases,
            )
            return
        for side, freed in enumerate(ends):
            if {"strong", "weak"} & set(freed):
                nodes[side] = self._hinge(number, nodes[side], freed, modulus)
        material = self._material(member, share)
        rigidity = shear * (torsion or 1e-6 * member.section.properties.torsion)  # the element inverts it
        if (key := (member.section, material, rigidity)) not in self._tags:
            self._tags[key] = tag = next(self._spare)
            self._add("section", "Fiber", tag, "-GJ", rigidity)
            self._script += [("fiber", y, z, part, material) for part, y, z in fibres(member.section)]
            self._add("beamIntegration", "Lobatto", tag, tag, 3)
        self._add("element", "forceBeamColumn", number + 1, *nodes, turn, self._tags[key])

    def _hinge(self, number: int, node: int, freed: tuple[str, ...], modulus: float) -> int:
        """A force-based element has no releases, so its end gets a node of its own, held by stiff springs."""
        area, strong, *_ = self._frame.members[number].section.properties
        length, axes, tag = self._shape.length[number], self._shape.axes[number], next(self._spare)
        springs = [
            self._once("uniaxialMaterial", "Elastic", _HINGE * modulus * size / length) for size in (area, strong)
        ]
        held = [1, 2, 3, 4, *(dof for dof, moment in ((5, "strong"), (6, "weak")) if moment not in freed)]
        self._add("node", tag, *self._frame.coordinates[node - 1])
        materials = [springs[dof > 3] for dof in held]
        self._add(
            "element", "zeroLength", tag, node, tag, "-mat", *materials, "-dir", *held, "-orient", *axes[0], *axes[1]
        )
        return tag


def _dampers(frame: Frame, spare: Iterator[int]) -> Iterator[Command]:
    """They come last, so that they carry no weight and get no Rayleigh damping."""
    for tag, damper in enumerate(frame.dampers, len(frame.members) + 1):
        if damper.coefficient:
            along = frame.coordinates[damper.end] - frame.coordinates[damper.start]
            across, material = np.cross(along, np.eye(3)[np.abs(along).argmin()]), next(spare)
            yield "uniaxialMaterial", "ViscousDamper", material, damper.stiffness, damper.coefficient, damper.exponent
            yield (
                "element",
                "twoNodeLink",
                tag,
                damper.start + 1,
                damper.end + 1,
                "-mat",
                material,
                "-dir",
                1,
                "-orient",
                *across,
            )
