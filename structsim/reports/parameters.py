"""A parametric study's results against what was swept or varied."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from scipy.stats import binomtest

from structsim.arrays import Array
from structsim.assessment.collapses import BAND, COLLAPSED, ended_runs, largest_response, left_out, quantiles
from structsim.assessment.intensities import stored_intensity
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError
from structsim.labels import case_in_words, quantity_of
from structsim.output.charts import chosen, colour, dots, escaped, literal, plain_ticks, wrapped
from structsim.output.files import PathLike
from structsim.output.numbers import guides, state
from structsim.output.page import Page, sentences
from structsim.output.panels import AnyAxes, Panels, panels
from structsim.output.words import value_in_words

# These keep the figures legible, and the page small.
_MOST_LINES = 12
_MOST_POINTS = 1500
_MOST_VECTOR_POINTS = 300  # in a panel; more are drawn as an image
_MOST_PARAMETERS = 8
_COLUMNS = 3
_TICK_LENGTH = 24  # characters
_LABEL_WIDTH = 26  # characters, along a panel's side
_LOG_RANGE = 50  # the ratio of the largest swept value to the smallest, from which the axis is logarithmic
_BARS_WIDTH = 0.6  # of the distance between two names, over which their bars are spread
_TRIANGLE_ROWS = 4  # more would reach down among the results
_HEADROOM = 0.2  # above the highest result, for the triangles

_MODES = (1, 2, 3)
_SHARE_COLLAPSED = "runs collapsed, %"
_SHAPE_CHANGE = "1 - MAC, worst of the first three modes"


class _Response(NamedTuple):
    start: str  # of the names of the table's columns, whose largest is taken
    label: str
    scale: float = 1.0  # from SI to the label's unit


_RESPONSES = (
    _Response("rms_acceleration[", "RMS acceleration, m/s²"),
    _Response("peak_acceleration[", "peak acceleration, m/s²"),
    _Response("rms_velocity[", "RMS velocity, m/s"),
    _Response("peak_velocity[", "peak velocity, m/s"),
    _Response("rms_displacement[", "RMS displacement, mm", 1e3),
    _Response("peak_displacement[", "peak displacement, mm", 1e3),
    _Response("peak_drift[max]", "peak drift, %", 100),
    _Response("residual_drift[max]", "residual drift, %", 100),
    _Response("ductility[max]", "ductility"),
    _Response("yielded[count]", "members yielded"),
    _Response("damper_force[max]", "damper force, kN", 1e-3),
    _Response("damper_stroke[max]", "damper stroke, mm", 1e3),
    _Response("damper_energy[max]", "damper energy, kJ", 1e-3),
)


def add_parameters(page: Page, data: Dataset) -> None:
    """A figure for each value that was swept, and for each that the runs drew."""
    candidates = data.varied if data.swept else [*data.varied, _cause_of_damage(data)]
    varied = [name for name in candidates if name and name in data and data.axes(name) == ("run",)]
    if not (data.swept or varied):
        return
    table, results = _tables(data)
    if results.empty:
        return
    for name in data.swept[:_MOST_PARAMETERS]:
        _add_swept(page, data, table, name)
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


@lru_cache(maxsize=1)  # a report draws up to sixteen figures from them, and they may take seconds to read
def _tables(data: Dataset) -> tuple[pd.DataFrame, pd.DataFrame]:
    table = ended_runs(data)
    return table, _results(table)


def _results(table: pd.DataFrame) -> pd.DataFrame:
    """What is drawn, by its label. Modes belong to the structure before it is shaken, so a collapse leaves them."""
    found = {f"frequency of mode {mode}, Hz": table.get(f"frequencies[{mode}]") for mode in _MODES}
    found[_SHAPE_CHANGE] = (1 - table.filter(regex=r"^mac\[[123]\]").min(axis=1)).round(12)  # no round-off
    for start, label, scale in _RESPONSES:
        found[label] = largest_response(table, start) * scale
    if table[COLLAPSED].any():
        found[_SHARE_COLLAPSED] = 100.0 * table[COLLAPSED]
    return pd.DataFrame(found).astype(float).dropna(axis=1, how="all")


def _line_keys(data: Dataset, table: pd.DataFrame, name: str) -> list[str]:
    """The arrays whose values get a line each, against a swept one."""
    others = [other for other in ("scenario", *data.swept) if other != name and table[other].nunique() > 1]
    while len(others) > 1 and len(table[others].drop_duplicates()) > _MOST_LINES:
        others.pop()
    return others


def _sample(table: pd.DataFrame) -> pd.DataFrame:
    return table.sample(min(len(table), _MOST_POINTS), random_state=0).sort_index()


def _words(data: Dataset, names: Sequence[str]) -> str:
    return "; ".join(quantity_of(data, name).words for name in names)


def _add_swept(page: Page, data: Dataset, table: pd.DataFrame, name: str) -> None:
    others = _line_keys(data, table, name)
    pooled = [other for other in data.swept if other not in (name, *others)]
    caption = ["The median over runs, and the band from 16% to 84%. Responses are the largest in the structure."]
    if others:
        caption.append(f"Lines: {_words(data, others)}.")
    if pooled:
        caption.append(f"Bands include {_words(data, pooled)}.")
    if table[COLLAPSED].any():
        caption.append(
            f"The {table[COLLAPSED].sum():,} runs that collapsed count as larger than any other: a band then reaches "
            "the top, and a triangle there shows that the median has collapsed. Their share has its 95% interval."
        )
    caption += [_hidden(len(table[others].drop_duplicates()) if others else 1), left_out(data, table)]
    page.heading(f"Against {_words(data, [name])}")
    page.draw(plot_against, data, name, caption=sentences(caption), about=name)


def _add_varied(page: Page, data: Dataset, table: pd.DataFrame, results: pd.DataFrame, name: str) -> None:
    sample = _sample(table)
    if list(results) == [_SHARE_COLLAPSED]:
        return
    caption = [f"{len(sample):,} runs. Responses are the largest in the structure."]
    if sample[COLLAPSED].any():
        caption.append(f"The {sample[COLLAPSED].sum():,} of them that collapsed are triangles at the top.")
    caption += [_hidden(sample["scenario"].nunique()), left_out(data, table)]
    page.heading(f"Against {_words(data, [name])}")
    page.draw(plot_against, data, name, caption=sentences(caption), about=name)


def _hidden(count: int) -> str:
    return f"Only the first {_MOST_LINES} of {count} series are drawn." if count > _MOST_LINES else ""


def plot_against(
    data: Dataset | PathLike, parameter: str, results: str | Sequence[str] | None = None, *, axes: AnyAxes = None
) -> Panels:
    """Draw a study's frequencies and responses against a value that it swept or varied.

    Against a swept value, each line is the median over runs, with the band from 16% to 84%. Against any other, each
    of up to 1,500 runs is a dot. A response is the largest in the structure, and a collapse is a triangle at the top.

    Args:
        data: A dataset, or the path of one.
        parameter: An array with one value a run, such as "excitation.pga", "temperature" or "severity".
        results: The panels to draw, by their labels without the units, such as "peak drift" or "frequency of mode 1".
            The default is all that differ between runs.
        axes: One for each result. By default they are a new figure's.

    Example:
        ```python
        ss.plot_against("data.h5", "temperature", "frequency of mode 1", axes=ax)
        ```
    """
    with opened(data, partial=True) as dataset:
        chosen(
            "parameter", parameter, [name for name in dataset.names if name != "run" and dataset.axes(name) == ("run",)]
        )
        table, found = _tables(dataset)
        swept = parameter in dataset.swept
        keys = _line_keys(dataset, table, parameter) if swept else ["scenario"]
        quantities = [quantity_of(dataset, key) for key in keys]
        label = quantity_of(dataset, parameter).label
    if not swept:
        table = _sample(table)
        found = found.loc[table.index].drop(columns=_SHARE_COLLAPSED, errors="ignore")
    if found.empty:
        raise InputError(f"{dataset.path} has no finished runs with frequencies or responses")
    if results is None:
        found = _changing(found)
    else:
        labels = {str(column).partition(",")[0]: column for column in found}
        found = found[[labels[name] for name in chosen("result", results, list(labels))]]
    lines = pd.Series([case_in_words(quantities, own) for own in table[keys].to_numpy(object).tolist()], table.index)
    grid = _draw(found, table[parameter], lines, axes, swept=swept)
    grid.label(x=escaped(label))
    return grid


def _changing(results: pd.DataFrame) -> pd.DataFrame:
    """Without those that are the same in every run, as the frequencies are where only the earthquake differs."""
    changes = (results.nunique() > 1) | (results.columns == _SHARE_COLLAPSED)
    return results.loc[:, changes] if changes.any() else results


def _draw(results: pd.DataFrame, values: pd.Series, lines: pd.Series, axes: AnyAxes, *, swept: bool) -> Panels:
    """A panel for each result against `values`, with a colour for each name in `lines`."""
    names = list(lines.unique()[:_MOST_LINES])
    numeric = pd.api.types.is_numeric_dtype(values)
    x = values if numeric else pd.Series(pd.factorize(values)[0], values.index)
    count = results.shape[1]
    grid = panels(axes, count, _COLUMNS, height=2.3 if count > 2 else 3.2, width=min(10, 2 + 4 * count), sharex=True)
    for ax, (label, result) in zip(grid, results.items(), strict=True):
        if not numeric:
            ticks = [literal(value_in_words(str(value))[-_TICK_LENGTH:]) for value in values.unique()]
            ax.set_xticks(range(len(ticks)), ticks, rotation=40, ha="right", fontsize="small")
        elif swept and x.min() > 0 and x.max() > _LOG_RANGE * x.min():
            ax.set_xscale("log")
            plain_ticks(ax.xaxis, at=(1, 3) if x.max() < _LOG_RANGE**2 * x.min() else (1,))
        summaries = []
        for number, name in enumerate(names):
            own = lines == name
            if not swept:
                cloud = _points(ax, x[own].to_numpy(), result[own].to_numpy(), number, len(x))
                state(cloud, {"series": name, "x": values[own], "y": result[own]})
                continue
            shift = 0.0 if numeric else _BARS_WIDTH * ((number + 0.5) / len(names) - 0.5)
            summaries.append(_summary(name, result[own], x[own] + shift, values[own]))
        if swept:
            _spreads(ax, summaries, joined=numeric)
        ax.set_ylabel(wrapped(str(label), _LABEL_WIDTH))
        ax.ticklabel_format(axis="y", useOffset=False)
    marks = [
        Line2D([], [], color=colour(number), marker="o", markersize=4, label=escaped(name))
        for number, name in enumerate(names)
    ]
    grid.legend(marks if any(names) else [])
    return grid


class _Summary(NamedTuple):
    """One line of a panel. A value that has collapsed is infinite."""

    name: str
    values: Array  # of the parameter
    x: Array  # where they are drawn
    low: Array
    middle: Array
    high: Array


def _summary(name: str, result: pd.Series, x: pd.Series, values: pd.Series) -> _Summary:
    spread = _share if result.name == _SHARE_COLLAPSED else lambda group: quantiles(group, BAND)
    low, middle, high = np.transpose([spread(group) for _, group in result.groupby(x)])
    places = values.groupby(x).first()
    return _Summary(name, places.to_numpy(), places.index.to_numpy(), low, middle, high)


def _share(percents: pd.Series) -> Array:
    """Between the ends of Clopper and Pearson's 95% interval, which has a width also at 0% and 100%."""
    test = binomtest(int(np.count_nonzero(percents)), len(percents))
    low, high = test.proportion_ci()
    return 100 * np.array([low, test.statistic, high])


