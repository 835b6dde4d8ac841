"""How well a detector did on the test runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from damageml.reports.figures.sources import metrics_of
from damageml.tasks.alarms import RELIABLY
from damageml.tasks.base import Metrics
from damageml.tasks.intervals import interval_of_mask
from structsim.arrays import Array
from structsim.output.charts import (
    chosen,
    colour,
    dots,
    error_bars,
    literal,
    plain_ticks,
    thinned_ticks,
    wrapped,
)
from structsim.output.numbers import guides, state
from structsim.output.panels import legend, panel

# Past these counts, text would overlap.
_LABELLED_CLASSES = 20
_CLASS_TICKS = 50

_PERCENTS = (-3, 103)  # an axis's limits, so that a mark at 0% or 100% shows whole
_IDEAL: dict[str, Any] = {"color": "grey", "linewidth": 0.8, "linestyle": "--", "zorder": 1}


def plot_confusion(scores: Any, *, ax: Axes | None = None) -> Axes:
    """Draw a classifier's test windows by their true and predicted class, shaded by their share of the row.

    Args:
        scores: What `train` or `evaluate` returned, the folder that `train` wrote, or its metrics.json.
        ax: The axes to draw on. By default they are a new figure's.

    Example:
        ```python
        ss.save_figure(damageml.plot_confusion("detector"), "confusion.pdf")
        ```
    """
    metrics = metrics_of(scores, "confusion", "a classifier")
    counts = np.array(metrics["confusion"])
    names = list(metrics["classes"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    inches = min(2.5 + 0.5 * len(names), 11)
    ax = panel(ax, height=inches - 0.5, width=inches + 0.4)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    predicted, true = np.meshgrid(names, names)
    state(image, {"y": true, "x": predicted, "windows": counts, "share of the true class, %": 100 * shares})
    if len(names) <= _LABELLED_CLASSES:
        for (row, column), count in np.ndenumerate(counts):
            ink = "white" if shares[row, column] > 0.55 else "black"
            ax.text(column, row, str(count), ha="center", va="center", color=ink)
    ticks = thinned_ticks(names, _CLASS_TICKS)
    ax.set_xticks(*ticks, rotation=40, ha="right")
    ax.set_yticks(*ticks)
    learnt = literal(metrics.get("learnt", "class"))
    ax.set(xlabel=f"predicted {learnt}", ylabel=f"true {learnt}")
    return ax


def plot_roc(
    scores: Any, classes: str | Sequence[str] | None = None, *, name: str = "", ax: Axes | None = None
) -> Axes:
    """Draw ROC curves over the test windows, with the area under each in the legend.

    A classifier has a curve for each of its first twenty classes against the rest. A locator or `novelty` has one, of
    its score in damaged against healthy windows, and a dot where its own alarm level puts it.

    Args:
        scores: What `train` or `evaluate` returned, the folder that `train` wrote, or its metrics.json.
        classes: Those to draw. The default is all.
        name: The detector's name in the legend, for several detectors on the same axes.
        ax: The axes to draw on. By default they are a new figure's.

    Example:
        ```python
        ax = damageml.plot_roc("ours", "soft", name="ours")
        damageml.plot_roc("theirs", "soft", name="theirs", ax=ax)
        ```
    """
    metrics = metrics_of(scores, "roc", "a detector that gives scores, tested on windows of two kinds or more")
    curves = metrics["roc"]
    shown = list(curves) if classes is None else chosen("class", classes, list(curves))
    ax = panel(ax, height=4, width=5 + 2 * (len(shown) > 5))
    guides(ax.axline((0, 0), slope=1, **_IDEAL))
    for own in shown:
        curve = curves[own]
        series = ", ".join(filter(None, [name, own * (len(shown) > 1 or not name)]))
        rates = 100 * np.array([curve["false"], curve["true"]])
        (line,) = ax.plot(*rates, color=_next_colour(ax), label=f"{literal(series)} (area {curve['area']:.3f})")
        state(line, {"series": series, "x": rates[0], "y": rates[1], "area under the curve": curve["area"]})
        if "alarm" in curve:
            false, true = 100 * np.array(curve["alarm"])
            (dot,) = ax.plot(false, true, "o", color=line.get_color(), zorder=3)
            state(dot, {"series": f"{series}: at the alarm level", "x": false, "y": true})
    ax.set(xlabel="false positive rate, %", ylabel="true positive rate, %", xlim=_PERCENTS, ylim=_PERCENTS)
    legend(ax, loc="lower right")
    return ax


def _next_colour(ax: Axes) -> Any:
    """So that a second detector on the same axes gets other colours."""
    return colour(len(ax.get_legend_handles_labels()[0]))


def plot_reliability(scores: Any, *, name: str = "", ax: Axes | None = None) -> Axes:
    """Draw a classifier's accuracy against the probability that it stated for its prediction.

    The test windows are put in ten bins of that probability. Each bar is a 95% interval, which allows for the windows
    of one run being alike. A detector that knows how sure it may be lies on the diagonal.

    Args:
        scores: What `train` or `evaluate` returned, the folder that `train` wrote, or its metrics.json.
        name: The detector's name in a legend, for several detectors on the same axes.
        ax: The axes to draw on. By default they are a new figure's.
    """
    bins = metrics_of(scores, "reliability", "a classifier that gives probabilities")["reliability"]
    ax = panel(ax, height=4, width=5)
    guides(ax.axline((0, 0), slope=1, **_IDEAL))
    _draw_shares(ax, bins["stated"], bins["right"], bins["interval"], bins["windows"], name)
    ax.set(xlabel="stated probability, %", ylabel="windows that are right, %", xlim=_PERCENTS, ylim=_PERCENTS)
    legend(ax, loc="upper left")
    return ax


def _draw_shares(ax: Axes, at: Any, shares: Any, intervals: Any, windows: list[int], name: str) -> None:
    x, y, low, high = 100 * np.array([at, shares, *np.transpose(intervals)])
    line = error_bars(ax, x, y, low, high, name=name, color=_next_colour(ax), capsize=2)
    state(line, {"series": name, "x": x, "y": y, "y low": low, "y high": high, "windows": windows})


def plot_detection(scores: Any, *, name: str = "", ax: Axes | None = None) -> Axes:
    """Draw the probability of detection against the loss of stiffness, for a locator or `novelty`.

    Each bar is a 95% interval. The grey line is at nine in ten, and the dotted one at the loss from which that many
    are found with 95% confidence.

    Args:
        scores: What `train` or `evaluate` returned, the folder that `train` wrote, or its metrics.json.
        name: The detector's name in a legend, for several detectors on the same axes.
        ax: The axes to draw on. By default they are a new figure's.
    """
    metrics = metrics_of(scores, "detection_curve", "a locator or novelty")
    curve = metrics["detection_curve"]
    metrics_of(curve, "severity", "a test with known losses of stiffness")
    ax = panel(ax, height=3, width=7)
    shade = _next_colour(ax)
    _draw_shares(ax, curve["severity"], curve["found"], _intervals(curve), curve["windows"], name)
    guides(ax.axhline(100 * RELIABLY, color="grey", linewidth=0.6))
    if metrics["smallest_found"]:
        bound = 100 * metrics["smallest_found"]
        state(ax.axvline(bound, color=shade, linestyle=":"), {"series": f"{name} reliable from".strip(), "x": bound})
    if max(curve["severity"]) > 10 * min(curve["severity"]):
        ax.set_xscale("log")
        plain_ticks(ax.xaxis)
    ax.set(xlabel="loss of stiffness, %", ylabel="windows found, %", ylim=_PERCENTS)
    legend(ax, loc="lower right")
    return ax


def _intervals(curve: Metrics) -> list[list[float]]:
    """Earlier releases stored only the counts, so each window is taken as a trial of its own."""
    if "interval" in curve:
        return list(curve["interval"])
    counts = zip(curve["found"], curve["windows"], strict=True)
    return [interval_of_mask(np.arange(count) < round(share * count), np.arange(count)) for share, count in counts]


def plot_predictions(scores: Any, *, ax: Axes | None = None) -> Axes:
    """Draw up to 1,000 of the test windows' predictions against the truth, for a locator or any regression.

    A locator has a dot for each damaged location, in percent, and one at a true loss of 0 for the largest loss that it
    put on an intact location.

    Args:
        scores: What `train` or `evaluate` returned, the folder that `train` wrote, or its metrics.json.
        ax: The axes to draw on. By default they are a new figure's.
    """
    metrics = metrics_of(scores, "true_and_predicted", "a locator or a regression")
    pairs = np.array(metrics["true_and_predicted"])
    learnt = metrics.get("learnt", "value")
    series: dict[str, Array] = {"": pairs}
    if "locations" in metrics:
        learnt = "loss of stiffness, %"
        pairs = 100 * pairs
        damaged = pairs[:, 0] > 0
        series = {"damaged location": pairs[damaged], "worst intact location": pairs[~damaged]}
    ax = panel(ax, height=4, width=5)
    for number, (name, own) in enumerate(series.items()):
        ax.plot(*own.T, color=colour(number), label=name or None, **dots(len(pairs)))
    ends = [pairs.min(), pairs.max()]
    guides(*ax.plot(ends, ends, **_IDEAL))
    ax.set(xlabel=wrapped(f"true {learnt}"), ylabel=wrapped(f"predicted {learnt}"))
    legend(ax, loc="lower right")
    return ax
