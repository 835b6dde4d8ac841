"""Drift and acceleration against height."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from structsim.assessment.intensities import case_keys, stripe_keys
from structsim.assessment.profiles import height_profiles, profiles_of
from structsim.dataset.reader import Dataset, opened
from structsim.labels import case_in_words, quantity_of
from structsim.output.charts import band, colour, escaped
from structsim.output.files import PathLike
from structsim.output.page import Page, sentences
from structsim.output.panels import AnyAxes, Panels, panels

_MOST_LINES = 12
_MOST_BANDS = 4  # lines that get their bands; more would hide each other
_STRIPES = 3  # rows of panels, from the weakest earthquakes to the strongest in which a median stands
_HEADROOM = 1.1
_ABOVE_ROOF = 1.04  # the top of a panel, over the roof's height
_STILL = 1e-6  # of the motion in the other direction
_AXES = {  # each quantity's label, and the factor from SI to its unit
    "peak_drift": ("peak drift, %", 100),
    "residual_drift": ("residual drift, %", 100),
    "peak_acceleration": ("peak acceleration, m/s²", 1),
}


def plot_profiles(data: Dataset | PathLike, *, axes: AnyAxes = None) -> Panels:
    """Draw each scenario's median drifts and acceleration against height, with the band from 16% to 84%.

    Args:
        data: A dataset, or the path of one.
        axes: One for each stored quantity, in a row for each direction that moves and for each of up to three swept
            intensities. By default they are a new figure's.
    """
    with opened(data, partial=True) as dataset:
        table = height_profiles(dataset)
        names = {
            "line": _cases(dataset, table, case_keys(dataset)),
            "row": _cases(dataset, table, stripe_keys(dataset)),
        }
    return _draw_all(table.assign(**names), axes)


def _cases(data: Dataset, table: pd.DataFrame, keys: list[str]) -> list[str]:
    quantities = [quantity_of(data, key) for key in keys]
    return [case_in_words(quantities, values) for values in table[keys].to_numpy(object).tolist()]


def add_profiles(page: Page, data: Dataset) -> None:
    """A section for a structure of several floors, under earthquakes or with its drifts measured."""
    if "pga" not in data and "peak_drift" not in data:
        return
    table = profiles_of(data)
    if table.empty or table.loc[table["floor"] > 0, "floor"].nunique() < 2:
        return
    cases = case_keys(data)
    count = len(table[cases].drop_duplicates())
    caption = [
        "The median over runs" + (", and the band from 16% to 84%." if count <= _MOST_BANDS else "."),
        "A collapse counts as larger than any run, so a band may reach the right edge."
        * table["collapsed"].any().item(),
        f"Only the first {_MOST_LINES} of {count} cases are drawn." * (count > _MOST_LINES),
    ]
    page.heading("Against height")
    page.draw(plot_profiles, data, caption=sentences(caption))


def _draw_all(table: pd.DataFrame, axes: AnyAxes) -> Panels:
    lines = list(table["line"].unique()[:_MOST_LINES])
    stripe_names = _shown_stripes(table)
    quantities = [quantity for quantity in _AXES if quantity in set(table["quantity"])]
    directions = _moving_directions(table)
    rows = [(stripe, direction) for stripe in stripe_names for direction in directions]
    by_height = table["height"].notna().all()
    heights = dict(zip(table["floor"], table["height" if by_height else "floor"], strict=True))
    height = 3.6 if len(rows) == 1 else 2.7
    width = min(10.0, 1.5 + 3.2 * len(quantities))
    grid = panels(axes, len(rows) * len(quantities), len(quantities), height=height, width=width, sharey=True)
    for ax, ((stripe, direction), quantity) in zip(grid, product(rows, quantities), strict=True):
        own = table[(table["row"] == stripe) & (table["direction"] == direction) & (table["quantity"] == quantity)]
        _draw(ax, own, quantity, lines, heights)
        title = ", ".join(filter(None, [stripe, f"in {direction}" * (len(directions) > 1)]))
        ax.set_title(escaped(title), fontsize="medium", loc="left", visible=quantity == quantities[0])
        ax.set_ylim(0, _ABOVE_ROOF * max(heights.values()))
        if not by_height:
            ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    grid.label(y="height, m" if by_height else "floor")
    grid.legend([Line2D([], [], color=colour(number), label=escaped(line)) for number, line in enumerate(lines)])
    return grid


def _shown_stripes(table: pd.DataFrame) -> list[str]:
    names = table["row"].unique()
    standing = table.loc[np.isfinite(table["median"]) & (table["floor"] > 0), "row"].unique()
    names = standing if len(standing) else names
    return list(names[np.unique(np.linspace(0, len(names) - 1, _STRIPES).round().astype(int))])


def _moving_directions(table: pd.DataFrame) -> list[str]:
    """A direction in which the structure has no more than round-off is not worth a row."""
    sizes = table["median"].where(np.isfinite(table["median"]), 0.0)
    shares = sizes / sizes.groupby(table["quantity"]).transform("max").replace(0.0, 1.0)
    largest = shares.groupby(table["direction"]).max()
    return list(largest.index[largest >= _STILL * largest.max()])


def _draw(ax: Axes, table: pd.DataFrame, quantity: str, lines: list[str], heights: dict[int, float]) -> None:
    """A drift holds over its whole storey, so it is drawn as steps."""
    if table.empty:  # no sensor reads this direction
        ax.set_axis_off()
        return
    label, scale = _AXES[quantity]
    banded = len(lines) <= _MOST_BANDS
    values = scale * table[["low", "median", "high"] if banded else ["median"]].to_numpy()
    right = _HEADROOM * values[np.isfinite(values)].max(initial=0.0) or 1.0
    for number, line in enumerate(lines):
        own = table[table["line"] == line]
        y = own["floor"].map(heights).to_numpy(float)
        low, median, high = scale * own[["low", "median", "high"]].to_numpy().T
        marker = "o"
        if quantity != "peak_acceleration":
            y = np.repeat(np.append(0.0, y), 2)[1:-1]
            low, median, high = np.repeat([low, median, high], 2, axis=1)
            marker = ""
        ax.plot(median, y, color=colour(number), marker=marker, markersize=3, linewidth=1.2, label=escaped(line))
        if banded:
            band(ax, y, low, high, along="y", edge=right, name=f"{line}: 16% to 84%", color=colour(number))
    ax.set(xlabel=label, xlim=(0, right))
    ax.locator_params(axis="x", nbins=5)