def _points(ax: Axes, x: Array, result: Array, number: int, count: int) -> Line2D:
    """`count` is that of all the panel's series."""
    (cloud,) = ax.plot(x, result, color=colour(number), rasterized=count > _MOST_VECTOR_POINTS, **dots(count))
    _mark_collapses(ax, x[np.isinf(result)], number)
    if np.isinf(result).any():
        ax.margins(y=_HEADROOM)
    return cloud


def _mark_collapses(ax: Axes, x: Array, number: int) -> None:
    """Triangles along the top, a little lower for each series so that they do not hide each other."""
    if not len(x):
        return
    heights = np.full(len(x), 0.97 - 0.03 * (number % _TRIANGLE_ROWS))
    style = {"marker": "^", "markersize": 5, "linestyle": "none", "color": colour(number)}
    guides(*ax.plot(x, heights, transform=ax.get_xaxis_transform(), **style))


def _spreads(ax: Axes, summaries: list[_Summary], *, joined: bool) -> None:
    """Bands along numbers, or bars at names. What has collapsed reaches the top of the panel."""
    values = np.concatenate([np.concatenate([line.low, line.middle, line.high]) for line in summaries])
    finite = values[np.isfinite(values)]
    top = (1 + _HEADROOM) * finite.max(initial=0.0) or 1.0
    for number, (name, swept, x, low, middle, high) in enumerate(summaries):
        (line,) = ax.plot(x, middle, marker="o", markersize=3, linewidth=1 if joined else 0, color=colour(number))
        state(line, {"series": name, "x": swept, "y": middle, "y low": low, "y high": high})
        span = np.minimum(low, top), np.minimum(high, top)
        if joined:
            ax.fill_between(x, *span, color=colour(number), alpha=0.18, linewidth=0)
        else:
            ax.vlines(x, *span, color=colour(number))
        _mark_collapses(ax, x[np.isinf(middle)], number)
    if np.isinf(values).any():
        ax.set_ylim(0, top)
