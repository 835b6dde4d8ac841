"""What members and dampers went through, in nonlinear runs."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize

from structsim.arrays import Array
from structsim.assessment.collapses import COLLAPSED, ended_runs, largest_response, left_out, quantiles
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError
from structsim.output.charts import literal
from structsim.output.files import PathLike
from structsim.output.page import Page, sentences
from structsim.output.panels import AnyAxes, Panels, panels
from structsim.reports.drawing import Canvas, ends_of
from structsim.reports.scenarios import Names, shown_scenarios

_MOST_MAPS = 18  # in a figure, so that the page stays small
_MOST_RUNS = 50  # in one map's mean; each is a read of every member
_SHADES = ListedColormap(colormaps["YlGnBu"](np.linspace(0.2, 1, 256)))  # without the palest, which vanish on white
_YIELDED = "#e31a1c"
_MEGAPASCAL = 1e6
_RANKS = ("mildest", "middle", "most severe")

# The table's columns, with their headings and their scales from SI.
_COLUMNS = {
    "yielded[count]": ("members yielded", 1),
    "peak_drift[max]": ("peak drift, %", 100),
    "residual_drift[max]": ("residual drift, %", 100),
    "peak_stress[max]": ("peak stress, MPa", 1 / _MEGAPASCAL),
    "ductility[max]": ("ductility", 1),
    "damper_force[max]": ("damper force, kN", 1e-3),
    "damper_stroke[max]": ("stroke, mm", 1e3),
}


class _StressMap(NamedTuple):
    title: list[str]
    rows: Array  # of the runs that it averages


def add_stresses(page: Page, data: Dataset) -> None:
    """A table of the scenarios over all earthquakes, and maps of a few earthquakes."""
    ended = ended_runs(data)
    table = ended[ended["scenario"].isin(shown_scenarios(data))]
    earthquakes = _chosen_earthquakes(table)
    page.heading("Stress and yielding")
    _add_table(page, table, earthquakes)
    notes = [
        "Each figure is the largest in the structure, as the median over runs.",
        "A run that collapsed counts as larger than any other.",
        "The runs come from all points of the sweep." if data.swept else "",
        left_out(data, ended),
    ]
    page.text(sentences(notes))
    scope = _scope(table, earthquakes, len(_stress_maps(table, earthquakes)))
    caption = f"Peak stress, the mean over up to {_MOST_RUNS} runs that stood. Red members yielded in one of them."
    page.draw(plot_stresses, data, caption=sentences([caption, *scope]), about="peak")
    caption = "The stress that is left at the end of the same runs, gravity's included."
    page.draw(plot_stresses, data, residual=True, caption=caption, about="residual")


def _chosen_earthquakes(table: pd.DataFrame) -> list[str]:
    """Of the earthquakes in which some run stood: the mildest, the middle one and the most severe.

    They are ranked by their share of collapses, and then by the mean ductility or peak stress of the runs that stood.
    """
    stood = table[~table[COLLAPSED]]
    yields = "ductility[max]" in stood and stood["ductility[max]"].max() > 0
    demand = stood.groupby("parent", sort=False)["ductility[max]" if yields else "peak_stress[max]"].mean()
    if len(demand) <= len(_RANKS):
        return list(demand.index)
    share_collapsed = table.groupby("parent")[COLLAPSED].mean()
    ranked = sorted(demand.index, key=lambda parent: (share_collapsed[parent], demand[parent]))
    return [ranked[0], ranked[len(ranked) // 2], ranked[-1]]


def _add_table(page: Page, table: pd.DataFrame, earthquakes: list[str]) -> None:
    columns = {name: column for name, column in _COLUMNS.items() if name in table}
    count = table["parent"].nunique()
    rows = []
    for scenario, runs in table.groupby("scenario", sort=False):
        cases = {f"all {count} earthquakes": runs} if count > 1 else {}
        cases |= {parent: runs[runs["parent"] == parent] for parent in earthquakes}
        for case, own in cases.items():
            if own.empty:
                continue
            label = f"{scenario}, {case}" if case else scenario
            medians = [_median(own, name, scale) for name, (_, scale) in columns.items()]
            rows.append((label, len(own), own[COLLAPSED].sum(), *medians))
    page.table(rows, ("", "runs", "collapsed", *(heading for heading, _ in columns.values())))


def _median(runs: pd.DataFrame, name: str, scale: float) -> str:
    (median,) = quantiles(largest_response(runs, name), [0.5])
    if np.isinf(median) or runs[COLLAPSED].all():
        return "collapse"
    return "" if np.isnan(median) else f"{median * scale:.4g}"


def _stress_maps(table: pd.DataFrame, earthquakes: list[str]) -> list[_StressMap]:
    maps = []
    for scenario, runs in table.groupby("scenario", sort=False):
        for parent in earthquakes:
            own = runs[runs["parent"] == parent]
            stood = own.index[~own[COLLAPSED]].to_numpy()
            if not len(stood):
                continue
            title = [str(scenario), parent] if parent else [str(scenario)]
            if len(stood) < len(own):
                title.append(f"{len(stood)} of {len(own)} runs stood")
            maps.append(_StressMap(title, stood[:: math.ceil(len(stood) / _MOST_RUNS)]))
    return maps


def _scope(table: pd.DataFrame, earthquakes: list[str], map_count: int) -> list[str]:
    """Sentences that say which earthquakes the maps show."""
    count = table["parent"].nunique()
    with_survivors = table.loc[~table[COLLAPSED], "parent"].nunique()
    notes = []
    if with_survivors > len(earthquakes):
        named = ", ".join(f"{parent} ({rank})" for parent, rank in zip(earthquakes, _RANKS, strict=True))
        notes.append(f"The maps show {len(earthquakes)} of the {count} earthquakes: {named}.")
    if with_survivors < count:
        notes.append(
            f"In {count - with_survivors} of the {count} earthquakes every run collapsed, which leaves no map."
        )
    if map_count > _MOST_MAPS:
        notes.append(f"Only the first {_MOST_MAPS} of {map_count} maps are drawn.")
    return notes


def plot_stresses(
    data: Dataset | PathLike, scenarios: Names = None, *, residual: bool = False, axes: AnyAxes = None
) -> Panels:
    """Draw the structure shaded by each member's peak stress in MPa, with those that yielded in red.

    There is a map for each scenario under the mildest, the middle and the most severe earthquake. It is the mean over
    up to 50 runs that stood.

    Args:
        data: A dataset of nonlinear runs, or the path of one.
        scenarios: Those to draw. The default is the first twelve.
        residual: Draw the stress that is left at the end instead.
        axes: One for each map, up to 18. By default they are a new figure's.
    """
    with opened(data, partial=True) as dataset:
        if "peak_stress" not in dataset:
            raise InputError(f"{dataset.path} holds no stresses; only nonlinear runs store them")
        ended = ended_runs(dataset)
        table = ended[ended["scenario"].isin(shown_scenarios(dataset, scenarios))]
        maps = _stress_maps(table, _chosen_earthquakes(table))[:_MOST_MAPS]
        if not maps:
            raise InputError(f"{dataset.path} has no run of these scenarios that stood")
        return _draw_maps(dataset, maps, "residual_stress" if residual else "peak_stress", axes)


def _draw_maps(data: Dataset, maps: list[_StressMap], name: str, axes: AnyAxes) -> Panels:
    """A tall structure is seen from the south, with the most stressed member in front."""
    nodes = data["node_position"]
    members = {"member": data["member"], **ends_of(nodes[data["member_nodes"]])}
    label = f"{name.replace('_', ' ')}, MPa"
    tall = np.ptp(nodes[:, 2]) > 2 * np.ptp(nodes[:, :2], axis=0).max()
    if tall:
        nodes[:, 1] = 0.0
    paths = nodes[data["member_nodes"]]
    stresses = [
        np.nan_to_num(data.read(name, case.rows).mean(axis=0)) / _MEGAPASCAL for case in maps
    ]  # links have none
    shades = ScalarMappable(Normalize(0, max(stress.max() for stress in stresses)), _SHADES)
    columns = 6 if tall else 3
    grid = panels(axes, len(maps), columns, height=5 if tall else 3.2, width=min(10, 2.5 + 2.5 * len(maps)))
    for ax, case, stress in zip(grid, maps, stresses, strict=True):
        canvas = Canvas(ax, nodes)
        order = np.argsort(stress)
        canvas.lines(paths[order], colors=shades.to_rgba(stress[order]), linewidths=max(canvas.weight, 0.9))
        yielded = data.read("yielded", case.rows).any(axis=0)
        canvas.state("", {**members, label: stress, "yielded": yielded})
        if name == "peak_stress":
            canvas.lines(paths[yielded], colors=_YIELDED, linewidths=1.6)
            is_hinge = (paths[:, 0] == paths[:, 1]).all(axis=1)  # it has no length to draw
            canvas.points(paths[yielded & is_hinge, 0], marker="o", markersize=4, color=_YIELDED)
        ax.set_title("\n".join(map(literal, case.title)), fontsize="small")
    grid[0].figure.colorbar(shades, ax=grid.axes, label=label, shrink=0.7 / math.ceil(len(maps) / columns))
    return grid
