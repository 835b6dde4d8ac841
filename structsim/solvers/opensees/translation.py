"""A structure as OpenSees commands. Node k has the tag k + 1."""

import dataclasses
import sys
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model import gravity, members
from structsim.model.assembly import node_masses
from structsim.model.damping import Rayleigh
from structsim.model.frame import IN_PLANE, Frame, PointMass, Rigid
from structsim.model.structure import Structure
from structsim.solvers.opensees.elements import Command, ElementScript

_MODAL_LIMIT = 200  # nodes; OpenSees needs full matrices for modal damping
_SMALL = 600  # DOFs up to which a banded solver beats a sparse one
_PENALTY = 1e7  # times the largest stiffness: constraints hold to seven digits, and nine are left for the solution
_TRACE_OF_MASS = 1e-12  # of the largest. Under Penalty only ARPACK finds modes, and it needs mass on every DOF
_SPARSE = "Mumps" if sys.platform == "linux" else "UmfPack"
_TOLERANCE = 1e-8  # m, in the norm of a large model's correction; a small model's is a hundredth of that
_ITERATIONS = 50
_GRAVITY_STEPS = 2
_LEVEL = 1e-5  # m: a node this near to its diaphragm's height is moved onto it


def commands(structure: Structure, top: float = np.inf) -> list[Command]:
    """Builds the model, applies gravity and damping, and sets up a transient analysis that lacks only its load.

    OpenSees pays at every step for each mode that it damps, so a linear structure's modes over `top` Hz are left out.
    """
    frame = structure.frame
    if frame is None:
        raise InputError('OpenSees needs a structure of members, and this one came as matrices; use solver = "newmark"')
    if _has_modal_damping(structure) and len(frame.nodes) > _MODAL_LIMIT:
        raise InputError(
            f"OpenSees takes one damping ratio in every mode only up to {_MODAL_LIMIT} nodes; "
            "use Rayleigh damping, such as damping = { ratio = 0.02, modes = [1, 3] }"
        )
    penalised = _needs_penalty(structure, frame)
    spare = count(max(len(frame.nodes), len(frame.members) + len(frame.dampers)) + 1)
    solution = _solution(structure, penalised=penalised)

    script: list[Command] = [("wipe",), ("model", "basic", "-ndm", 3, "-ndf", 6)]
    script += _nodes(structure, frame, _TRACE_OF_MASS if penalised else 0.0)
    script += _rigid_bodies(frame)
    script += _ties(frame)
    offset_masses = [(mass, next(spare)) for mass in frame.masses if any(mass.offset)]
    script += _offset_masses(frame, offset_masses)
    elements = ElementScript(structure, spare)
    script += elements.members()
    transient = [*solution, algorithm(structure), ("integrator", "Newmark", 0.5, 0.25), ("analysis", "Transient")]
    modes = _damped_modes(structure, top, penalised=penalised)
    if modes and frame.gravity and any(member.section.concrete or member.section.fibres for member in frame.members):
        # Damping is that of the uncracked structure, so the modes are found before its weight cracks it.
        script += [*transient, *modes, ("wipeAnalysis",)]
        modes = []
    if frame.gravity:
        script += _gravity(frame, elements, solution)
    script += [*transient, *modes]
    if isinstance(structure.damping, Rayleigh):
        a, b = structure.rayleigh
        script.append(("rayleigh", a, 0.0, b, 0.0))  # on the initial stiffness
    if frame.damping:
        script += _mass_damping(frame, offset_masses)
        script += elements.given_damping()
    script += elements.dashpots()  # last, so that they carry no weight and get no Rayleigh damping
    return [tuple(map(_plain, command)) for command in script]


def algorithm(structure: Structure) -> Command:
    """The quickest that converges. Factoring a large model costs six iterations, so it is done once a step."""
    if not _iterates(structure):
        return "algorithm", "Linear", "-factorOnce"
    if structure.size > _SMALL:
        return "algorithm", "KrylovNewton", "-iterate", "noTangent"
    return "algorithm", "KrylovNewton"


def load_pattern(tag: int, forces: Array) -> list[Command]:
    """Forces (node, 6) that follow the time series of the same tag."""
    loads = [("load", node, *force) for node, force in enumerate(forces.tolist(), start=1) if any(force)]
    return [("pattern", "Plain", tag, tag), *loads]


def _iterates(structure: Structure) -> bool:
    return structure.nonlinear or structure.has_gravity or bool(len(structure.p_delta.members))


def _has_modal_damping(structure: Structure) -> bool:
    return bool(structure.damping) and not isinstance(structure.damping, Rayleigh)


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else value


def _needs_penalty(structure: Structure, frame: Frame) -> bool:
    """Transformation is the quickest handler of constraints, but it has two faults with nodes that follow others.

    Modal damping misses their masses. And if they are also fixed in some direction, iterations move them wrongly.
    """
    if frame.ties:  # it also loses mass along a chain of constraints
        return True
    followers = [node for body in frame.rigid for node in body.followers]
    if not followers:
        return False
    if not {body.leader for body in frame.rigid}.isdisjoint(followers):
        return True
    return _has_modal_damping(structure) or not _moving(structure, frame)[followers].all()


