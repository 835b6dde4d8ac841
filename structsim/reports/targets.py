"""Spectra of records or motions, against the target that they were fitted to."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullFormatter

from structsim.arrays import Array
from structsim.excitation.record import Record
from structsim.excitation.selection import Selection
from structsim.excitation.targets import Target
from structsim.output.charts import colour, subplot_grid
from structsim.output.page import Page
from structsim.readers.directions import VERTICAL

_SHOWN = (0.05, 10.0)  # s
_POINTS = 200
_MOST_LINES = 60  # more would only darken the cloud


def target_figure(records: Sequence[Record], target: Target, fitted: Array) -> Figure:
    """The records' spectra and their mean, as they are and over the target. `fitted` are the periods of the band."""
    shortest = max(min(_SHOWN[0], fitted[0]), target.reach[0])
    longest = min(max(_SHOWN[1], fitted[-1]), target.reach[1])
    periods = np.geomspace(shortest, longest, _POINTS)
    wanted = target(periods)
    spectra = np.array([record.spectrum(periods) for record in records])
    figure, axes = subplot_grid(2, 2, height=3.4, sharex=True)
    for ax, scale in zip(axes, (1.0, wanted), strict=True):
        ax.axvspan(fitted[0], fitted[-1], color=colour(1), alpha=0.1, linewidth=0, label="fitted band")
        lines = ax.plot(periods, (spectra[:_MOST_LINES] / scale).T, color="silver", linewidth=0.5)
        lines[0].set_label("each component")
        ax.plot(periods, spectra.mean(axis=0) / scale, color=colour(0), label="mean")
        ax.plot(periods, wanted / scale, color="black", linewidth=1, label="target")
        ax.set(xscale="log", xlabel="period, s", xlim=(shortest, longest))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        ax.xaxis.set_minor_formatter(NullFormatter())
    axes[0].set(ylabel="5% pseudo-acceleration, m/s²", ylim=(0, None))
    axes[1].set(ylabel="over the target", ylim=(0, 2))
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def selection_report(selection: Selection) -> Page:
    """The chosen records, their factors, and their spectra against the target. Write the page with its `save`."""
    page = Page("Selected records", inputs=selection.inputs)
    page.text(selection_in_words(selection))
    page.table(selection_rows(selection), ("record", "factor", "misfit"))
    horizontals = [record for each in selection.earthquakes for record in each[:2] if record.direction != VERTICAL]
    page.figure(target_figure(horizontals, selection.target, selection.periods), "The scaled records' spectra.")
    return page


def selection_in_words(selection: Selection) -> str:
    return (
        f"{len(selection.factors)} of {selection.candidates} usable records. From {selection.periods[0]:.3g} to "
        f"{selection.periods[-1]:.3g} s, their mean spectrum is {selection.ratios.min():.2f} to "
        f"{selection.ratios.max():.2f} times the target."
    )


def selection_rows(selection: Selection) -> list[tuple[str, str, str]]:
    return [(name, f"{factor:.3g}", f"{misfit:.2f}") for name, factor, misfit in selection.table().to_numpy()]
