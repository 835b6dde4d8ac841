"""A parametric study's results against what was swept or varied."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset
from structsim.output.charts import colour, literal, subplot_grid
from structsim.output.page import Page

_LINES, _POINTS, _PARAMETERS = 12, 1500, 8
# A column of the table or the start of several, whose largest is taken; its label; and its scale.
_RESULTS = [
    ("frequencies[1]", "mode 1, Hz", 1),
    ("frequencies[2]", "mode 2, Hz", 1),
    ("frequencies[3]", "mode 3, Hz", 1),
    ("shape change", "1 - MAC, worst of modes 1 to 3", 1),
    ("rms_acceleration[", "RMS acceleration, m/s²", 1),
    ("peak_acceleration[", "peak acceleration, m/s²", 1),
    ("rms_velocity[", "RMS velocity, m/s", 1),
    ("peak_velocity[", "peak velocity, m/s", 1),
    ("rms_displacement[", "RMS displacement, mm", 1e3),
    ("peak_displacement[", "peak displacement, mm", 1e3),
    ("peak_drift[max]", "peak drift, %", 100),
    ("residual_drift[max]", "residual drift, %", 100),
    ("ductility[max]", "ductility", 1),
    ("yielded[count]", "members yielded", 1),
    ("damper_force[max]", "damper force, kN", 1e-3),
    ("damper_stroke[max]", "damper stroke, mm", 1e3),
    ("damper_energy[max]", "damper energy, kJ", 1e-3),
]


def add_parameters(page: Page, data: Dataset) -> None:
    varied = [name for name in (*data.varied, "severity") if name in data and data.axes(name) == ("run",)]
    if not (data.swept or varied):
        return
    every = data.table()
    table = every[every["status"] == OK]
    results = _results(table)
    for name in data.swept[:_PARAMETERS]:
        page.heading(f"Against {name}")
        others = [other for other in ("scenario", *data.swept) if other != name and table[other].nunique() > 1]
        while len(others) > 1 and len(table[others].drop_duplicates()) > _LINES:
            others.pop()
        lines = table[others].astype(str).agg(", ".join, axis=1) if others else pd.Series("", table.index)
        pooled = [other for other in data.swept if other not in (name, *others)]
        caption = "The median over runs, and the band from 16% to 84%. Responses are the largest in the structure."
        caption += f" Lines: {', '.join(others)}." * bool(others) + f" Bands include {', '.join(pooled)}." * bool(
            pooled
        )
        caption += f" The {len(every) - len(table)} runs that failed or collapsed are left out." * (
            len(every) > len(table)
        )
        page.figure(_figure(results, table[name], lines, data.units(name), swept=True), caption)
    sample = table.sample(min(len(table), _POINTS), random_state=0).sort_index()
    for name in [name for name in varied if not (name == "severity" and data.swept)][:_PARAMETERS]:
        page.heading(f"Against {name}")
        figure = _figure(results.loc[sample.index], sample[name], sample["scenario"], data.units(name), swept=False)
        page.figure(figure, f"{len(sample):,} runs. Responses are the largest in the structure.")


def _results(table: pd.DataFrame) -> pd.DataFrame:
    table = table.assign(**{"shape change": 1 - table.filter(regex=r"^mac\[[123]\]").min(axis=1)})
    found = {
        label: table.loc[:, table.columns.str.startswith(start)].max(axis=1) * scale for start, label, scale in _RESULTS
    }
    return pd.DataFrame(found).astype(float).dropna(axis=1, how="all")


def _figure(results: pd.DataFrame, values: pd.Series, lines: pd.Series, units: str, *, swept: bool) -> Figure:
    names, numeric = list(lines.unique()[:_LINES]), pd.api.types.is_numeric_dtype(values)
    codes, ticks = (values, []) if numeric else pd.factorize(values)
    x = pd.Series(codes, values.index)
    figure, axes = subplot_grid(results.shape[1], 3, height=2.3, sharex=True)
    for ax, (label, result) in zip(axes, results.items(), strict=True):
        for number, name in enumerate(names):
            own = lines == name
            if swept:
                _spread(
                    ax,
                    result[own].groupby(x[own]),
                    number,
                    None if numeric else 0.6 * (number + 0.5) / len(names) - 0.3,
                )
            else:
                ax.plot(x[own], result[own], ".", markersize=3, color=colour(number), alpha=0.6, rasterized=True)
        ax.set_title(str(label), fontsize="medium")
        ax.ticklabel_format(axis="y", useOffset=False)
        if not numeric:
            ax.set_xticks(
                range(len(ticks)), [literal(str(t)[-24:]) for t in ticks], rotation=40, ha="right", fontsize="small"
            )
        elif swept and x.min() > 0 and x.max() > 50 * x.min():
            ax.set_xscale("log")
    for ax in axes[-3:]:
        ax.tick_params(labelbottom=True)
    figure.supxlabel(literal(values.name) + (f", {units}" if units not in ("", "1", "SI") else ""), fontsize="medium")
    if any(names):
        marks = [Line2D([], [], color=colour(number), marker="o", markersize=4) for number in range(len(names))]
        columns = min(len(names), max(100 // (max(map(len, names)) + 7), 2))
        figure.legend(marks, list(map(literal, names)), loc="outside upper center", ncols=columns, frameon=False)
    return figure


def _spread(ax: Axes, groups: "pd.api.typing.SeriesGroupBy", number: int, shift: float | None) -> None:
    """A band along numbers, or bars at names, which are shifted so that they do not hide each other."""
    quantiles = groups.quantile(np.array([0.16, 0.5, 0.84])).unstack()
    low, middle, high = quantiles.to_numpy().T
    if shift is None:
        ax.plot(quantiles.index, middle, marker="o", markersize=3, linewidth=1, color=colour(number))
        ax.fill_between(quantiles.index, low, high, color=colour(number), alpha=0.18, linewidth=0)
    else:
        ax.errorbar(
            quantiles.index + shift,
            middle,
            np.abs([middle - low, high - middle]),
            fmt="o",
            markersize=3,
            color=colour(number),
        )
