"""What a detector was trained on, and how its training went."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, to_rgba
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from damageml.persistence.format import loaded
from damageml.reports.figures.sources import metrics_of
from damageml.tasks.base import Metrics
from damageml.tasks.sides import SIDES
from structsim.errors import InputError
from structsim.output.charts import chosen, draw_spectra, literal, wrapped
from structsim.output.numbers import state
from structsim.output.panels import AnyAxes, Panels, panel, panels
from structsim.output.words import value_in_words

_COLOURS = {"left out": "#bbbbbb", "training": "#6baed6", "test": "#e6550d"}
_KEYS = {"training": "train", "test": "test"}  # in metrics.json
_BAR = 0.4  # of the distance between two values
_LEVEL_TICKS = 30  # characters that fit side by side under a panel
_LABEL_WIDTH = 36  # characters


def plot_conditions(scores: Any, conditions: str | Sequence[str] | None = None, *, axes: AnyAxes = None) -> Panels:
    """Draw the conditions of the training runs beside those of the test runs, as a histogram for each.

    They are the array that the split held out, the detector's covariates, and the swept and varied arrays, up to
    twelve. Of an array with several values a run, such as a factor for each floor, the first sixteen count.

    Args:
        scores: What `train` returned, the folder that it wrote, or its metrics.json.
        conditions: The arrays to draw, such as "temperature". The default is all.
        axes: One for each condition. By default they are a new figure's.

    Example:
        ```python
        training = damageml.train("data.h5", hold_out="highest temperature")
        damageml.plot_conditions(training, "temperature")
        ```
    """
    stored = metrics_of(scores, "conditions", "a training on a study that sweeps or varies something")["conditions"]
    shown = list(stored) if conditions is None else chosen("condition", conditions, list(stored))
    grid = panels(axes, len(shown), 2 if len(shown) == 4 else 3, height=2.6, width=min(10, 1.5 + 3.5 * len(shown)))
    for ax, name in zip(grid, shown, strict=True):
        condition = stored[name]
        (_draw_histograms if "edges" in condition else _draw_bars)(ax, condition)
        ax.set_xlabel(wrapped(condition["label"], _LABEL_WIDTH))
    grid.label(y="share of each side, %")
    grid.legend()
    return grid


def _look(side: str) -> dict[str, Any]:
    """The test is drawn over the training, and lets it show through."""
    fill = to_rgba(_COLOURS[side], 0.2 if side == "test" else 0.7)
    return {"facecolor": fill, "edgecolor": _COLOURS[side], "linewidth": 1.2, "label": side}


def _percents(counts: list[int]) -> Any:
    return 100 * np.divide(counts, sum(counts))


def _draw_histograms(ax: Axes, condition: Metrics) -> None:
    edges = condition["edges"]
    for side, key in _KEYS.items():
        shares = _percents(condition[key])
        steps = ax.stairs(shares, edges, fill=True, **_look(side))
        state(steps, {"x low": edges[:-1], "x high": edges[1:], "y": shares, "count": condition[key]})
    ax.locator_params(axis="x", nbins=5)


def _draw_bars(ax: Axes, condition: Metrics) -> None:
    values = condition["values"]
    places = np.arange(len(values))
    for (side, key), shift in zip(_KEYS.items(), (-_BAR / 2, _BAR / 2), strict=True):
        shares = _percents(condition[key])
        bars = ax.bar(places + shift, shares, _BAR, **_look(side))
        state(bars[0], {"series": side, "x": values, "y": shares, "count": condition[key]})
    ticks = [literal(value_in_words(value) if isinstance(value, str) else f"{value:.4g}") for value in values]
    crowded = len(ticks) * max(map(len, ticks)) > _LEVEL_TICKS
    ax.set_xticks(places, ticks, rotation=40 * crowded, ha="right" if crowded else "center")


def plot_split(scores: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the side of the split that each run is on. Of a scenario with over 200, evenly spaced runs are shown.

    Args:
        scores: What `train` returned, the folder that it wrote, or its metrics.json.
        ax: The axes to draw on. By default they are a new figure's.
    """
    sides = metrics_of(scores, "sides", "a training on a dataset")["sides"]
    ax = panel(ax, height=0.7 + 0.25 * len(sides), width=10)
    colours = ListedColormap([_COLOURS[side] for side in SIDES.values()])
    for row, (scenario, own) in enumerate(sides.items()):
        edges = own["step"] * np.arange(len(own["runs"]) + 1)
        codes = [[list(SIDES).index(letter) for letter in own["runs"]]]
        look: dict[str, Any] = {"cmap": colours, "vmin": 0, "vmax": len(SIDES) - 1, "edgecolors": "white"}
        cells = ax.pcolormesh(edges - 0.5, [row - 0.5, row + 0.5], codes, linewidth=0.3, **look)
        state(cells, {"scenario": scenario, "x": edges[:-1], "side": [SIDES[letter] for letter in own["runs"]]})
    ax.set_yticks(range(len(sides)), map(literal, sides))
    ax.set_ylim(len(sides) - 0.5, -0.5)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_xlabel("run within its scenario")
    used = "".join(own["runs"] for own in sides.values())
    keys = [Patch(color=_COLOURS[side], label=side) for letter, side in SIDES.items() if letter in used]
    ax.legend(handles=keys, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    return ax


def plot_learning_curve(scores: Any, *, axes: AnyAxes = None) -> Panels:
    """Draw a network's training loss and validation loss in each epoch. Of classes, the second is Brier's score.

    Args:
        scores: What `train` returned, the folder that it wrote, or its metrics.json.
        axes: Two. By default they are a new figure's.
    """
    history = metrics_of(scores, "learning_curve", "the training of a network")["learning_curve"]
    grid = panels(axes, 2, 2, height=2.4)
    for ax, (side, losses) in zip(grid, history.items(), strict=True):
        ax.plot(np.arange(len(losses)) + 1, np.array(losses, float), marker=".")
        ax.set(xlabel="epoch", ylabel=f"{side} loss")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return grid


def plot_training_spectra(
    detector: Any, channels: str | Sequence[str] | None = None, *, axes: AnyAxes = None
) -> Panels:
    """Draw each scenario's mean power spectral density over some training runs, as the detector saw them.

    Args:
        detector: The folder that `train` wrote, the detector in it, or what that call returned.
        channels: Those to draw. The default is up to eight, spread over the structure.
        axes: One for each channel. By default they are a new figure's.
    """
    detector = loaded(getattr(detector, "detector", detector))
    inputs = detector.inputs_
    if not (inputs.spectra and inputs.rate and inputs.channels):
        raise InputError(
            "a detector keeps its spectra only if train was given an output folder; structsim.plot_spectra draws a "
            "dataset's own"
        )
    spectra = dict(zip(inputs.spectra, detector.spectra_, strict=True))
    return draw_spectra(spectra, list(inputs.channels), channels, inputs.rate, inputs.units or "", axes)
