"""Pictures of the tasks' scores and verdicts. It loads matplotlib, so the tasks import it only to draw."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from structsim.arrays import Array
from structsim.output.charts import colour, literal, subplot_grid

# Past these counts, text would overlap.
_LABELLED_CLASSES = 20
_CLASS_TICKS = 50
_LABELLED_CELLS = 80
_LOCATION_TICKS = 24
_TITLED_LOSSES = 3

_LEAST_SCALE = 0.1  # the loss at the top of a colour scale, so that noise alone looks pale
_FRAME = 0.47  # half the side of a cell's frame, just inside the cell


def confusion_figure(counts: Array, classes: Sequence[str]) -> Figure:
    names = [literal(name) for name in classes]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    inches = min(2.5 + 0.5 * len(names), 11)
    figure, (ax,) = subplot_grid(1, 1, height=inches - 0.5, width=inches + 0.4)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if len(names) <= _LABELLED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, str(count), ha="center", va="center", color=ink)
    ticks = _thinned(names, _CLASS_TICKS)
    ax.set_xticks(*ticks, rotation=40, ha="right")
    ax.set_yticks(*ticks)
    ax.set(xlabel="predicted", ylabel="true")
    return figure


def detection_figure(curve: Mapping[str, Sequence[float]], smallest_found: float | None, reliably: float) -> Figure:
    figure, (ax,) = subplot_grid(1, 1, height=3, width=7)
    severity = 100 * np.array(curve["severity"])
    found = 100 * np.array(curve["found"])
    standard_error = np.sqrt(found * (100 - found) / curve["windows"])
    ax.errorbar(severity, found, standard_error, marker="o", markersize=4, linewidth=1, color=colour(0))
    ax.axhline(100 * reliably, color="grey", linewidth=0.6)
    if smallest_found:
        ax.axvline(100 * smallest_found, color=colour(3), linewidth=1)
    if severity.max() > 10 * severity.min():
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.xaxis.set_major_formatter("{x:g}")
        ax.xaxis.set_minor_formatter(NullFormatter())
    ax.set(xlabel="loss, %", ylabel="found, %", ylim=(-3, 103))
    return figure


def losses_figure(losses: Mapping[str, float]) -> Figure:
    figure, (ax,) = subplot_grid(1, 1, height=3.2, width=6)
    _loss_grid(ax, losses)
    return figure


def examples_figure(examples: Sequence[dict[str, Any]]) -> Figure:
    figure, axes = subplot_grid(len(examples), 3, height=2.8)
    for ax, example in zip(axes, examples, strict=True):
        truth = example["true"]
        _loss_grid(ax, example["found"], framed=list(truth))
        sizes = [f"{100 * loss:.1f}%" for loss in truth.values()]
        ax.set_title("true loss " + " and ".join(sizes[:_TITLED_LOSSES]), fontsize="medium")
    return figure


def _loss_grid(ax: Axes, losses: Mapping[str, float], *, framed: Sequence[str] = ()) -> None:
    """Locations such as "storey-2/south" are drawn with a row for each storey, and a column for each part."""
    top = max(*losses.values(), _LEAST_SCALE)
    places = {name: name.split("/", 1) if "/" in name else ["", name] for name in losses}
    storeys = list(dict.fromkeys(storey for storey, _ in places.values()))
    parts = list(dict.fromkeys(part for _, part in places.values()))
    grid = np.full((len(storeys), len(parts)), np.nan)
    for name, (storey, part) in places.items():
        row = storeys.index(storey)
        column = parts.index(part)
        grid[row, column] = losses[name]
        if grid.size <= _LABELLED_CELLS:
            ink = "white" if losses[name] > 0.6 * top else "black"
            ax.text(column, row, f"{100 * losses[name]:.1f}", ha="center", va="center", fontsize="small", color=ink)
        if name in framed:
            xs = column + np.array([-1, 1, 1, -1, -1]) * _FRAME
            ys = row + np.array([-1, -1, 1, 1, -1]) * _FRAME
            ax.plot(xs, ys, color=colour(0), linewidth=2)
    ax.imshow(grid, cmap="Reds", vmin=0, vmax=top, origin="lower", aspect="auto")
    ax.set_xticks(*_thinned(list(map(literal, parts)), _LOCATION_TICKS), rotation=30, ha="right")
    ax.set_yticks(*_thinned(list(map(literal, storeys)), _LOCATION_TICKS))


def _thinned(labels: list[str], most: int) -> tuple[range, list[str]]:
    """The places and the labels of evenly spaced ticks."""
    step = len(labels) // most + 1
    return range(0, len(labels), step), labels[::step]
