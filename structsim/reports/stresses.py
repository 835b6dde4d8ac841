"""What members and dampers went through, in nonlinear runs."""

import numpy as np
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.colors import ListedColormap, Normalize
from matplotlib.figure import Figure

from structsim.arrays import Array
from structsim.dataset.format import OK
from structsim.dataset.reader import Dataset
from structsim.output.charts import literal, subplot_grid
from structsim.output.page import Page
from structsim.reports.drawing import Canvas

_CASES, _PARENTS, _RUNS = 18, 3, 50
_SHADES = ListedColormap(colormaps["YlGnBu"](np.linspace(0.2, 1, 256)))
_YIELDED = "#e31a1c"

Cases = dict[tuple[str, str], Array]


def add_stresses(page: Page, data: Dataset, runs: dict[str, Array]) -> None:
    parents = data["parent"]
    shown = list(dict.fromkeys(parents[data.ok]))[:_PARENTS]
    every = {(name, parent): _spread(rows[parents[rows] == parent]) for name, rows in runs.items() for parent in shown}
    cases = dict([case for case in every.items() if len(case[1])][:_CASES])
    page.heading("Stress and yielding")
    columns = {
        "peak_drift": ("peak drift, %", 100),
        "residual_drift": ("residual drift, %", 100),
        "peak_stress": ("peak stress, MPa", 1e-6),
        "ductility": ("ductility", 1),
        "damper_force": ("damper force, kN", 1e-3),
        "damper_stroke": ("stroke, mm", 1e3),
    }
    columns = {name: column for name, column in columns.items() if name in data}
    table = []
    for (name, parent), rows in cases.items():
        largest = (
            np.nan_to_num(np.abs(data.read(key, rows))).max(axis=1).mean() * scale
            for key, (_, scale) in columns.items()
        )
        yielded = data.read("yielded", rows).sum(axis=1).mean()
        failed = np.sum((data.scenario == name) & (parents == parent) & (data.status != OK))
        table.append(
            (", ".join(filter(None, (name, parent))), failed, f"{yielded:.0f}", *(f"{value:.4g}" for value in largest))
        )
    page.table(table, ("", "runs failed", "members yielded", *(label for label, _ in columns.values())))
    page.text(
        f"Each figure is the largest in the structure, as a mean over up to {_RUNS} runs that did not fail or collapse."
        + " They come from all points of the sweep." * bool(data.swept)
    )
    page.figure(_maps(data, cases, "peak_stress"), "Peak stress, the mean over runs. Red members yielded in some run.")
    page.figure(_maps(data, cases, "residual_stress"), "The stress that is left at the end, gravity's included.")


def _spread(rows: Array) -> Array:
    return rows[:: max(-(-len(rows) // _RUNS), 1)]


def _maps(data: Dataset, cases: Cases, name: str) -> Figure:
    """A tall structure is seen from the south, with the most stressed member in front."""
    nodes = data["node_position"]
    tall = np.ptp(nodes[:, 2]) > 2 * np.ptp(nodes[:, :2], axis=0).max()
    nodes = nodes * [1, not tall, 1]
    paths = nodes[data["member_nodes"]]
    stresses = {case: data.read(name, rows).mean(axis=0) / 1e6 for case, rows in cases.items()}
    shades = ScalarMappable(Normalize(0, max(stress.max() for stress in stresses.values())), _SHADES)
    figure, axes = subplot_grid(
        len(cases), 6 if tall else 3, height=5 if tall else 3.2, width=min(10, 2.5 + 2.5 * len(cases))
    )
    for ax, (case, stress) in zip(axes, stresses.items(), strict=True):
        canvas, order = Canvas(ax, nodes), np.argsort(stress)
        canvas.lines(paths[order], colors=shades.to_rgba(stress[order]), linewidths=max(canvas.weight, 0.9))
        if name == "peak_stress":
            canvas.lines(paths[data.read("yielded", cases[case]).any(axis=0)], colors=_YIELDED, linewidths=1.6)
        ax.set_title("\n".join(map(literal, filter(None, case))), fontsize="small")
    figure.colorbar(shades, ax=axes, label="MPa", shrink=0.7 / -(-len(cases) // (6 if tall else 3)))
    return figure
