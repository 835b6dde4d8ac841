"""A structure pushed sideways under displacement control: one way, or in growing cycles."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model.drift import floor_heights
from structsim.model.places import Direction, Places, free_directions, locate, unit_vector
from structsim.model.structure import Structure
from structsim.settings import Count, OneOrMore, PlainOr, Positive, Word, checked
from structsim.solvers.statics.curve import Pushover
from structsim.solvers.statics.loads import Force
from structsim.solvers.statics.pusher import Pusher
from structsim.solvers.stopping import check_stop

Pattern = Word[Literal["mode", "triangular", "uniform"]]
Drift = Annotated[Positive, Field(le=0.5)]
_DRIFT = 0.04  # of the roof, by default: most frames have formed their mechanism by half of it
_MOST_STEPS = 200_000
_NO_FORCE = 1e-9  # of a pattern's forces: a smaller sum is rounding
_AT_LIMIT = 1e-9  # of the step; keeps a whole number of steps from rounding up


@checked
def pushover(
    structure: Structure,
    *,
    drift: OneOrMore[Drift] | None = None,
    displacement: OneOrMore[Positive] | None = None,
    cycles: Count | None = None,
    direction: Direction | None = None,
    pattern: PlainOr[Pattern, OneOrMore[Force]] = "mode",
    node: str | None = None,
    steps: Count = 200,
) -> Pushover:
    """Load a structure with its weight, if it has gravity, and then push it with forces of a fixed pattern.

    Args:
        structure: One of members, with any damage that it should have.
        drift: How far the roof goes, over its height. The default is 0.04.
        displacement: In place of `drift`, how far it goes in m.
        cycles: Go to and fro this many times at each drift or displacement. Several of those imply one cycle each.
        direction: A name such as "x" or "-y", or a vector. The default is the first horizontal one.
        pattern: Forces in proportion to the masses ("uniform"), to those times their heights ("triangular"), or to
            those times the shape of the mode that moves most mass in the direction ("mode"); or a list of `Force`.
        node: The one whose displacement is controlled, in place of the top floor's mean. It needs `displacement`.
        steps: From rest to the largest displacement.

    Example:
        ```python
        import structsim as ss

        building = ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6], strengths=[1e6, 0.8e6])
        curve = ss.pushover(building, drift=0.01)
        print(curve.strength, curve.hinges[0])
        ```
    """
    if structure.script:
        raise InputError("a pushover needs our own solvers, and only OpenSees can run this model")
    if structure.frame is None:
        raise InputError("a pushover needs members, and a structure given as matrices has none; ss.static loads it")
    assembly = structure.assembly
    direction = direction or free_directions(assembly)[0]
    control = _control(structure, direction, node)
    height = floor_heights(assembly)[-1] if assembly.has_storeys and node is None else None
    amplitudes = _amplitudes(drift, displacement, height)
    targets = _targets(amplitudes, cycles, steps)
    forces = _unit_forces(structure, pattern, direction)

    pusher = Pusher(structure, forces, control)
    for change in np.diff(targets):
        check_stop()
        if not pusher.step(float(change)):
            return pusher.result(finished=False, height=height)
    return pusher.result(finished=True, height=height)


def _control(structure: Structure, direction: Direction, node: str | None) -> Array:
    """The weights of the DOFs in the controlled displacement."""
    assembly = structure.assembly
    if unit_vector(direction)[3:].any():
        raise InputError("a pushover goes along x, y, z or a vector")
    if node is None and not assembly.levels:
        raise InputError("the structure has no floors; name the node to push")
    site: dict[str, Any] = {"floors": assembly.levels[-1]} if node is None else {"nodes": node}
    located = locate(assembly, [Places(**site, directions=[direction])])
    control: Array = located.rows.toarray()[0]
    if not control.any():
        raise InputError(f"{located.names[0]} cannot move; choose another direction or node")
    return control


def _amplitudes(drift: Sequence[float] | None, displacement: Sequence[float] | None, height: float | None) -> Array:
    if drift and displacement:
        raise InputError("give only one of drift and displacement")
    if displacement:
        return np.array(displacement)
    if height is None:
        raise InputError("a drift is that of the roof; for a node, or without floors, give a displacement in m")
    return height * np.array(drift or [_DRIFT])


def _targets(amplitudes: Array, cycles: int | None, steps: int) -> Array:
    """The displacement at each step, from 0. Cycles end at 0 again."""
    if cycles is None and len(amplitudes) == 1:
        turns = [0.0, amplitudes[0]]
    else:
        peaks = np.repeat(amplitudes, cycles or 1)
        turns = [0.0, *np.column_stack([peaks, -peaks]).ravel(), 0.0]
    step = amplitudes.max() / steps
    counts = [math.ceil(abs(end - start) / step - _AT_LIMIT) for start, end in pairwise(turns)]
    if sum(counts) > _MOST_STEPS:
        raise InputError(f"{sum(counts):,} steps are past the limit of {_MOST_STEPS:,}; take fewer steps or cycles")
    legs = [np.linspace(*ends, count + 1)[1:] for ends, count in zip(pairwise(turns), counts, strict=True)]
    return np.concatenate([[0.0], *legs])


def _unit_forces(structure: Structure, pattern: str | Sequence[Force], direction: Direction) -> Array:
    """On the DOFs, with a sum of 1 N in the direction."""
    assembly = structure.assembly
    along = unit_vector(direction)[assembly.dofs % 6]  # the DOFs' motion when the whole structure moves by 1 m
    if not isinstance(pattern, str):
        forces = np.sum([force.on_dofs(assembly) for force in pattern], axis=0)
    elif pattern == "mode":
        inertia = assembly.mass @ structure.modes().shapes
        forces = inertia[:, np.abs(along @ inertia).argmax()]
    elif pattern == "triangular":
        assert assembly.coordinates is not None
        heights = assembly.coordinates[:, assembly.up]
        ground = heights.min() if assembly.ground_level is None else assembly.ground_level
        forces = assembly.mass @ (along * (heights[assembly.dofs // 6] - ground))
    else:
        forces = assembly.mass @ along
    total = along @ forces
    if abs(total) <= _NO_FORCE * np.abs(forces).sum():
        raise InputError(
            "the pattern's forces add up to nothing in the direction of the push; choose another of either"
        )
    return forces / total