def _solution(structure: Structure, *, penalised: bool) -> list[Command]:
    """How the equations are formed and solved."""
    constraints: Command = "constraints", "Transformation"
    if penalised:
        penalty = _PENALTY * structure.stiffness_matrix().max()
        constraints = "constraints", "Penalty", penalty, penalty
    small = structure.size <= _SMALL
    system = "BandGeneral" if small else _SPARSE
    if _has_modal_damping(structure) and not _iterates(structure):
        system = "FullGeneral"
    return [
        constraints,
        ("numberer", "RCM" if small else "Plain"),
        ("system", system),
        ("test", "NormDispIncr", _TOLERANCE / 100 if small else _TOLERANCE, _ITERATIONS),
    ]


def _gravity(frame: Frame, elements: ElementScript, solution: list[Command]) -> list[Command]:
    steps = _GRAVITY_STEPS if frame.is_plain else gravity.STEPS
    return [
        ("timeSeries", "Linear", 1),
        *load_pattern(1, gravity.weights(frame)),
        *elements.span_loads(),
        *solution,
        ("algorithm", "KrylovNewton"),
        ("integrator", "LoadControl", 1 / steps),
        ("analysis", "Static"),
        ("analyze", steps),
        ("loadConst", "-time", 0.0),
        ("wipeAnalysis",),
    ]


def _damped_modes(structure: Structure, top: float, *, penalised: bool) -> list[Command]:
    """For modal damping: the command that finds the modes, and the one that damps them."""
    if not _has_modal_damping(structure):
        return []
    least_mass = 0.0 if structure.nonlinear else (2 * np.pi * top) ** -2
    modes = max(int(np.count_nonzero(structure.basis.masses > least_mass)), 1)
    ratios: Any = [structure.damping]
    if structure.damping_factors is not None:
        ratios = np.trim_zeros(structure.mode_ratios(modes), "b")
        modes = len(ratios)
    return [
        ("eigen", "-genBandArpack" if penalised else "-fullGenLapack", modes),
        ("modalDampingQ" if _iterates(structure) else "modalDamping", *ratios),  # Q: as a force
    ]


def _moving(structure: Structure, frame: Frame) -> Array:
    """(node, 6): the components that are DOFs, or that follow a leader."""
    moving = np.zeros(frame.fixed.shape, bool)
    moving.flat[structure.assembly.dofs] = True
    for body in frame.rigid:
        moving[np.ix_(body.followers, IN_PLANE if body.in_plane else range(6))] = True
    for tie in frame.ties or ():
        moving[tie.follower, list(tie.components)] = True
    return moving


def _bodies_followed(frame: Frame) -> dict[int, Rigid]:
    return {node: body for body in frame.rigid for node in body.followers}


def _nodes(structure: Structure, frame: Frame, trace_of_mass: float) -> Iterator[Command]:
    centred = dataclasses.replace(frame, masses=tuple(mass for mass in frame.masses if not any(mass.offset)))
    masses = node_masses(centred, members.geometry(frame)).diagonal().reshape(-1, 6)
    masses = masses + trace_of_mass * structure.assembly.mass.max()
    moving = _moving(structure, frame)
    followed = _bodies_followed(frame)
    for node, (x, y, z) in enumerate(frame.coordinates):
        body = followed.get(node)
        if body and body.in_plane:
            # OpenSees drops from a diaphragm any node whose height differs, even in the last digit.
            level = frame.coordinates[body.leader, 2]
            if abs(z - level) > _LEVEL:
                raise InputError(f"OpenSees needs node {frame.nodes[node]!r} at the height of the one that it follows")
            z = level
        yield "node", node + 1, x, y, z, "-mass", *masses[node]
        if not moving[node].all():
            yield "fix", node + 1, *(~moving[node]).astype(int)


def _rigid_bodies(frame: Frame) -> Iterator[Command]:
    for body in frame.rigid:
        followers = [node + 1 for node in body.followers]
        if body.in_plane:
            yield "rigidDiaphragm", 3, body.leader + 1, *followers
        else:
            yield from (("rigidLink", "beam", body.leader + 1, follower) for follower in followers)


def _ties(frame: Frame) -> Iterator[Command]:
    for leader, follower, components in frame.ties or ():
        yield "equalDOF", leader + 1, follower + 1, *(component + 1 for component in components)


def _offset_masses(frame: Frame, tagged: list[tuple[PointMass, int]]) -> Iterator[Command]:
    """OpenSees takes only diagonal masses, so a mass at an offset gets a node of its own."""
    followed = _bodies_followed(frame)
    for mass, tag in tagged:
        node = mass.node
        body = followed.get(node)
        if body and body.in_plane:
            raise InputError(f"OpenSees cannot offset a mass from {frame.nodes[node]!r}, which follows a rigid floor")
        leader = body.leader if body else node
        yield "node", tag, *(frame.coordinates[node] + mass.offset), "-mass", *mass.diagonal
        yield "rigidLink", "beam", leader + 1, tag


def _mass_damping(frame: Frame, offset_masses: list[tuple[PointMass, int]]) -> Iterator[Command]:
    """A region for each of the coefficients on the nodes' masses."""
    assert frame.damping
    by_tag = dict(enumerate(frame.damping.by_node.tolist(), start=1))
    by_tag |= {tag: by_tag[mass.node + 1] for mass, tag in offset_masses}
    for region, coefficient in enumerate(sorted(set(by_tag.values()) - {0.0}), start=1):
        tags = [tag for tag, own in by_tag.items() if own == coefficient]
        yield "region", region, "-nodeOnly", *tags, "-rayleigh", coefficient, 0.0, 0.0, 0.0
