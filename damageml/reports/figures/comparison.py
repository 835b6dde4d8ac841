"""Several detectors' scores, and their differences from the first."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from damageml.tasks.base import Metrics
from structsim.errors import InputError
from structsim.output.charts import colour, error_bars, literal, wrapped
from structsim.output.numbers import guides, state
from structsim.output.panels import AnyAxes, Panels, panels

_ROW_HEIGHT = 0.45  # inches
_SEEDS_BELOW = 0.22  # of a row, so that the seeds' marks do not hide the interval
_MEAN = "mean, with its 95% interval"
_SEED = "one seed"


def plot_comparison(comparison: Sequence[Metrics], *, axes: AnyAxes = None) -> Panels:
    """Draw each entry's score with its 95% interval, and its paired difference from the first entry.

    The small marks are the single seeds. A difference whose interval crosses zero is not shown to be real.

    Args:
        comparison: What `compare` returned, or the list that its --json printed.
        axes: Two, or one if there is a single entry. By default they are a new figure's.

    Example:
        ```python
        comparison = damageml.compare("data.h5", ["default", "stacking"], seeds=3)
        ss.save_figure(damageml.plot_comparison(comparison), "comparison.pdf")
        ```
    """
    if not (isinstance(comparison, Sequence) and comparison and isinstance(comparison[0], dict)):
        raise InputError("give what compare returned")
    first = comparison[0]
    scale, score, change = _measure(first)
    paired = any(row.get("difference") for row in comparison)
    height = 0.9 + _ROW_HEIGHT * len(comparison)
    grid = panels(axes, 1 + paired, 2, height=height, width=5 + 4 * paired, sharey=True)
    for place, row in enumerate(comparison):
        _draw_entry(grid[0], place, row["name"], np.array(row["by_seed"]), row.get("interval"), scale)
        if row.get("difference"):
            by_seed = np.subtract(row["by_seed"], first["by_seed"])
            _draw_entry(grid[1], place, row["name"], by_seed, row["difference"]["interval"], scale)
    grid[0].set_xlabel(wrapped(score))
    for ax in grid[1:]:
        guides(ax.axvline(0, color="grey", linewidth=0.8, zorder=1))
        ax.set_xlabel(f"difference from {literal(first['name'])},\n{wrapped(change)}")
    for ax in grid:
        ax.set_yticks(range(len(comparison)), [literal(row["name"]) for row in comparison])
        ax.set_ylim(len(comparison) - 0.5, -0.5)
    grid.legend()
    return grid


def _measure(row: Metrics) -> tuple[int, str, str]:
    """The factor to the figure's unit, the score's label, and the words for a difference."""
    if "accuracy" in row:
        return 100, "accuracy, %", "points of accuracy"
    score = f"mean error in {row['learnt']}" if "learnt" in row else "score"
    return 1, score, score


def _draw_entry(ax: Axes, place: int, name: str, by_seed: Any, interval: list[float] | None, scale: int) -> None:
    seeds = scale * by_seed
    mean = seeds.mean()
    low, high = scale * np.array(interval or [np.nan, np.nan])
    dot = error_bars(ax, [mean], [place], [low], [high], across="x", name=_MEAN, color=colour(0), capsize=3)
    state(dot, {"series": "mean", "detector": name, "x": mean, "x low": low, "x high": high})
    if len(seeds) > 1:
        (marks,) = ax.plot(seeds, np.full(len(seeds), place + _SEEDS_BELOW), "|", color=colour(1), label=_SEED)
        state(marks, {"detector": name, "repeat": np.arange(len(seeds)), "x": seeds})
