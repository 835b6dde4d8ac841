"""An incremental or multiple-stripe analysis: the demand against the intensity, and the fragility curves."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from structsim.assessment.collapses import COLLAPSED
from structsim.assessment.fragility import DRIFTS, Fragility, fragility_of
from structsim.assessment.intensities import stored_intensity
from structsim.assessment.lognormal import FEWEST_MOTIONS, Interval
from structsim.dataset.reader import Dataset
from structsim.output.charts import band, chosen, colour, dots, escaped, literal, wrapped
from structsim.output.numbers import guides, state
from structsim.output.page import Page, sentences
from structsim.output.panels import AnyAxes, Panels, panels
from structsim.output.words import counted, key_in_words, with_units

_MOST_CASES = 6  # in a figure
_MOST_CURVES = 100  # of single motions; more would only darken the cloud
_MOST_POINTS = 1500
_CURVE_POINTS = 200
_PAST_LIMIT = 2.0  # times the last limit: the demand's axis ends there, or sooner if no run that stood came so far
_MARGIN = 1.03  # times the largest value on an axis
_MEDIAN: dict[str, Any] = {"color": "black"}
_EDGE: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 0.8}
_LEAST_RANGE = 1.5  # the ratio of the largest intensity to the smallest, from which a report fits curves


def plot_fragility(fragility: Fragility, cases: str | Sequence[str] | None = None, *, axes: AnyAxes = None) -> Panels:
    """Draw the demand against the intensity, and the fragility curves with their confidence bands.

    Args:
        fragility: What `fragility` returned.
        cases: Some of its `cases`. The default is the first six.
        axes: Two for each case. By default they are a new figure's.
    """
    shown = fragility.cases[:_MOST_CASES] if cases is None else chosen("case", cases, fragility.cases)
    grid = panels(axes, 2 * len(shown), 2, height=3.3, sharex="col", sharey="col")
    stripes = fragility.stripes()
    for case, left, right in zip(shown, grid[::2], grid[1::2], strict=True):
        own = stripes[stripes["case"] == case]
        _draw_demands(left, fragility, case, own)
        _draw_curves(right, fragility, case, own)
        if len(fragility.cases) > 1:
            for ax in (left, right):
                ax.set_title(literal(case), fontsize="medium", loc="left")
    marks = [
        Line2D([], [], color=_state_colour(number), marker="o", markersize=4, label=escaped(name))
        for number, name in enumerate(fragility.limits)
    ]
    grid.legend([*marks, Line2D([], [], label="median", **_MEDIAN), Line2D([], [], label="16% and 84%", **_EDGE)])
    return grid


def _state_colour(number: int) -> Any:
    """As in the figures of damage states, where the first colour is for no damage."""
    return colour(number + 1)


def _scale(fragility: Fragility) -> float:
    return 100.0 if fragility.demand in DRIFTS else 1.0


def _demand_in_words(fragility: Fragility) -> str:
    units = "%" if fragility.demand in DRIFTS else fragility.demand_units
    return with_units(fragility.demand.replace("_", " "), units)


def _intensity_in_words(fragility: Fragility) -> str:
    """Its own label names a swept key as the study does."""
    if "." not in fragility.intensity:
        return fragility.intensity_label
    return with_units(*key_in_words(fragility.intensity))


def _draw_demands(ax: Axes, fragility: Fragility, case: str, stripes: pd.DataFrame) -> None:
    """A collapse runs off to the right, level with the last intensity that was withstood."""
    scale = _scale(fragility)
    known = np.append(fragility.runs["demand"], list(fragility.limits.values()))
    last_limit = max((limit for limit in fragility.limits.values() if np.isfinite(limit)), default=np.inf)
    right = scale * min(_MARGIN * known[np.isfinite(known)].max(initial=1e-9), _PAST_LIMIT * last_limit)
    far = 1e3 * right

    def trace(name: str, demands: Any, intensities: Any, **style: Any) -> None:
        (line,) = ax.plot(np.minimum(scale * np.append(0, demands), far), np.append(0, intensities), **style)
        state(line, {"series": name, "x": scale * demands, "y": intensities})

    runs = fragility.runs[fragility.runs["case"] == case]
    incremental = runs["motion"].duplicated().any() and not runs.duplicated(["motion", "stripe"]).any()
    if incremental:
        for number, (_, own) in enumerate(list(runs.groupby("motion"))[:_MOST_CURVES], 1):
            rising = own.sort_values("intensity")
            trace(f"motion {number}", rising["demand"], rising["intensity"], color="silver", linewidth=0.5)
    else:
        shown = runs.iloc[:: len(runs) // _MOST_POINTS + 1]
        ax.plot(scale * shown["demand"], shown["intensity"], color="darkgrey", label="run", **dots(len(shown)))
        past = shown[scale * shown["demand"] > right]
        edge = np.full(len(past), right)
        guides(*ax.plot(edge, past["intensity"], ">", color="darkgrey", markersize=4, clip_on=False))
    for name, column, style in (("median", "median", _MEDIAN), ("16%", "low", _EDGE), ("84%", "high", _EDGE)):
        trace(name, stripes[column], stripes["intensity"], **style)
    for number, (name, limit) in enumerate(fragility.limits.items()):
        if np.isfinite(limit):
            label = f"{escaped(name)}: limit"
            ax.axvline(scale * limit, color=_state_colour(number), linewidth=0.8, zorder=1, label=label)
    ax.set(xlim=(0, right), ylim=(0, _MARGIN * fragility.runs["intensity"].max()))
    ax.set(xlabel=wrapped(_demand_in_words(fragility)), ylabel=wrapped(_intensity_in_words(fragility)))


def _draw_curves(ax: Axes, fragility: Fragility, case: str, stripes: pd.DataFrame) -> None:
    top = _MARGIN * fragility.runs["intensity"].max()
    intensities = top * np.linspace(0, 1, _CURVE_POINTS) ** 2  # denser where the light states rise
    for number, name in enumerate(fragility.limits):
        curve = fragility[case, name]
        shade = _state_colour(number)
        shares = stripes[f"reached[{name}]"] / stripes["runs"]
        ax.plot(stripes["intensity"], shares, "o", markersize=3.5, color=shade, label=f"{escaped(name)}: share of runs")
        ax.plot(intensities, curve(intensities), color=shade, linewidth=1.2, label=f"{escaped(name)}: fitted")
        band(ax, intensities, *curve.band(intensities), name=f"{name}: {fragility.confidence:.0%} band", color=shade)
    ax.set(xlim=(0, top), ylim=(-0.03, 1.03))
    ax.set(xlabel=wrapped(_intensity_in_words(fragility)), ylabel="probability of reaching the state")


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
        f"Of {len(runs):,} runs under {counted(runs['motion'].nunique(), 'motion')}, "
        f"{runs[COLLAPSED].sum():,} collapsed. A collapse reaches every state."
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
    page.draw(plot_fragility, fragility, caption=sentences(caption))


def fragility_report(fragility: Fragility) -> Page:
    """The curves, their figure, and the counts at each intensity.

    Args:
        fragility: What `fragility` returned.

    Returns:
        The page. Write it with its `save`, and its figure with `save_figures`.
    """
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
