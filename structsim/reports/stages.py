"""What a dataset's report says of its stages, and of the damage states that they led to."""

from collections import Counter
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from structsim.arrays import Array
from structsim.assessment.intensities import stored_intensity
from structsim.dataset.format import UNDAMAGED
from structsim.dataset.reader import Dataset, opened
from structsim.dataset.status import StatusKind
from structsim.errors import InputError
from structsim.labels import quantity_of
from structsim.output.charts import colour, dots, escaped, literal, plain_ticks
from structsim.output.files import PathLike
from structsim.output.numbers import state
from structsim.output.page import Page
from structsim.output.panels import AnyAxes, Panels, legend, panel, panels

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
    page.draw(plot_damage_index, data, caption=caption)
    if "stage" in data and "loss" in data and np.nanmax(data["loss"][data.ok], initial=0) > 0:
        page.draw(plot_state_losses, data, caption="The median loss of stiffness when the recorded stage starts.")


def _range_in_words(values: Array) -> str:
    known = values[np.isfinite(values)]
    return f"{known.min():#.3g} to {known.max():#.3g}" if len(known) else ""


def _reached_states(data: Dataset) -> dict[str, Array]:
    states = state_rows(data) if "damage_state" in data.study else {}
    if not states:
        raise InputError(f"{data.path} has no damage states; give its study a table damage_state")
    return states


def plot_damage_index(data: Dataset | PathLike, *, axes: AnyAxes = None) -> Panels:
    """Draw the measure behind the damage states, against the earthquake's intensity and the first frequency.

    Args:
        data: A dataset with damage states, or the path of one.
        axes: Two, or one if there is no intensity or the frequency never changes. By default they are a new figure's.
    """
    with opened(data, partial=True) as dataset:
        states = _reached_states(dataset)
        across = _causes_and_signs(dataset)
        index = dataset["damage_index"]
        settings = dataset.study["damage_state"]
    grid = panels(axes, len(across), 2, height=3.4, width=2 + 4 * len(across), sharey=True)
    step = len(index) // _MOST_POINTS + 1
    for ax, (label, values) in zip(grid, across.items(), strict=True):
        for number, (name, rows) in enumerate(states.items()):
            shown = rows[::step]
            ax.plot(values[shown], index[shown], color=colour(number), label=escaped(name), **dots(len(index)))
        for name, limit in settings["limits"].items():
            state(ax.axhline(limit, color="grey", linewidth=0.5), {"series": f"{name}: limit", "y": limit})
        ax.set(xlabel=label, yscale="log")
        plain_ticks(ax.yaxis)
    measure = _MEASURES[settings["measure"]]
    grid.label(y=f"{measure} ratio" if "drift" in measure else measure)
    grid.legend()
    return grid


def _causes_and_signs(data: Dataset) -> dict[str, Array]:
    """By label."""
    frequency = {"first frequency when recorded, Hz": data["frequencies"][:, 0]}
    intensity = stored_intensity(data)
    if not intensity:
        return frequency
    cause = {quantity_of(data, intensity).label: data[intensity]}
    never_changes = len(np.unique(data["frequencies"][data.ok, 0])) == 1
    return cause if never_changes else cause | frequency


def plot_state_losses(data: Dataset | PathLike, *, ax: Axes | None = None) -> Axes:
    """Draw each damage state's median loss of stiffness, in percent, at the first forty locations.

    Args:
        data: A dataset with damage states, or the path of one.
        ax: The axes to draw on. By default they are a new figure's.
    """
    with opened(data, partial=True) as dataset:
        states = _reached_states(dataset)
        loss = dataset["loss"][:, :_MOST_LOCATIONS]
        locations = dataset["location"][:_MOST_LOCATIONS]
    ax = panel(ax, height=1.2 + 0.22 * len(locations), width=8)
    places = np.arange(len(locations))
    for number, (name, rows) in enumerate(states.items()):
        stood = np.intersect1d(rows, dataset.ok)
        if len(stood):
            medians = 100 * np.median(loss[stood], axis=0)
            (marks,) = ax.plot(medians, places, "o", markersize=5, color=colour(number), label=escaped(name))
            state(marks, {"location": locations, "x": medians})
    ax.set_yticks(places, map(literal, locations))
    ax.set(xlabel="median loss of stiffness, %", xlim=(-2, 102))
    ax.grid(True, axis="y", alpha=0.3)
    legend(ax)
    return ax
