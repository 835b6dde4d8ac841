"""Maps of the losses that a locator found."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from damageml.reports.figures.sources import metrics_of
from damageml.tasks.base import Verdict
from structsim.errors import InputError
from structsim.output.charts import colour, thinned_ticks
from structsim.output.numbers import guides, state
from structsim.output.panels import AnyAxes, Panels, panel, panels

# Past these counts, text would overlap.
_LABELLED_CELLS = 80
_LOCATION_TICKS = 24
_TITLED_LOSSES = 3

_FOUND = "found loss of stiffness, %"
_LEAST_SCALE = 0.1  # the loss at the top of a colour scale, so that noise alone looks pale
_FRAME = 0.47  # half the side of a cell's frame, just inside the cell


def plot_losses(verdict: Verdict, *, ax: Axes | None = None) -> Axes:
    """Draw the loss of stiffness that a locator found at each location, in percent.

    Args:
        verdict: One of those that `predict` returned.
        ax: The axes to draw on. By default they are a new figure's.
    """
    if not (isinstance(verdict, Mapping) and "loss" in verdict):
        raise InputError("give one verdict of a locator, such as predict(...)[0]; no other has losses")
    found = verdict["loss"]
    low, high = 100 * np.transpose([own["interval"] for own in found.values()])
    ax = panel(ax, height=3.2, width=6)
    _loss_grid(
        ax, {name: own["loss"] for name, own in found.items()}, {f"{_FOUND} (low)": low, f"{_FOUND} (high)": high}
    )
    ax.set_title(_FOUND, fontsize="medium")
    return ax


def plot_loss_examples(scores: Any, *, axes: AnyAxes = None) -> Panels:
    """Draw the losses that a locator found in a slight, a middling and a severe test run. The true places are framed.

    Args:
        scores: What `train` or `evaluate` returned, the folder that `train` wrote, or its metrics.json.
        axes: Three. By default they are a new figure's.
    """
    examples = metrics_of(scores, "examples", "a locator, tested on damaged runs")["examples"]
    grid = panels(axes, len(examples), 3, height=2.8)
    for ax, example in zip(grid, examples, strict=True):
        truth = example["true"]
        true = [100 * truth.get(name, 0.0) for name in example["found"]]
        _loss_grid(ax, example["found"], {"true loss of stiffness, %": true}, framed=list(truth))
        sizes = [f"{100 * loss:.1f}%" for loss in truth.values()]
        ax.set_title("true loss " + " and ".join(sizes[:_TITLED_LOSSES]), fontsize="medium")
    grid.label(x=_FOUND)
    return grid


def _loss_grid(
    ax: Axes, losses: Mapping[str, float], more_numbers: Mapping[str, Any], *, framed: Sequence[str] = ()
) -> None:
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
            guides(*ax.plot(xs, ys, color=colour(0), linewidth=2))
    image = ax.imshow(grid, cmap="Reds", vmin=0, vmax=top, origin="lower", aspect="auto")
    state(image, {"location": list(losses), _FOUND: [100 * loss for loss in losses.values()], **more_numbers})
    ax.set_xticks(*thinned_ticks(parts, _LOCATION_TICKS), rotation=30, ha="right")
    ax.set_yticks(*thinned_ticks(storeys, _LOCATION_TICKS))
