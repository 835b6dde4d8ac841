"""A parametric study's results against what was swept or varied."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from structsim.arrays import Array
from structsim.assessment.collapses import BAND, COLLAPSED, ended_runs, largest_response, left_out, quantiles
from structsim.assessment.intensities import stored_intensity
from structsim.dataset.reader import Dataset
from structsim.output.charts import colour, legend_columns, literal, subplot_grid
from structsim.output.page import Page, sentences

# These keep the figures legible, and the page small.
_MOST_LINES = 12
_MOST_POINTS = 1500
_MOST_PARAMETERS = 8
_COLUMNS = 3
_TICK_LENGTH = 24  # characters
_LOG_RANGE = 50  # the ratio of the largest swept value to the smallest, from which the axis is logarithmic
_BARS_WIDTH = 0.6  # of the distance between two names, over which their bars are spread
_TRIANGLE_ROWS = 4  # more would reach down among the results
_HEADROOM = 0.2  # above the highest result, for the triangles

_SHARE_COLLAPSED = "runs collapsed, %"
_SHAPE_CHANGE = "1 - MAC, worst of modes 1 to 3"


class _Quantity(NamedTuple):
    start: str  # of the names of the table's columns, whose largest is taken
    label: str
    scale: float = 1.0  # from SI to the label's unit


_RESPONSES = (
    _Quantity("rms_acceleration[", "RMS acceleration, m/s²"),
    _Quantity("peak_acceleration[", "peak acceleration, m/s²"),
    _Quantity("rms_velocity[", "RMS velocity, m/s"),
    _Quantity("peak_velocity[", "peak velocity, m/s"),
    _Quantity("rms_displacement[", "RMS displacement, mm", 1e3),
    _Quantity("peak_displacement[", "peak displacement, mm", 1e3),
    _Quantity("peak_drift[max]", "peak drift, %", 100),
    _Quantity("residual_drift[max]", "residual drift, %", 100),
    _Quantity("ductility[max]", "ductility"),
    _Quantity("yielded[count]", "members yielded"),
    _Quantity("damper_force[max]", "damper force, kN", 1e-3),
    _Quantity("damper_stroke[max]", "damper stroke, mm", 1e3),
    _Quantity("damper_energy[max]", "damper energy, kJ", 1e-3),
)


def add_parameters(page: Page, data: Dataset) -> None:
    """A figure for each value that was swept, and for each that the runs drew."""
    candidates = data.varied if data.swept else [*data.varied, _cause_of_damage(data)]
    varied = [name for name in candidates if name and name in data and data.axes(name) == ("run",)]
    if not (data.swept or varied):
        return
    table = ended_runs(data)
    results = _results(table)
    if results.empty:
        return
    for name in data.swept[:_MOST_PARAMETERS]:
        _add_swept(page, data, table, results, name)
    for name in varied[:_MOST_PARAMETERS]:
        _add_varied(page, data, table, results, name)
    if not_drawn := data.swept[_MOST_PARAMETERS:] + varied[_MOST_PARAMETERS:]:
        page.text(f"There is no figure against {', '.join(not_drawn)}.")


def _cause_of_damage(data: Dataset) -> str:
    """With stages, the loss is a result, and the earthquake's intensity is what was drawn."""
    if "stages" not in data.study:
        return "severity"
    intensity = stored_intensity(data)
    return intensity if intensity in data and len(np.unique(data[intensity].astype(np.float32))) > 1 else ""


def _results(table: pd.DataFrame) -> pd.DataFrame:
    """What is drawn, by its label. Modes belong to the structure before it is shaken, so a collapse leaves them."""
    found = {f"mode {mode}, Hz": table.get(f"frequencies[{mode}]") for mode in (1, 2, 3)}
    found[_SHAPE_CHANGE] = (1 - table.filter(regex=r"^mac\[[123]\]").min(axis=1)).round(12)  # no round-off
    for start, label, scale in _RESPONSES:
        found[label] = largest_response(table, start) * scale
    if table[COLLAPSED].any():
        found[_SHARE_COLLAPSED] = 100.0 * table[COLLAPSED]
    return pd.DataFrame(found).astype(float).dropna(axis=1, how="all")


def _add_swept(page: Page, data: Dataset, table: pd.DataFrame, results: pd.DataFrame, name: str) -> None:
    others = [other for other in ("scenario", *data.swept) if other != name and table[other].nunique() > 1]
    while len(others) > 1 and len(table[others].drop_duplicates()) > _MOST_LINES:
        others.pop()
    lines = table[others].astype(str).agg(", ".join, axis=1) if others else pd.Series("", table.index)
    pooled = [other for other in data.swept if other not in (name, *others)]
    caption = ["The median over runs, and the band from 16% to 84%. Responses are the largest in the structure."]
    if others:
        caption.append(f"Lines: {', '.join(others)}.")
    if pooled:
        caption.append(f"Bands include {', '.join(pooled)}.")
    if table[COLLAPSED].any():
        caption.append(
            f"The {table[COLLAPSED].sum():,} runs that collapsed count as larger than any other: a band then reaches "
            "the top, and a triangle there shows that the median has collapsed."
        )
    caption += [_hidden(lines), left_out(data, table)]
    page.heading(f"Against {name}")
    page.figure(_figure(results, table[name], lines, data.units(name), swept=True), sentences(caption))


