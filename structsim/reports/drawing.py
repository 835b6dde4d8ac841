"""Line drawings of a frame. On ordinary axes a 3D frame is projected, as seen from the south-east and above."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.lines import Line2D

from structsim.arrays import Array

_TURN, _TILT = np.radians(32), np.radians(16)
_VIEW = np.array(
    [[np.cos(_TURN), np.sin(_TURN), 0], [-np.sin(_TURN) * np.sin(_TILT), np.cos(_TURN) * np.sin(_TILT), np.cos(_TILT)]]
)
GREY, _SENSOR, _ALTERED = "#9aa3ad", "#1f77b4", "#7b3294"


class Sketch(NamedTuple):
    nodes: Array  # (node, 3)
    members: Array  # (member, 2) node numbers
    edges: Array  # (edge, 2), of rigid bodies


class Canvas:
    def __init__(self, ax: Axes, nodes: Array) -> None:
        self.ax, self.size = ax, float(np.ptp(nodes, axis=0).max()) or 1.0
        flat = np.ptp(nodes, axis=0) < 1e-9 * self.size
        planar = [0, 2] if flat[1] else [1, 2] if flat[0] else [0, 1] if flat[2] else None
        self._view = np.eye(3) if ax.name == "3d" else _VIEW if planar is None else np.eye(3)[planar]
        self.weight = float(np.clip(12 / np.sqrt(len(nodes)), 0.25, 1.2))
        if ax.name != "3d":
            ax.set_aspect("equal", "datalim")
            ax.set_axis_off()
            self._compass(nodes, "xyz" if planar is None else "".join("xyz"[axis] for axis in planar))

    def _compass(self, nodes: Array, names: str) -> None:
        seen = nodes @ self._view.T
        slender = np.ptp(seen[:, 1]) > 2 * np.ptp(seen[:, 0])  # then there is no room beside it
        origin = seen.min(axis=0) - self.size * np.array([0.0, 0.17] if slender else [0.22, 0.04])
        for name in names:
            tip = origin + 0.1 * self.size * self._view[:, "xyz".index(name)]
            self.ax.plot(*np.transpose([origin, tip]), color="black", linewidth=0.6)
            self.ax.annotate(
                name,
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
            self.ax.add_collection(LineCollection(list(paths @ self._view.T), rasterized=len(paths) > 2000, **style))
            self.ax.autoscale_view()

    def points(self, points: Array, **style: Any) -> None:
        self.ax.plot(*(points @ self._view.T).T, linestyle="none", **style)


def draw(ax: Axes, sketch: Sketch, losses: Array, sensors: Array) -> list[Line2D]:
    """Draw members by their loss, and sensors at (sensor, 3). Returns legend entries for what is marked."""
    canvas, paths = Canvas(ax, sketch.nodes), sketch.nodes[sketch.members]
    lost, altered = losses > 0, np.isnan(losses)
    canvas.lines(paths[~lost & ~altered], colors=GREY, linewidths=canvas.weight)
    canvas.lines(sketch.nodes[sketch.edges], colors="#555555", linewidths=2 * canvas.weight)
    shades = colormaps["YlOrRd"]
    canvas.lines(paths[lost], colors=shades(0.35 + 0.6 * losses[lost]), linewidths=2.4 * canvas.weight)
    canvas.lines(paths[altered], colors=_ALTERED, linewidths=2.4 * canvas.weight)
    if not len(sketch.members):
        canvas.points(sketch.nodes, marker=".", color=GREY)
    canvas.points(sensors, marker="o", markersize=4, color=_SENSOR)
    levels = np.unique(losses[lost].round(2))
    entries = [
        Line2D([], [], color=shades(0.35 + 0.6 * loss), lw=3, label=f"{loss:.0%} loss")
        for loss in levels[:: len(levels) // 5 + 1]
    ]
    entries += [Line2D([], [], color=_ALTERED, lw=3, label="swapped or released")] * bool(altered.any())
    return entries + [Line2D([], [], color=_SENSOR, marker="o", markersize=4, lw=0, label="sensor")] * bool(
        len(sensors)
    )
