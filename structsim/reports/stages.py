"""What a dataset's report says of its stages, and of the damage states that they led to."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from structsim.arrays import Array
from structsim.assessment.intensities import intensity_in_words, stored_intensity
from structsim.dataset.format import UNDAMAGED
from structsim.dataset.reader import Dataset
from structsim.dataset.status import StatusKind
from structsim.output.charts import colour, legend_columns, literal, subplot_grid
from structsim.output.page import Page

_MOST_POINTS = 3000  # keeps the page small
_MOST_LOCATIONS = 40  # keeps their names legible
_MEASURES = {"drift": "peak drift", "residual-drift": "residual drift", "park-ang": "Park-Ang index"}


def load_in_words(excitation: dict[str, Any] | None) -> str:
    """From a study's stored table."""
    if excitation is None:
        return "rest"
    return " + ".join(load.get("kind", "") for load in excitation.get("loads", [excitation]))


def stages_in_words(stages: list[dict[str, Any]]) -> str:
    parts = []
    for stage in stages:
        duration = f" for {stage['duration']:g} s" if "duration" in stage else ""
        recorded = " (recorded)" if stage["record"] else ""
        parts.append(load_in_words(stage.get("excitation")) + duration + recorded)
    return ", then ".join(parts)


def state_rows(data: Dataset) -> dict[str, Array]:
    """The rows of each damage state that any run reached, from the lightest on."""
    labels = data["damage_state"]
    names = [UNDAMAGED, *data.study["damage_state"]["limits"]]
    return {name: np.flatnonzero(labels == name) for name in names if name in labels}


def add_damage_states(page: Page, data: Dataset) -> None:
    states = state_rows(data)
    if not states:
        return
    settings = data.study["damage_state"]
    measure = _MEASURES[settings["measure"]]
    page.heading("Damage states")
    collapsed = Counter(data["damage_state"][data.status_kind == StatusKind.COLLAPSED])
    first = data["frequencies"][:, 0]
    table = [
        (name, f"{settings['limits'].get(name, 0):g}", len(rows), collapsed[name], _range_in_words(first[rows]))
        for name, rows in states.items()
    ]
    page.table(table, ("state", f"from a {measure} of", "rows", "collapsed", "first frequency, Hz"))
    caption = "A dot for each row that stood. The lines are the states' limits."
    page.figure(_index_figure(data, states, measure), caption)
    if "stage" in data and "loss" in data and np.nanmax(data["loss"][data.ok], initial=0) > 0:
        page.figure(_loss_figure(data, states), "The median loss of stiffness when the recorded stage starts.")


def _range_in_words(values: Array) -> str:
    known = values[np.isfinite(values)]
    return f"{known.min():#.3g} to {known.max():#.3g}" if len(known) else ""


def _index_figure(data: Dataset, states: dict[str, Array], measure: str) -> Figure:
    """The measure against the earthquake's intensity, and against the first frequency."""
    across = {"first frequency when recorded, Hz": data["frequencies"][:, 0]}
    intensity = stored_intensity(data)
    if intensity and len(np.unique(data["frequencies"][data.ok, 0])) == 1:  # nothing changed it
        across = {}
    if intensity:
        across = {intensity_in_words(data, intensity): data[intensity], **across}
    figure, axes = subplot_grid(len(across), 2, height=3.4, sharey=True)
    index = data["damage_index"]
    step = len(data) // _MOST_POINTS + 1
    for ax, (label, values) in zip(axes, across.items(), strict=True):
        for number, rows in enumerate(states.values()):
            shown = rows[::step]
            ax.plot(values[shown], index[shown], ".", markersize=3, color=colour(number), rasterized=True)
        for limit in data.study["damage_state"]["limits"].values():
            ax.axhline(limit, color="grey", linewidth=0.5)
        ax.set(xlabel=label, yscale="log")
    axes[0].set_ylabel(measure)
    _state_legend(figure, list(states))
    return figure


def _loss_figure(data: Dataset, states: dict[str, Array]) -> Figure:
    loss = data["loss"][:, :_MOST_LOCATIONS]
    locations = list(map(literal, data["location"][:_MOST_LOCATIONS]))
    figure, (ax,) = subplot_grid(1, 1, height=1.2 + 0.22 * len(locations))
    for number, rows in enumerate(states.values()):
        _dots(ax, loss[np.intersect1d(rows, data.ok)], locations, number)
    ax.set(xlabel="loss, %", xlim=(-2, 102))
    ax.grid(True, axis="y", alpha=0.3)
    _state_legend(figure, list(states))
    return figure


def _dots(ax: Axes, losses: Array, locations: list[str], number: int) -> None:
    if len(losses):
        ax.plot(100 * np.median(losses, axis=0), locations, "o", markersize=5, color=colour(number))


def _state_legend(figure: Figure, names: list[str]) -> None:
    marks = [Line2D([], [], color=colour(number), marker="o", linewidth=0) for number in range(len(names))]
    labels = list(map(literal, names))
    figure.legend(marks, labels, loc="outside upper center", ncols=legend_columns(labels), frameon=False)
