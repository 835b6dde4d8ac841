"""Pictures of a pushover, and the page that holds them."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from structsim.arrays import Array
from structsim.model.structure import Structure
from structsim.output.charts import literal, subplot_grid
from structsim.output.page import Page
from structsim.reports.drawing import BLUE, GREY, Canvas
from structsim.reports.forces import draw_loop, hardest_worked, new_axes
from structsim.solvers.statics.curve import Pushover

_NUMBERED = 60  # hinges in the drawing; more numbers would cover each other
_INSET = 0.13  # of a member's length: how far along it a hinge at its end is drawn
_HINGE_COLOURS = colormaps["autumn"]
_PALEST = 0.8  # of those colours, for the last hinge; the scale's end is too faint


def plot_pushover(result: Pushover, ax: Axes | None = None) -> Axes:
    """Draw base shear against displacement, with a dot where each member first yields: red early, and yellow late."""
    ax = ax or new_axes()
    ax.plot(1e3 * result.displacement, result.base_shear / 1e3, color=BLUE, linewidth=1.2)
    if result.hinges:
        _, displacement, shear = map(np.array, zip(*result.hinges, strict=True))
        ax.scatter(1e3 * displacement, shear / 1e3, s=14, c=_colours(len(shear)), zorder=3)
    ax.set(xlabel="displacement, mm", ylabel="base shear, kN")
    if result.height:
        per_percent = 10 * result.height  # mm
        to_and_from = (lambda mm: np.divide(mm, per_percent), lambda drift: np.multiply(drift, per_percent))
        top = ax.secondary_xaxis("top", functions=to_and_from)
        top.set_xlabel("roof drift, %")
    ax.grid(True, alpha=0.3)
    return ax


def plot_hinges(result: Pushover, structure: Structure, ax: Axes | None = None) -> Axes:
    """Draw the structure, with the members and hinges that yield numbered in their order."""
    frame = structure.frame
    assert frame  # a pushover has one
    ax = ax or new_axes()
    canvas = Canvas(ax, frame.coordinates)
    paths = frame.coordinates[[(member.start, member.end) for member in frame.members]]
    canvas.lines(paths, colors=GREY, linewidths=canvas.weight)
    numbers = [structure.members.index(hinge.member) for hinge in result.hinges]
    colours = _colours(len(numbers))
    canvas.lines(paths[numbers], colors=colours, linewidths=2.4 * canvas.weight)
    places = _marked_places(structure)
    for order, (number, colour) in enumerate(zip(numbers[:_NUMBERED], colours, strict=False), start=1):
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": colour}
        canvas.label(places[number], str(order), fontsize="x-small", ha="center", va="center", bbox=box)
    return ax


def _colours(count: int) -> Array:
    return _HINGE_COLOURS(np.linspace(0, _PALEST, count))


def _marked_places(structure: Structure) -> Array:
    """(member, 3): its middle. A hinge has no length, and is drawn a little way along its beam."""
    assert structure.frame
    coordinates = structure.frame.coordinates
    inside = {}
    for member in structure.frame.members:
        if not member.link:
            start, end = coordinates[[member.start, member.end]]
            inside[f"{member.name}-start"] = start + _INSET * (end - start)
            inside[f"{member.name}-end"] = end + _INSET * (start - end)
    middles = {member.name: coordinates[[member.start, member.end]].mean(axis=0) for member in structure.frame.members}
    return np.array([inside.get(name, middle) for name, middle in middles.items()])


def pushover_report(result: Pushover, structure: Structure) -> Page:
    """The curve, the order of the hinges, the storeys' drifts and the links' loops. Write it with its `save`."""
    page = Page(f"Pushover of {structure.name}")
    if result.status != "ok":
        page.warning(f"The curve ends early: {result.status}.")
    page.table(result.summary())
    page.heading("Curve")
    figure, (ax,) = subplot_grid(1, 1, height=4, width=8)
    plot_pushover(result, ax)
    page.figure(figure, "Each dot is the first yield of a member or hinge: red ones are early, and yellow ones late.")
    if result.storeys:
        page.heading("Storeys")
        page.figure(_drift_figure(result), "The largest drift that each storey reaches.")
    if result.hinges:
        page.heading("Order of yielding")
        figure, (ax,) = subplot_grid(1, 1, height=6, width=8)
        plot_hinges(result, structure, ax)
        page.figure(figure, f"The first {min(len(result.hinges), _NUMBERED)} are numbered.")
        header, *rows = result.hinge_table()
        page.table(rows, header)
    if result.loops:
        page.heading("Links")
        page.figure(_loops_figure(result), "The links and hinges that take the most work.")
    return page


def _drift_figure(result: Pushover) -> Figure:
    peaks = np.abs(result.drift).max(axis=1)
    figure, (ax,) = subplot_grid(1, 1, height=0.6 + 0.22 * len(peaks), width=8)
    ax.barh(list(map(literal, result.storeys)), 100 * peaks, color=BLUE)
    ax.set_xlabel("drift, %")
    return figure


def _loops_figure(result: Pushover) -> Figure:
    deformations, forces = map(np.array, zip(*result.loops.values(), strict=True))
    names = hardest_worked(list(result.loops), deformations, forces)
    figure, axes = subplot_grid(len(names), 3, height=2.8)
    for ax, name in zip(axes, names, strict=True):
        draw_loop(ax, name, *result.loops[name])
    return figure
