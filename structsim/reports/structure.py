"""Pictures of a structure and of its modes."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model.frame import FIXED_ENDS
from structsim.model.lines import lines_of
from structsim.model.places import Places, locate
from structsim.model.structure import Structure
from structsim.reports.drawing import BLUE, GREY, Canvas, Sketch, draw
from structsim.settings import Count, OneOrMore, checked

_ALONG = np.linspace(0, 1, 9)[:, None]  # the points at which a bent member is drawn
_AMPLITUDE = 0.11  # of a mode, over the structure's size: plain to see, while the shape stays recognisable


def _new_axes(count: int) -> list[Axes]:
    from matplotlib import pyplot

    columns = min(count, 3)
    rows = math.ceil(count / columns)
    figure = pyplot.figure(figsize=(4 * columns + 1, 4.5 * rows), layout="constrained")
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _sketch(structure: Structure) -> Sketch:
    if structure.assembly.coordinates is None:
        raise InputError("the structure has no coordinates to draw; give them with its matrices")
    no_lines = np.zeros((0, 2), int)
    return Sketch(structure.assembly.coordinates, *lines_of(structure) or (no_lines, no_lines))


@checked
def plot_structure(structure: Structure, sensors: OneOrMore[Places] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a structure, with its damaged members and the sensors (by default its own) marked. Axes may be 2D or 3D."""
    sketch = _sketch(structure)
    places = sensors or structure.sensors
    ax = ax or _new_axes(1)[0]
    positions = locate(structure.assembly, places).positions if places else np.zeros((0, 3))
    entries = draw(ax, sketch, structure.member_loss[: len(sketch.members)], positions)
    if entries:
        ax.legend(handles=entries, frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3)
    return ax


@checked
def plot_modes(structure: Structure, modes: OneOrMore[Count] = (1, 2, 3), *, axes: Any = None) -> Sequence[Axes]:
    """Draw mode shapes, counted from 1, one on each of the axes. Without coordinates, a shape is drawn by row."""
    found = structure.modes(max(modes))
    modes = [mode for mode in modes if mode <= len(found.frequencies)]
    if not modes:
        raise InputError(f"the structure has only {len(found.frequencies)} modes")
    given = _new_axes(len(modes)) if axes is None else list(np.ravel(axes))
    if len(given) < len(modes):
        raise InputError(f"{len(modes)} modes need as many axes, not {len(given)}")
    for ax, mode in zip(given, modes, strict=False):
        shape = found.shapes[:, mode - 1]
        if structure.assembly.coordinates is None:
            ax.plot(np.arange(1, len(shape) + 1), shape, marker=".")
            ax.set(xlabel="row of the matrices", ylabel="shape")
        else:
            _draw_mode(ax, structure, (structure.assembly.motion @ shape).reshape(-1, 6))
        ax.set_title(f"mode {mode}: {found.frequencies[mode - 1]:.4g} Hz", fontsize="medium")
    return given


def _draw_mode(ax: Axes, structure: Structure, motion: Array) -> None:
    """motion is (node, 6)."""
    nodes, members, edges = _sketch(structure)
    canvas = Canvas(ax, nodes)
    chords = np.diff(nodes[members], axis=1)
    start = motion[members[:, :1]]
    end = motion[members[:, 1:]]
    moved = (1 - _ALONG) * start[..., :3] + _ALONG * end[..., :3]
    if structure.frame:
        # A beam's cubic, from how far each end turns off the chord.
        bent = np.array([not m.truss and m.release == FIXED_ENDS for m in structure.frame.members])[:, None, None]
        slip = end[..., :3] - start[..., :3]
        squared_lengths = np.where(bent, (chords**2).sum(axis=2, keepdims=True), 1.0)  # a link may have no length
        slip -= chords * (slip * chords).sum(axis=2, keepdims=True) / squared_lengths
        first, second = (np.cross(at[..., 3:], chords) - slip for at in (start, end))
        moved += np.where(bent, _ALONG * (1 - _ALONG) * ((1 - _ALONG) * first - _ALONG * second), 0.0)
    largest = max(np.abs(moved).max(initial=0), np.abs(motion[:, :3]).max())
    scale = _AMPLITUDE * canvas.size / largest if largest else 0.0
    shifted = nodes + scale * motion[:, :3]
    canvas.lines(nodes[np.vstack([members, edges])], colors=GREY, linewidths=canvas.weight / 2, alpha=0.6)
    canvas.lines(nodes[members[:, :1]] + _ALONG * chords + scale * moved, colors=BLUE, linewidths=canvas.weight)
    canvas.lines(shifted[edges], colors=BLUE, linewidths=2 * canvas.weight)
    if not len(members):
        canvas.points(nodes, marker=".", color=GREY)
        canvas.points(shifted, marker=".", color=BLUE)
