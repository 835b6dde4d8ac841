"""An incremental or multiple-stripe analysis: the demand against the intensity, and the fragility curves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from structsim.assessment.collapses import COLLAPSED
from structsim.assessment.fragility import DRIFTS, Fragility, fragility_of
from structsim.assessment.intensities import stored_intensity
from structsim.assessment.lognormal import FEWEST_MOTIONS, Interval
from structsim.dataset.reader import Dataset
from structsim.output.charts import colour, legend_columns, literal, subplot_grid
from structsim.output.page import Page, sentences

_MOST_CASES = 6  # in a figure
_MOST_CURVES = 100  # of single motions; more would only darken the cloud
_MOST_POINTS = 1500
_CURVE_POINTS = 200
_PAST_LIMIT = 2.0  # times the last limit: the demand's axis ends there, or sooner if no run that stood came so far
_MARGIN = 1.03  # times the largest value on an axis
_LEAST_RANGE = 1.5  # the ratio of the largest intensity to the smallest, from which a report fits curves


def plot_fragility(fragility: Fragility) -> Figure:
    """For each of the first six cases: the demand against the intensity, and the curves with their confidence bands."""
    cases = fragility.cases[:_MOST_CASES]
    figure, axes = subplot_grid(2 * len(cases), 2, height=3.3, sharex="col", sharey="col")
    stripes = fragility.stripes()
    for case, left, right in zip(cases, axes[::2], axes[1::2], strict=True):
        own = stripes[stripes["case"] == case]
        _draw_demands(left, fragility, case, own)
        _draw_curves(right, fragility, case, own)
        if len(fragility.cases) > 1:
            left.set_title(literal(case), fontsize="medium", loc="left")
    axes[-2].set_xlabel(literal(_demand_in_words(fragility)))
    axes[-1].set_xlabel(literal(fragility.intensity_label))
    marks = [
        Line2D([], [], color=_state_colour(number), marker="o", markersize=4) for number in range(len(fragility.limits))
    ]
    marks += [Line2D([], [], color="black"), Line2D([], [], color="black", linestyle="--", linewidth=0.8)]
    labels = [*map(literal, fragility.limits), "median", "16% and 84%"]
    figure.legend(
        marks, labels, loc="outside upper center", ncols=min(len(labels), legend_columns(labels) + 2), frameon=False
    )
    return figure


def _state_colour(number: int) -> Any:
    """As in the figures of damage states, where the first colour is for no damage."""
    return colour(number + 1)


def _scale(fragility: Fragility) -> float:
    return 100.0 if fragility.demand in DRIFTS else 1.0


def _demand_in_words(fragility: Fragility) -> str:
    units = "%" if fragility.demand in DRIFTS else fragility.demand_units.replace("s2", "s²")
    words = fragility.demand.replace("_", " ")
    return words if units in ("", "1", "SI") else f"{words}, {units}"


def _draw_demands(ax: Axes, fragility: Fragility, case: str, stripes: pd.DataFrame) -> None:
    """A collapse runs off to the right, level with the last intensity that was withstood."""
    scale = _scale(fragility)
    known = np.append(fragility.runs["demand"], list(fragility.limits.values()))
    last_limit = max((limit for limit in fragility.limits.values() if np.isfinite(limit)), default=np.inf)
    right = scale * min(_MARGIN * known[np.isfinite(known)].max(initial=1e-9), _PAST_LIMIT * last_limit)
    far = 1e3 * right

    def trace(demands: Any, intensities: Any, **style: Any) -> None:
        ax.plot(np.minimum(scale * np.append(0, demands), far), np.append(0, intensities), **style)

    runs = fragility.runs[fragility.runs["case"] == case]
    incremental = runs["motion"].duplicated().any() and not runs.duplicated(["motion", "stripe"]).any()
    if incremental:
        for _, own in list(runs.groupby("motion"))[:_MOST_CURVES]:
            rising = own.sort_values("intensity")
            trace(rising["demand"], rising["intensity"], color="silver", linewidth=0.5)
    else:
        shown = runs.iloc[:: len(runs) // _MOST_POINTS + 1]
        ax.plot(scale * shown["demand"], shown["intensity"], ".", color="darkgrey", markersize=3, rasterized=True)
        past = shown[scale * shown["demand"] > right]
        ax.plot(np.full(len(past), right), past["intensity"], ">", color="darkgrey", markersize=4, clip_on=False)
    trace(stripes["median"], stripes["intensity"], color="black")
    for edge in ("low", "high"):
        trace(stripes[edge], stripes["intensity"], color="black", linestyle="--", linewidth=0.8)
    for number, limit in enumerate(fragility.limits.values()):
        if np.isfinite(limit):
            ax.axvline(scale * limit, color=_state_colour(number), linewidth=0.8, zorder=1)
    top = _MARGIN * fragility.runs["intensity"].max()
    ax.set(xlim=(0, right), ylim=(0, top), ylabel=literal(fragility.intensity_label))


def _draw_curves(ax: Axes, fragility: Fragility, case: str, stripes: pd.DataFrame) -> None:
    top = _MARGIN * fragility.runs["intensity"].max()
    intensities = top * np.linspace(0, 1, _CURVE_POINTS) ** 2  # denser where the light states rise
    for number, state in enumerate(fragility.limits):
        curve = fragility[case, state]
        shares = stripes[f"reached[{state}]"] / stripes["runs"]
        ax.plot(stripes["intensity"], shares, "o", markersize=3.5, color=_state_colour(number))
        ax.plot(intensities, curve(intensities), color=_state_colour(number), linewidth=1.2)
        ax.fill_between(intensities, *curve.band(intensities), color=_state_colour(number), alpha=0.15, linewidth=0)
    ax.set(xlim=(0, top), ylim=(-0.03, 1.03), ylabel="probability of reaching the state")


def curve_rows(fragility: Fragility) -> list[list[str]]:
    """The curves as a table for people, under a row of headings."""
    interval = f"{fragility.confidence:.0%} interval"
    rows = [["case", "state", "from", "median", interval, "dispersion", interval, "runs reached", "note"]]
    for row, curve in zip(fragility.table().itertuples(), fragility.curves.values(), strict=True):
        limit = f"{_scale(fragility) * row.limit:g}{'%' * (fragility.demand in DRIFTS)}"
        rows.append(
            [
                row.case,
                row.state,
                limit if np.isfinite(row.limit) else "",
                _number(curve.median),
                _range(curve.median_interval),
                _number(curve.dispersion),
                _range(curve.dispersion_interval),
                f"{row.reached} of {row.runs}",
                curve.note,
            ]
        )
    first = 0 if len(fragility.cases) > 1 else 1
    last = None if any(curve.note for curve in fragility.curves.values()) else -1
    return [row[first:last] for row in rows]


def _number(value: float) -> str:
    return "" if np.isnan(value) else f"{value:#.3g}".removesuffix(".")


def _range(interval: Interval) -> str:
    return "" if np.isnan(interval[0]) else " to ".join(map(_number, interval))


def counts_in_words(fragility: Fragility) -> str:
    runs = fragility.runs
    counts = (
        f"The intensity is {fragility.intensity_label}, and the demand is each run's largest {fragility.demand}. "
        f"Of {len(runs):,} runs under {runs['motion'].nunique():,} motions, {runs[COLLAPSED].sum():,} collapsed. "
        "A collapse reaches every state."
    )
    parents = runs["parent"].nunique()
    if 0 < parents < min(FEWEST_MOTIONS, runs["motion"].nunique()):
        counts += f" The motions have {parents:,} parent{'s' * (parents > 1)}, and the intervals hold for no others."
    return counts


def left_out_in_words(fragility: Fragility) -> str:
    if not fragility.left_out:
        return ""
    counts = ", ".join(f"{count:,} {ending}" for ending, count in fragility.left_out.items())
    risk = "If those that diverged were collapsing, the curves are too hopeful; the option diverged counts them so."
    return sentences([f"Runs that are left out: {counts}.", risk * ("diverged" in fragility.left_out)])


def _add(page: Page, fragility: Fragility) -> None:
    page.text(counts_in_words(fragility))
    if fragility.left_out:
        page.warning(left_out_in_words(fragility))
    header, *rows = curve_rows(fragility)
    page.table(rows, header)
    caption = [
        "Left: each motion in grey, and the percentiles at each intensity, which count the collapses.",
        "Right: the share of runs that reached each state, and the fitted curves",
        f"with their {fragility.confidence:.0%} confidence bands.",
        f"Only the first {_MOST_CASES} cases are drawn." * (len(fragility.cases) > _MOST_CASES),
    ]
    page.figure(plot_fragility(fragility), sentences(caption))


def fragility_report(fragility: Fragility) -> Page:
    """The curves, their figure, and the counts at each intensity. Write the page with its `save`."""
    page = Page(f"Fragility from {fragility.source.name}", inputs=[fragility.source])
    _add(page, fragility)
    page.heading("Runs that reached each state")
    stripes = fragility.stripes()
    counts = stripes[["runs", *(f"reached[{state}]" for state in fragility.limits)]].to_numpy().tolist()
    places = zip(stripes["case"], stripes["intensity"], counts, strict=True)
    rows = [(case, _number(intensity), *own) for case, intensity, own in places]
    page.table(rows, ("case", fragility.intensity_label, "runs", *fragility.limits))
    return page


def add_fragility(page: Page, data: Dataset) -> None:
    """A section for earthquakes of several intensities, on a structure that can yield or has damage states."""
    intensity = stored_intensity(data)
    if not (
        intensity and len(data.ok) and ("damage_state" in data.study or {"yielded", "peak_drift"} <= {*data.names})
    ):
        return
    values = data[intensity]
    if not np.nanmax(values) >= _LEAST_RANGE * np.nanmin(values):
        return
    fragility = fragility_of(data)
    if all(np.isnan(curve.median) for curve in fragility.curves.values()):
        return
    page.heading("Fragility")
    if "damage_state" not in data.study:
        page.text("The states' limits are the default ones, for a concrete frame. A study's damage_state sets its own.")
    _add(page, fragility)
