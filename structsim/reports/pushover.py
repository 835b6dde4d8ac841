"""Pictures of a pushover, and the page that holds them."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model.structure import Structure
from structsim.output.charts import literal
from structsim.output.numbers import state
from structsim.output.page import Page
from structsim.output.panels import panel
from structsim.reports.drawing import BLUE, GREY, Canvas, coordinates_of
from structsim.reports.forces import plot_loops
from structsim.solvers.statics.curve import Pushover

_NUMBERED = 60  # hinges in the drawing; more numbers would cover each other
_INSET = 0.13  # of a member's length: how far along it a hinge at its end is drawn
_HINGE_COLOURS = colormaps["autumn"]
_PALEST = 0.8  # of those colours, for the last hinge; the scale's end is too faint


def plot_pushover(result: Pushover, ax: Axes | None = None) -> Axes:
    """Draw base shear against displacement, with a dot where each member first yields: red early, and yellow late.

    Args:
        result: What `pushover` returned.
        ax: The axes to draw on. By default they are a new figure's.
    """
    ax = panel(ax, width=8)
    ax.plot(1e3 * result.displacement, result.base_shear / 1e3, color=BLUE, linewidth=1.2, label="curve")
    if result.hinges:
        members, displacement, shear = map(np.array, zip(*result.hinges, strict=True))
        dots = ax.scatter(1e3 * displacement, shear / 1e3, s=14, c=_colours(len(shear)), zorder=3, label="first yield")
        state(dots, {"x": 1e3 * displacement, "y": shear / 1e3, "member": members})
    ax.set(xlabel="displacement, mm", ylabel="base shear, kN")
    if result.height:
        per_percent = 10 * result.height  # mm
        to_and_from = (lambda mm: np.divide(mm, per_percent), lambda drift: np.multiply(drift, per_percent))
        top = ax.secondary_xaxis("top", functions=to_and_from)
        top.set_xlabel("roof drift, %")
    ax.grid(True, alpha=0.3)
    return ax


def plot_hinges(result: Pushover, structure: Structure, ax: Axes | None = None) -> Axes:
    """Draw the structure, with the members and hinges that yield numbered in their order.

    Args:
        result: What `pushover` returned.
        structure: The one that was pushed.
        ax: The axes to draw on. By default they are a new figure's.
    """
    frame = structure.frame
    assert frame  # a pushover has one
    ax = panel(ax, height=6, width=8)
    canvas = Canvas(ax, frame.coordinates)
    paths = frame.coordinates[[(member.start, member.end) for member in frame.members]]
    canvas.lines(paths, colors=GREY, linewidths=canvas.weight)
    numbers = [structure.members.index(hinge.member) for hinge in result.hinges]
    colours = _colours(len(numbers))
    canvas.lines(paths[numbers], colors=colours, linewidths=2.4 * canvas.weight)
    places = _marked_places(structure)
    orders = {"order": np.arange(len(numbers)) + 1, "member": [hinge.member for hinge in result.hinges]}
    canvas.state("first yield", {**orders, **coordinates_of(places[numbers])})
    for order, (number, shade) in enumerate(zip(numbers[:_NUMBERED], colours, strict=False), start=1):
        box = {"boxstyle": "circle,pad=0.15", "facecolor": "white", "edgecolor": shade}
        canvas.label(places[number], str(order), fontsize="x-small", ha="center", va="center", bbox=box)
    return ax


def plot_storey_drifts(result: Pushover, ax: Axes | None = None) -> Axes:
    """Draw the largest drift that each storey reaches in a pushover, in percent.

    Args:
        result: What `pushover` returned.
        ax: The axes to draw on. By default they are a new figure's.
    """
    if not result.storeys:
        raise InputError("this pushover's structure has no storeys")
    peaks = 100 * np.abs(result.drift).max(axis=1)
    ax = panel(ax, height=1.0 + 0.22 * len(peaks), width=8)
    bars = ax.barh(list(map(literal, result.storeys)), peaks, color=BLUE)
    state(bars[0], {"storey": result.storeys, "x": peaks})
    ax.set_xlabel("largest drift, %")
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
    """The curve, the order of the hinges, the storeys' drifts and the links' loops.

    Args:
        result: What `pushover` returned.
        structure: The one that was pushed.

    Returns:
        The page. Write it with its `save`, and its figures with `save_figures`.
    """
    page = Page(f"Pushover of {structure.name}")
    if result.status != "ok":
        page.warning(f"The curve ends early: {result.status}.")
    page.table(result.summary())
    page.heading("Curve")
    caption = "Each dot is the first yield of a member or hinge: red ones are early, and yellow ones late."
    page.draw(plot_pushover, result, caption=caption)
    if result.storeys:
        page.heading("Storeys")
        page.draw(plot_storey_drifts, result, caption="The largest drift that each storey reaches.")
    if result.hinges:
        page.heading("Order of yielding")
        caption = f"The first {min(len(result.hinges), _NUMBERED)} are numbered."
        page.draw(plot_hinges, result, structure, caption=caption)
        header, *rows = result.hinge_table()
        page.table(rows, header)
    if result.loops:
        page.heading("Links")
        page.draw(plot_loops, result, caption="The links and hinges that take the most work.")
    return page
