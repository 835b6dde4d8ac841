"""Line drawings of a frame. On ordinary axes a 3D frame is projected, as seen from the south-east and above."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from structsim.arrays import Array
from structsim.output.numbers import Columns, state

_TURN = np.radians(32)  # not 45, at which a square grid's columns would hide each other
_TILT = np.radians(16)
_VIEW = np.array(
    [[np.cos(_TURN), np.sin(_TURN), 0], [-np.sin(_TURN) * np.sin(_TILT), np.cos(_TURN) * np.sin(_TILT), np.cos(_TILT)]]
)
GREY = "#9aa3ad"
BLUE = "#1f77b4"
_DARK_GREY = "#555555"
_PURPLE = "#7b3294"
_FLAT = 1e-9  # a thickness, over the structure's size, that is only rounding
_MOST_VECTOR_LINES = 2000  # more are drawn as an image, to keep a page small
_MOST_LOSS_ENTRIES = 5  # in a legend


class Sketch(NamedTuple):
    """The lines of a structure's picture."""

    nodes: Array  # (node, 3)
    members: Array  # (member, 2) node numbers
    edges: Array  # (edge, 2), of rigid bodies


def _plane_of(nodes: Array, size: float) -> list[int] | None:
    """The two axes of a 2D structure."""
    flat = np.ptp(nodes, axis=0) < _FLAT * size
    for normal in (1, 0, 2):
        if flat[normal]:
            return [axis for axis in range(3) if axis != normal]
    return None


class Canvas:
    """Axes, 2D or 3D, on which points in space are drawn."""

    def __init__(self, ax: Axes, nodes: Array) -> None:
        self.ax = ax
        self.size = float(np.ptp(nodes, axis=0).max()) or 1.0  # m
        self.weight = float(np.clip(12 / np.sqrt(len(nodes)), 0.25, 1.2))  # of lines: thinner where there are many
        self._view = np.eye(3)
        if ax.name == "3d":
            return
        plane = _plane_of(nodes, self.size)
        self._view = _VIEW if plane is None else np.eye(3)[plane]
        ax.set_aspect("equal", "datalim")
        ax.set_axis_off()
        self._compass(nodes, plane or [0, 1, 2])

    def _compass(self, nodes: Array, axes: list[int]) -> None:
        """Short lines along the axes, at the lower left."""
        seen = nodes @ self._view.T
        slender = np.ptp(seen[:, 1]) > 2 * np.ptp(seen[:, 0])  # then there is no room beside it
        origin = seen.min(axis=0) - self.size * np.array([0.0, 0.17] if slender else [0.22, 0.04])
        for axis in axes:
            tip = origin + 0.1 * self.size * self._view[:, axis]
            self.ax.plot(*np.transpose([origin, tip]), color="black", linewidth=0.6)
            self.ax.annotate(
                "xyz"[axis],
                tuple(tip + 0.35 * (tip - origin)),
                annotation_clip=False,
                fontsize="small",
                ha="center",
                va="center",
            )

    def lines(self, paths: Array, **style: Any) -> None:
        """paths is (line, point, 3)."""
        if not len(paths):
            return
        if self.ax.name == "3d":
            from mpl_toolkits.mplot3d.art3d import Line3DCollection

            self.ax.add_collection3d(Line3DCollection(paths, **style))  # type: ignore[attr-defined]
        else:
            self.ax.add_collection(
                LineCollection(list(paths @ self._view.T), rasterized=len(paths) > _MOST_VECTOR_LINES, **style)
            )
            self.ax.autoscale_view()

    def points(self, points: Array, **style: Any) -> None:
        self.ax.plot(*(points @ self._view.T).T, linestyle="none", **style)

    def state(self, series: str, columns: Columns) -> None:
        """Give the numbers of what is drawn, since the lines hold only a projection."""
        anchor = self.ax.add_artist(Artist())
        anchor.set_in_layout(False)
        state(anchor, {"series": series, **columns})

    def label(self, point: Array, text: str, **style: Any) -> None:
        place: Any = self._view @ point  # two coordinates, or three on 3D axes
        arguments: list[Any] = [*place, text]
        self.ax.text(*arguments, **style)


def coordinates_of(points: Array, prefix: str = "") -> Columns:
    """From (point, 3)."""
    return {f"{prefix}{axis}, m": values for axis, values in zip("xyz", points.T, strict=True)}


def ends_of(paths: Array) -> Columns:
    """From (member, 2, 3)."""
    return {**coordinates_of(paths[:, 0], "start "), **coordinates_of(paths[:, 1], "end ")}


def draw(ax: Axes, sketch: Sketch, names: Sequence[str], losses: Array, sensors: Array) -> list[Line2D]:
    """Draw members by their loss, and sensors at (sensor, 3). Returns legend entries for what is marked."""
    canvas = Canvas(ax, sketch.nodes)
    paths = sketch.nodes[sketch.members]
    canvas.state("member", {"member": names, **ends_of(paths), "loss of stiffness, %": 100 * losses})
    canvas.state("sensor", coordinates_of(sensors))
    lost = losses > 0
    altered = np.isnan(losses)
    canvas.lines(paths[~lost & ~altered], colors=GREY, linewidths=canvas.weight)
    canvas.lines(sketch.nodes[sketch.edges], colors=_DARK_GREY, linewidths=2 * canvas.weight)
    canvas.lines(paths[lost], colors=_loss_colour(losses[lost]), linewidths=2.4 * canvas.weight)
    canvas.lines(paths[altered], colors=_PURPLE, linewidths=2.4 * canvas.weight)
    _draw_short_links(canvas, paths, losses)
    if not len(sketch.members):
        canvas.points(sketch.nodes, marker=".", color=GREY)
    canvas.points(sensors, marker="o", markersize=4, color=BLUE)

    levels = np.unique(losses[lost].round(2))
    step = len(levels) // _MOST_LOSS_ENTRIES + 1
    entries = [Line2D([], [], color=_loss_colour(loss), lw=3, label=f"{loss:.0%} loss") for loss in levels[::step]]
    if altered.any():
        entries.append(Line2D([], [], color=_PURPLE, lw=3, label="altered"))
    if len(sensors):
        entries.append(Line2D([], [], color=BLUE, marker="o", markersize=4, lw=0, label="sensor"))
    return entries


def _draw_short_links(canvas: Canvas, paths: Array, losses: Array) -> None:
    """A hinge or a spring without length shows as a ring, in the colour of its loss."""
    short = np.abs(paths[:, 1] - paths[:, 0]).max(axis=1, initial=0) < _FLAT * canvas.size
    for loss in np.unique(losses[short].round(2)):
        if np.isnan(loss):
            chosen = np.isnan(losses)
            colour = _PURPLE
        else:
            chosen = losses.round(2) == loss
            colour = _loss_colour(loss) if loss else _DARK_GREY
        canvas.points(
            paths[short & chosen, 0], marker="o", markersize=6 * canvas.weight, color=colour, fillstyle="none"
        )


def _loss_colour(loss: Array | float) -> Any:
    """From orange to dark red. The scale's pale end is left out, so that a small loss still shows."""
    return colormaps["YlOrRd"](0.35 + 0.6 * loss)
