"""Pictures of where stiffness was lost, and of how small a loss is found."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from structsim.output.charts import colour, literal, subplot_grid

_LABELLED = 80  # cells


def loss_grid(ax: Axes, losses: Mapping[str, float], top: float, *, marked: Sequence[str] = ()) -> None:
    """Locations such as "storey-2/south" are drawn with a row for each storey, and a column for each part."""
    places = {name: name.partition("/")[::2] if "/" in name else ("", name) for name in losses}
    rows, columns = (list(dict.fromkeys(place[axis] for place in places.values())) for axis in (0, 1))
    grid = np.full((len(rows), len(columns)), np.nan)
    for name, (row, column) in places.items():
        at = columns.index(column), rows.index(row)
        grid[at[::-1]] = losses[name]
        if grid.size <= _LABELLED:
            shade = "white" if losses[name] > 0.6 * top else "black"
            ax.text(*at, f"{100 * losses[name]:.1f}", ha="center", va="center", fontsize="small", color=shade)
        if name in marked:
            ax.plot(
                at[0] + np.array([-1, 1, 1, -1, -1]) * 0.47,
                at[1] + np.array([-1, -1, 1, 1, -1]) * 0.47,
                color=colour(0),
                linewidth=2,
            )
    ax.imshow(grid, cmap="Reds", vmin=0, vmax=top, origin="lower", aspect="auto")
    ax.set_xticks(
        range(len(columns))[:: len(columns) // 24 + 1],
        list(map(literal, columns))[:: len(columns) // 24 + 1],
        rotation=30,
        ha="right",
    )
    ax.set_yticks(range(len(rows))[:: len(rows) // 24 + 1], list(map(literal, rows))[:: len(rows) // 24 + 1])


def examples_figure(examples: Sequence[dict[str, Any]]) -> Figure:
    figure, axes = subplot_grid(len(examples), 3, height=2.8)
    for ax, example in zip(axes, examples, strict=True):
        truth = example["true"]
        loss_grid(ax, example["found"], max(*example["found"].values(), 0.1), marked=list(truth))
        ax.set_title(
            "true loss " + " and ".join(f"{100 * value:.1f}%" for value in list(truth.values())[:3]), fontsize="medium"
        )
    return figure


def detection_figure(metrics: dict[str, Any]) -> Figure:
    figure, (ax,) = subplot_grid(1, 1, height=3, width=7)
    severity, share, counts = (
        100 * np.array(metrics["detection_curve"][key], float) for key in ("severity", "found", "windows")
    )
    error = 100 * np.sqrt(share * (100 - share) / 100 / counts)
    ax.errorbar(severity, share, error, marker="o", markersize=4, linewidth=1, color=colour(0))
    ax.axhline(90, color="grey", linewidth=0.6)
    if metrics["smallest_found"]:
        ax.axvline(100 * metrics["smallest_found"], color=colour(3), linewidth=1)
    if severity.max() > 10 * severity.min():
        ax.set_xscale("log")
        ax.xaxis.set_major_formatter("{x:g}")
    ax.set(xlabel="loss, %", ylabel="found, %", ylim=(-3, 103))
    return figure
