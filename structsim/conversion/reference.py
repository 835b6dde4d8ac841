"""What the script's own model does, in the script's own process: its periods, and a short history that yields it."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from structsim.arrays import Array, Sparse
from structsim.commands.allowed import Command
from structsim.commands.arguments import named, split
from structsim.commands.live import Dof, free_motion, numbered_dofs, tangent
from structsim.commands.script import ALGORITHM, Script
from structsim.errors import InputError
from structsim.solvers.opensees.child import Beat, Job, NodeOutput, analyse
from structsim.units import G

MODES = 3  # that are compared
_CYCLES = 3  # of the first mode, for which the ground shakes; one more is free vibration
_STEPS_A_CYCLE = 100
_ROOF_DRIFT = 0.015  # that an elastic model would reach. Frames yield at 1% or less
_AMPLIFICATION = 5.0  # of the roof's motion over the static one, for those cycles at resonance
_STRONGEST = 1.5 * G
_WITHOUT_HEIGHT = 0.5 * G  # for a model of springs, or a beam
_OVERTONE = 3.1  # times the first frequency: about a frame's second
_SECOND_COMPONENT = 0.7  # as a share of the first
_CHANNELS = 8  # the masses that move most, at which the history is kept
_TRACE = 1e-6  # of the largest mass. Scripts give such traces to directions that they do not mean to shake
_NO_MODE = 1e-6  # of the first mode's squared period. Faster ones come from traces of mass, or from rounding
_SPARE_VECTORS = 8  # beyond the modes wanted, which speed up subspace iteration
_SWEEPS = 60
_NO_MASS = "the model has no mass that can move; give it masses before its analysis, or use --masses-from-gravity"


class Reference(NamedTuple):
    """In SI units, and along our axes."""

    periods: Array
    dt: float
    ground: Array  # (direction, sample)
    directions: list[int]  # of the ground's motion, as our components
    places: list[tuple[int, int]]  # a node's tag, and our component
    displacements: Array  # (place, sample); it ends early if the model did not converge


def lowest_periods(mass: Sparse, stiffness: Sparse) -> Array:
    """By subspace iteration, which does not mind DOFs without mass, however few have any."""
    try:
        factor = splu(sparse.csc_array(stiffness))
    except RuntimeError:
        raise InputError("the model is a mechanism: its stiffness matrix is singular") from None
    carried = np.flatnonzero(mass.diagonal())
    if not len(carried):
        raise InputError(_NO_MASS)
    width = min(MODES + _SPARE_VECTORS, len(carried))
    vectors = np.zeros((mass.shape[0], width))
    moved = np.random.default_rng(0).normal(size=(len(carried), width))
    for _ in range(_SWEEPS):
        vectors[carried] = np.linalg.qr(moved).Q
        moved = factor.solve(mass @ vectors)[carried]
    values = np.linalg.eigvals(vectors[carried].T @ moved).real
    values = values[np.argsort(-np.abs(values))][:MODES]
    values = values[np.abs(values) > _NO_MODE * abs(values[0])]
    if (values < 0).any():
        raise InputError("the model is unstable: it has a mode of negative stiffness")
    return 2 * np.pi * np.sqrt(values)


def _live_periods(ops: Any) -> Array:
    """Not by `eigen`, which would replace the modes that the script damps."""
    basis = free_motion(ops, numbered_dofs(ops)).basis
    return lowest_periods(basis.T @ tangent(ops, mass=1.0) @ basis, basis.T @ tangent(ops, stiffness=1.0) @ basis)


def reference_of(ops: Any, script: Script, first_tag: int, beat: Beat) -> Reference:
    """Of the live model, which stands under its gravity. `first_tag` and those after it are free for patterns."""
    coordinates = script.coordinates
    swaying = _swaying_masses(ops, script)
    periods = _live_periods(ops)
    height = np.ptp([coordinates.point(ops.nodeCoord(tag))[coordinates.height_axis] for tag in script.node_dofs])
    dofs = sorted({dof.number for dof in swaying})
    ground = _ground_motion(periods[0], height)[: len(dofs)]
    dt = float(periods[0] / _STEPS_A_CYCLE)

    commands: list[Command] = []
    for tag, (dof, values) in enumerate(zip(dofs, ground, strict=True), first_tag):
        commands.append(("timeSeries", "Path", tag, "-dt", dt, "-values", *(values / coordinates.motion(dof)).tolist()))
        if doubles_ground_load(script):
            commands += [("pattern", "Plain", tag, tag), *_inertia_forces(ops, dof)]
        else:
            commands.append(("pattern", "UniformExcitation", tag, dof, "-accel", tag))
    weights = sparse.diags_array([coordinates.motion(dof.number) for dof in swaying]).tocsr()
    output = NodeOutput("displacement", [(dof.node, dof.number) for dof in swaying], weights)
    job = Job([*commands, *script.transient()], ALGORITHM, dt, ground.shape[1], 0.0, range(0), 0, [output])
    displacements = analyse(job, beat).outputs.T

    peaks = np.abs(displacements).max(axis=1)
    largest = [row for row in np.argsort(-peaks, kind="stable")[:_CHANNELS] if peaks[row] > _TRACE * peaks.max()]
    places = [(swaying[row].node, coordinates.component(swaying[row].number)[0]) for row in largest]
    directions = [coordinates.component(dof)[0] for dof in dofs]
    return Reference(periods, dt, ground, directions, places, displacements[largest])


def doubles_ground_load(script: Script) -> bool:
    """Whether it has a 2D elastic beam with mass, on which OpenSees 3.7 lets a UniformExcitation act twice."""
    beams = (command for command in named(script.commands, "element") if command[1] == "elasticBeamColumn")
    return script.coordinates.dimensions == 2 and any(any(split(beam).options.get("-mass", ())) for beam in beams)


def _inertia_forces(ops: Any, direction: int) -> list[Command]:
    """For a unit acceleration of the ground along this DOF."""
    dofs = numbered_dofs(ops)
    forces = -tangent(ops, mass=1.0) @ np.array([dof.number == direction for dof in dofs], float)
    by_node: dict[int, list[float]] = {}
    for dof, force in zip(dofs, forces.tolist(), strict=True):
        by_node.setdefault(dof.node, []).append(force)
    return [("load", node, *own) for node, own in by_node.items()]


def _swaying_masses(ops: Any, script: Script) -> list[Dof]:
    """The free, horizontal DOFs that have mass; or the vertical ones, if there are no others."""
    dofs = numbered_dofs(ops)
    masses = tangent(ops, mass=1.0).diagonal()
    supported = set(ops.getFixedNodes())
    held = [dof.node in supported and dof.number in ops.getFixedDOFs(dof.node) for dof in dofs]
    masses[[is_held or dof.direction not in "xyz" for dof, is_held in zip(dofs, held, strict=True)]] = 0.0
    if not masses.any():
        raise InputError(_NO_MASS)
    carried = [dof for dof, mass in zip(dofs, masses, strict=True) if mass > _TRACE * masses.max()]
    return [dof for dof in carried if dof.direction != script.coordinates.up] or carried


def _ground_motion(period: float, height: float) -> Array:
    """(2, sample): a swelling and fading sine at the first period, with an overtone."""
    peak = _WITHOUT_HEIGHT
    if height:
        peak = min(_ROOF_DRIFT * height * (2 * np.pi / period) ** 2 / _AMPLIFICATION, _STRONGEST)
    shaken = _CYCLES * _STEPS_A_CYCLE
    phase = 2 * np.pi * np.arange(shaken) / _STEPS_A_CYCLE
    first = np.sin(phase) + np.sin(_OVERTONE * phase) / 2
    second = _SECOND_COMPONENT * (np.cos(phase) + np.cos(_OVERTONE * phase) / 2)
    return np.pad(peak * np.hanning(shaken) * np.array([first, second]), ((0, 0), (0, _STEPS_A_CYCLE)))
