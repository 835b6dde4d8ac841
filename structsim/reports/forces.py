"""Pictures of forces in time: the base shear, the members' forces, and their hysteresis loops."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from structsim.arrays import Array
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError, unknown
from structsim.output.charts import chosen, colour, escaped, literal
from structsim.output.files import PathLike
from structsim.output.page import Page
from structsim.output.panels import AnyAxes, Panels, panel, panels
from structsim.reports.drawing import BLUE
from structsim.solvers.response import Response
from structsim.solvers.statics.curve import Pushover

Source = Response | Dataset | PathLike
_MOMENTS = "/rx", "/ry", "/rz", "/torsion", "-start", "-end"  # how the names of moments end
_MOST_LINES = 6  # forces or loops that are drawn unless they are named; more could not be told apart
_MOST_VECTOR_POINTS = 4000  # a longer line is drawn as an image, to keep a page small


class _Histories(NamedTuple):
    """One signal of one run."""

    names: list[str]
    values: Array  # (name, time)
    time: Array

    def row(self, name: str) -> Array:
        if name not in self.names:
            raise unknown("force", name, self.names)
        return self.values[self.names.index(name)]


def _histories(source: Source, signal: str, run: int) -> _Histories:
    axis = "sway" if signal == "base_shear" else "action"
    missing = InputError(f"{signal} was not stored; add it to the recording's store")
    if isinstance(source, Response):
        if source.status != "ok":
            raise InputError(f"the run has no signals, since {source.status}")
        if getattr(source, signal) is None:
            raise missing
        return _Histories(list(getattr(source, f"{axis}s")), getattr(source, signal), source.time)
    with opened(source, partial=True) as data:
        if signal not in data:
            raise missing
        if run not in data.ok:
            raise InputError(f"run {run} is missing or did not succeed; choose one of the dataset's `ok`")
        values = data.signal(run, signal)
        return _Histories(data[axis].tolist(), values, np.arange(values.shape[1]) / data.rate)


def plot_base_shear(source: Source, run: int = 0, *, ax: Axes | None = None) -> Axes:
    """Draw the base shear of a response, or of one run of a dataset, in each direction.

    Args:
        source: A response, a dataset, or the path of one.
        run: The dataset's row.
        ax: The axes to draw on. By default they are a new figure's.
    """
    shear = _histories(source, "base_shear", run)
    ax = panel(ax, height=2.6, width=8)
    _draw_lines(ax, shear, shear.names, [f"in {name}" for name in shear.names])
    ax.set_ylabel("base shear, kN")
    return ax


def plot_member_forces(
    source: Source, names: str | Sequence[str] | None = None, run: int = 0, *, ax: Axes | None = None
) -> Axes:
    """Draw some stored forces against time, as their change from gravity alone.

    Args:
        source: A response, a dataset, or the path of one.
        names: Such as "storey-1/columns/x1/strong-start". The default is the six largest.
        run: The dataset's row.
        ax: The axes to draw on. By default they are a new figure's.
    """
    forces = _histories(source, "force", run)
    if names is None:
        names = _leading(forces.names, np.abs(forces.values).max(axis=1))
    shown = chosen("force", names, forces.names)
    units = ["kN m" if name.endswith(_MOMENTS) else "kN" for name in shown]
    labels = [f"{escaped(name)}, {unit}" for name, unit in zip(shown, units, strict=True)]
    ax = panel(ax, height=3.2, width=8)
    _draw_lines(ax, forces, shown, labels)
    ax.set_ylabel(f"change from gravity alone, {' or '.join(sorted(set(units)))}")
    return ax


def plot_hysteresis(source: Source, name: str | None = None, run: int = 0, *, ax: Axes | None = None) -> Axes:
    """Draw one stored force against its deformation.

    Args:
        source: A response, a dataset, or the path of one.
        name: Such as "isolators/x1/x". The default is the one that takes most work.
        run: The dataset's row.
        ax: The axes to draw on. By default they are a new figure's.
    """
    forces = _histories(source, "force", run)
    deformations = _histories(source, "deformation", run)
    name = name or _hardest_worked(forces.names, deformations.values, forces.values)[0]
    deformation = deformations.row(name)
    ax = panel(ax)
    _draw_loop(ax, name, deformation, forces.row(name))
    return ax


def plot_loops(
    source: Source | Pushover, names: str | Sequence[str] | None = None, run: int = 0, *, axes: AnyAxes = None
) -> Panels:
    """Draw several forces against their deformations.

    Args:
        source: A response, a pushover, a dataset, or the path of one.
        names: The forces. The default is the six that take most work.
        run: The dataset's row.
        axes: One for each force. By default they are a new figure's.
    """
    known, deformations, forces = _loops(source, run)
    shown = _hardest_worked(known, deformations, forces) if names is None else chosen("force", names, known)
    grid = panels(axes, len(shown), 3, height=2.8, width=min(10, 1 + 3.5 * len(shown)))
    for ax, name in zip(grid, shown, strict=True):
        row = known.index(name)
        _draw_loop(ax, name, deformations[row], forces[row])
    return grid


def _loops(source: Source | Pushover, run: int) -> tuple[list[str], Array, Array]:
    """The names, and the deformations and the forces as (name, step)."""
    if not isinstance(source, Pushover):
        forces = _histories(source, "force", run)
        return forces.names, _histories(source, "deformation", run).values, forces.values
    if not source.loops:
        raise InputError("this pushover has no loops, since its structure has no links or hinges")
    deformations, loads = map(np.array, zip(*source.loops.values(), strict=True))
    return list(source.loops), deformations, loads


def _hardest_worked(names: Sequence[str], deformations: Array, forces: Array) -> list[str]:
    """The few whose loops enclose the most area. The arrays are (name, step)."""
    mean_forces = (forces[:, 1:] + forces[:, :-1]) / 2
    return _leading(names, np.einsum("nt,nt->n", mean_forces, np.diff(deformations)))


def _leading(names: Sequence[str], sizes: Array) -> list[str]:
    return [names[place] for place in np.argsort(-sizes, kind="stable")[:_MOST_LINES]]


def _draw_lines(ax: Axes, histories: _Histories, names: Sequence[str], labels: Sequence[str]) -> None:
    style: dict[str, Any] = {"linewidth": 0.7, "rasterized": len(histories.time) > _MOST_VECTOR_POINTS}
    for number, (name, label) in enumerate(zip(names, labels, strict=True)):
        ax.plot(histories.time, histories.row(name) / 1e3, color=colour(number), label=label, **style)
    ax.set_xlabel("time, s")
    ax.margins(x=0)
    ax.grid(True, alpha=0.3)
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2, frameon=False, fontsize="small")


def _draw_loop(ax: Axes, name: str, deformation: Array, force: Array) -> None:
    ax.plot(1e3 * deformation, force / 1e3, color=BLUE, linewidth=0.7, rasterized=len(force) > _MOST_VECTOR_POINTS)
    if name.endswith(_MOMENTS):
        ax.set(xlabel="rotation, mrad", ylabel="moment, kN m")
    else:
        ax.set(xlabel="deformation, mm", ylabel="force, kN")
    ax.set_title(literal(name), fontsize="medium")
    ax.grid(True, alpha=0.3)


def add_forces(page: Page, data: Dataset) -> None:
    """The stored forces of the run in which they are largest."""
    stored = [name for name in ("base_shear", "force") if name in data]
    if not (stored and len(data.ok)):
        return
    run = int(data.ok[data[f"peak_{stored[0]}"][data.ok].max(axis=1).argmax()])
    page.heading("Forces")
    page.text(f"These are from run {run} ({data.scenario[run]}), where they are largest among the runs that stood.")
    if "base_shear" in stored:
        page.draw(plot_base_shear, data, run, caption="The horizontal force on the ground.")
    if "force" in stored:
        caption = f"The largest of the members' stored forces, up to {_MOST_LINES}."
        page.draw(plot_member_forces, data, run=run, caption=caption)
    if "force" in stored and "deformation" in data:
        page.draw(plot_loops, data, run=run, caption="The loops that take the most work.")
