"""Pictures of a structure and of its modes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model.frame import FIXED_ENDS
from structsim.model.lines import lines_of
from structsim.model.places import Places, locate
from structsim.model.structure import Structure
from structsim.output.panels import Panels, panel, panels
from structsim.reports.drawing import BLUE, GREY, Canvas, Sketch, coordinates_of, draw
from structsim.settings import Count, OneOrMore, checked

_ALONG = np.linspace(0, 1, 9)[:, None]  # the points at which a bent member is drawn
_AMPLITUDE = 0.11  # of a mode, over the structure's size: plain to see, while the shape stays recognisable


def _sketch(structure: Structure) -> Sketch:
    if structure.assembly.coordinates is None:
        raise InputError("the structure has no coordinates to draw; give them with its matrices")
    no_lines = np.zeros((0, 2), int)
    return Sketch(structure.assembly.coordinates, *lines_of(structure) or (no_lines, no_lines))


@checked
def plot_structure(structure: Structure, sensors: OneOrMore[Places] | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw a structure, with its damaged members and its sensors marked.

    Args:
        structure: Any that has coordinates.
        sensors: The default is the structure's own.
        ax: The axes to draw on, 2D or 3D. By default they are a new figure's.
    """
    sketch = _sketch(structure)
    places = sensors or structure.sensors
    ax = panel(ax, width=5)
    positions = locate(structure.assembly, places).positions if places else np.zeros((0, 3))
    drawn = len(sketch.members)
    entries = draw(ax, sketch, structure.members[:drawn], structure.member_loss[:drawn], positions)
    if entries:
        ax.legend(handles=entries, frameon=False, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=3)
    return ax


@checked
def plot_modes(structure: Structure, modes: OneOrMore[Count] = (1, 2, 3), *, axes: Any = None) -> Panels:
    """Draw a structure's mode shapes. Without coordinates, a shape is drawn by the row of the matrices.

    Args:
        structure: Any structure.
        modes: Their numbers, counted from 1.
        axes: One for each mode, 2D or 3D. By default they are a new figure's.
    """
    found = structure.modes(max(modes))
    modes = [mode for mode in modes if mode <= len(found.frequencies)]
    if not modes:
        raise InputError(f"the structure has only {len(found.frequencies)} modes")
    grid = panels(axes, len(modes), 3, height=4.2, width=4 * min(len(modes), 3) + 1)
    for ax, mode in zip(grid, modes, strict=True):
        shape = found.shapes[:, mode - 1]
        if structure.assembly.coordinates is None:
            ax.plot(np.arange(1, len(shape) + 1), shape, marker=".")
            ax.set(xlabel="row of the matrices", ylabel="mode shape, of unit modal mass")
        else:
            _draw_mode(ax, structure, (structure.assembly.motion @ shape).reshape(-1, 6))
        ax.set_title(f"mode {mode}: {found.frequencies[mode - 1]:.4g} Hz", fontsize="medium")
    return grid


def _draw_mode(ax: Axes, structure: Structure, motion: Array) -> None:
    """motion is (node, 6)."""
    nodes, members, edges = _sketch(structure)
    canvas = Canvas(ax, nodes)
    along = {f"shape in {axis}, 1/√kg": values for axis, values in zip("xyz", motion[:, :3].T, strict=True)}
    canvas.state("node", {"node": structure.assembly.nodes, **coordinates_of(nodes), **along})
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