def _add_varied(page: Page, data: Dataset, table: pd.DataFrame, results: pd.DataFrame, name: str) -> None:
    sample = table.sample(min(len(table), _MOST_POINTS), random_state=0).sort_index()
    shown = results.loc[sample.index].drop(columns=_SHARE_COLLAPSED, errors="ignore")
    if shown.empty:
        return
    caption = [f"{len(sample):,} runs. Responses are the largest in the structure."]
    if sample[COLLAPSED].any():
        caption.append(f"The {sample[COLLAPSED].sum():,} of them that collapsed are triangles at the top.")
    caption += [_hidden(sample["scenario"]), left_out(data, table)]
    page.heading(f"Against {name}")
    page.figure(_figure(shown, sample[name], sample["scenario"], data.units(name), swept=False), sentences(caption))


def _hidden(lines: pd.Series) -> str:
    count = lines.nunique()
    return f"Only the first {_MOST_LINES} of {count} series are drawn." if count > _MOST_LINES else ""


def _figure(results: pd.DataFrame, values: pd.Series, lines: pd.Series, units: str, *, swept: bool) -> Figure:
    """A panel for each result against `values`, with a colour for each name in `lines`."""
    names = list(lines.unique()[:_MOST_LINES])
    numeric = pd.api.types.is_numeric_dtype(values)
    x = values if numeric else pd.Series(pd.factorize(values)[0], values.index)
    figure, axes = subplot_grid(results.shape[1], _COLUMNS, height=2.3, sharex=True)
    if not numeric:
        ticks = [literal(str(value)[-_TICK_LENGTH:]) for value in values.unique()]
        for ax in axes:
            ax.set_xticks(range(len(ticks)), ticks, rotation=40, ha="right", fontsize="small")
    elif swept and x.min() > 0 and x.max() > _LOG_RANGE * x.min():
        axes[0].set_xscale("log")
    for ax, (label, result) in zip(axes, results.items(), strict=True):
        summaries = []
        for number, name in enumerate(names):
            own = lines == name
            if not swept:
                _points(ax, x[own].to_numpy(), result[own].to_numpy(), number)
                continue
            shift = 0.0 if numeric else _BARS_WIDTH * ((number + 0.5) / len(names) - 0.5)
            summaries.append(_summary(result[own], x[own] + shift, mean=label == _SHARE_COLLAPSED))
        if swept:
            _spreads(ax, summaries, joined=numeric)
        ax.set_title(str(label), fontsize="medium")
        ax.ticklabel_format(axis="y", useOffset=False)
    for ax in axes[-_COLUMNS:]:
        ax.tick_params(labelbottom=True)
    unit = "" if units in ("", "1", "SI") else f", {units}"
    figure.supxlabel(literal(values.name) + unit, fontsize="medium")
    if any(names):
        marks = [Line2D([], [], color=colour(number), marker="o", markersize=4) for number in range(len(names))]
        labels = [literal(name) for name in names]
        figure.legend(marks, labels, loc="outside upper center", ncols=legend_columns(labels), frameon=False)
    return figure


class _Summary(NamedTuple):
    """One line of a panel. A value that has collapsed is infinite."""

    x: Array
    low: Array
    middle: Array
    high: Array


def _summary(result: pd.Series, x: pd.Series, *, mean: bool) -> _Summary:
    groups = result.groupby(x)
    means = groups.mean()
    if mean:
        return _Summary(means.index.to_numpy(), means.to_numpy(), means.to_numpy(), means.to_numpy())
    low, median, high = np.transpose([quantiles(group, BAND) for _, group in groups])
    return _Summary(means.index.to_numpy(), low, median, high)


def _points(ax: Axes, x: Array, result: Array, number: int) -> None:
    ax.plot(x, result, ".", markersize=3, color=colour(number), alpha=0.6, rasterized=True)
    _mark_collapses(ax, x[np.isinf(result)], number)
    if np.isinf(result).any():
        ax.margins(y=_HEADROOM)


def _mark_collapses(ax: Axes, x: Array, number: int) -> None:
    """Triangles along the top, a little lower for each series so that they do not hide each other."""
    if not len(x):
        return
    heights = np.full(len(x), 0.97 - 0.03 * (number % _TRIANGLE_ROWS))
    style = {"marker": "^", "markersize": 5, "linestyle": "none", "color": colour(number), "label": COLLAPSED}
    ax.plot(x, heights, transform=ax.get_xaxis_transform(), **style)


def _spreads(ax: Axes, summaries: list[_Summary], *, joined: bool) -> None:
    """Bands along numbers, or bars at names. What has collapsed reaches the top of the panel."""
    values = np.concatenate([np.concatenate([line.low, line.middle, line.high]) for line in summaries])
    finite = values[np.isfinite(values)]
    top = (1 + _HEADROOM) * finite.max(initial=0.0) or 1.0
    for number, (x, low, middle, high) in enumerate(summaries):
        ax.plot(x, middle, marker="o", markersize=3, linewidth=1 if joined else 0, color=colour(number))
        span = np.minimum(low, top), np.minimum(high, top)
        if joined:
            ax.fill_between(x, *span, color=colour(number), alpha=0.18, linewidth=0)
        else:
            ax.vlines(x, *span, color=colour(number))
        _mark_collapses(ax, x[np.isinf(middle)], number)
    if np.isinf(values).any():
        ax.set_ylim(0, top)
