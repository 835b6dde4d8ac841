"""Spectra of records or motions, against the target that they were fitted to."""

from collections.abc import Sequence

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.motions.ensemble import Motions
from structsim.excitation.record import Record
from structsim.excitation.selection import Selection
from structsim.excitation.targets import Target
from structsim.output.charts import colour, plain_ticks
from structsim.output.numbers import state
from structsim.output.page import Page
from structsim.output.panels import AnyAxes, Panels, panels
from structsim.readers.directions import VERTICAL

_SHOWN = (0.05, 10.0)  # s
_POINTS = 200
_MOST_LINES = 60  # more would only darken the cloud


def plot_target_fit(fitted: Selection | Motions, *, axes: AnyAxes = None) -> Panels:
    """Draw response spectra and their mean against the target, as they are and divided by it.

    Args:
        fitted: What `select_records` returned, or motions that were matched to a target.
        axes: Two. By default they are a new figure's.
    """
    if isinstance(fitted, Selection):
        horizontals = [record for each in fitted.earthquakes for record in each[:2] if record.direction != VERTICAL]
        return _draw(horizontals, fitted.target, fitted.periods, axes)
    if not fitted.match:
        raise InputError("these motions were not matched to a target; plot_motion_spectra draws them with their parent")
    return _draw([fitted[k] for k in range(len(fitted))], fitted.match.target, fitted.match.periods, axes)


def _draw(records: Sequence[Record], target: Target, fitted: Array, axes: AnyAxes) -> Panels:
    """`fitted` are the periods of the band."""
    shortest = max(min(_SHOWN[0], fitted[0]), target.reach[0])
    longest = min(max(_SHOWN[1], fitted[-1]), target.reach[1])
    periods = np.geomspace(shortest, longest, _POINTS)
    wanted = target(periods)
    spectra = np.array([record.spectrum(periods) for record in records])
    grid = panels(axes, 2, 2, height=3.4, sharex=True)
    for ax, scale in zip(grid, (1.0, wanted), strict=True):
        span = ax.axvspan(fitted[0], fitted[-1], color=colour(1), alpha=0.1, linewidth=0, label="fitted band")
        state(span, {"x": fitted[[0, -1]]})
        for number, spectrum in enumerate(spectra[:_MOST_LINES] / scale):
            (line,) = ax.plot(periods, spectrum, color="silver", linewidth=0.5, label="each component")
            state(line, {"series": f"{number + 1}: {records[number].name}", "x": periods, "y": spectrum})
        ax.plot(periods, spectra.mean(axis=0) / scale, color=colour(0), label="mean")
        ax.plot(periods, wanted / scale, color="black", linewidth=1, label="target")
        ax.set(xscale="log", xlabel="period, s", xlim=(shortest, longest))
        plain_ticks(ax.xaxis)
    grid[0].set(ylabel="5% pseudo-acceleration, m/s²", ylim=(0, None))
    grid[1].set(ylabel="ratio to the target", ylim=(0, 2))
    grid.legend()
    return grid


def selection_report(selection: Selection) -> Page:
    """The chosen records, their factors, and their spectra against the target.

    Args:
        selection: What `select_records` returned.

    Returns:
        The page. Write it with its `save`, and its figure with `save_figures`.
    """
    page = Page("Selected records", inputs=selection.inputs)
    page.text(selection_in_words(selection))
    page.table(selection_rows(selection), ("record", "factor", "misfit"))
    page.draw(plot_target_fit, selection, caption="The scaled records' spectra.")
    return page


def selection_in_words(selection: Selection) -> str:
    return (
        f"{len(selection.factors)} of {selection.candidates} usable records. From {selection.periods[0]:.3g} to "
        f"{selection.periods[-1]:.3g} s, their mean spectrum is {selection.ratios.min():.2f} to "
        f"{selection.ratios.max():.2f} times the target."
    )


def selection_rows(selection: Selection) -> list[tuple[str, str, str]]:
    return [(name, f"{factor:.3g}", f"{misfit:.2f}") for name, factor, misfit in selection.table().to_numpy()]
