"""A parent record and its artificial motions, side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm

from structsim.arrays import Array
from structsim.excitation.measures import integral, response_spectrum
from structsim.excitation.motions.ensemble import Match, Motions
from structsim.excitation.motions.hilbert import hilbert_spectrum, intrinsic_modes
from structsim.output.charts import band, plain_ticks
from structsim.output.numbers import state
from structsim.output.page import Page
from structsim.output.panels import AnyAxes, Panels, panels
from structsim.reports.targets import plot_target_fit

_PERIODS = np.geomspace(0.05, 10, 160)  # s
_JUDGED = _PERIODS[(_PERIODS >= 0.2) & (_PERIODS <= 6)]  # the periods of buildings
_DECOMPOSED = 8  # motions in the ensemble's Hilbert spectrum; decomposing is the slow part of the page
_TRACES = 3  # motions drawn below the parent
_CURVE_POINTS = 600  # about one for each pixel of a panel
_IMAGE_COLUMNS = 400
_FAINTEST = 1e-3  # of the strongest power in a Hilbert spectrum
_PARENT: dict[str, Any] = {"color": "black", "label": "parent"}
_ENSEMBLE = "#1f77b4"
_INTEGRALS = "acceleration, m/s²", "velocity, m/s", "displacement, m"
_POWER = "power in a band, (m/s²)²"
_MEASURES = {
    "pga": "peak acceleration, m/s²",
    "pgv": "peak velocity, m/s",
    "pgd": "peak displacement, m",
    "arias_intensity": "Arias intensity, m/s",
    "significant_duration": "significant duration, s",
}


class MotionsReport(Page):
    """A page with a part for each set of motions that is added. Write it with `save`, or `save_figures`."""

    def __init__(self) -> None:
        super().__init__("Artificial ground motions")

    def add(self, motions: Motions) -> None:
        """Compare some motions with their parent."""
        self.heading(motions.parent.name)
        if motions.match:
            self._add_match(motions, motions.match)
        else:
            spectra = response_spectrum(motions.acceleration, motions.dt, _JUDGED)
            ratio = np.median(spectra, axis=0) / motions.parent.spectrum(_JUDGED)
            self.text(
                f"Over these {len(motions)} motions, the median 5% spectrum from 0.2 to 6 s is "
                f"{ratio.min():.2f} to {ratio.max():.2f} times the parent's."
            )
        self.table(_measures(motions), ("", "parent", "median", "5th percentile", "95th percentile"))
        name = motions.parent.name
        caption = "The parent and the first motions, integrated as they are."
        self.draw(plot_motion_traces, motions, caption=caption, about=name)
        caption = f"Hilbert spectra, of the parent and as the mean of up to {_DECOMPOSED} motions' own."
        self.draw(plot_hilbert_spectra, motions, caption=caption, about=name)
        self.draw(plot_motion_spectra, motions, caption="Response spectra, and the build-up of energy.", about=name)

    def _add_match(self, motions: Motions, match: Match) -> None:
        periods = match.periods
        ratios = response_spectrum(motions.acceleration, motions.dt, periods) / match.target(periods)
        self.text(
            f"From {periods[0]:.3g} to {periods[-1]:.3g} s, the 5% spectra of these {len(motions)} motions are "
            f"{ratios.min():.2f} to {ratios.max():.2f} times the target."
        )
        caption = "The motions' spectra, against their target."
        self.draw(plot_target_fit, motions, caption=caption, about=motions.parent.name)


def _measures(motions: Motions) -> list[list[str]]:
    parent = motions.parent.summary()
    summaries = [motions[k].summary() for k in range(len(motions))]
    rows = []
    for key, label in _MEASURES.items():
        percentiles = np.percentile([summary[key] for summary in summaries], [50, 5, 95])
        rows.append([label, *(f"{value:.3g}" for value in (parent[key], *percentiles))])
    return rows


def plot_motion_spectra(motions: Motions, *, axes: AnyAxes = None) -> Panels:
    """Draw artificial motions' response spectra and their build-up of energy, beside the parent's.

    Args:
        motions: What `hht_motions` returned.
        axes: Two. By default they are a new figure's.
    """
    grid = panels(axes, 2, 2, height=3.2)
    left, right = grid
    spectra = response_spectrum(motions.acceleration, motions.dt, _PERIODS)
    _spread(left, _PERIODS, motions.parent.spectrum(_PERIODS), spectra)
    left.set(xscale="log", yscale="log", xlabel="period, s", ylabel="5% pseudo-acceleration, m/s²")
    shown = slice(None, None, len(motions.time) // _CURVE_POINTS + 1)
    arias = np.array([motions[k].arias_history[shown].copy() for k in range(len(motions))])
    _spread(right, motions.time[shown], motions.parent.arias_history[shown], arias)
    right.set(xlabel="time, s", ylabel="Arias intensity, m/s")
    plain_ticks(left.xaxis)
    grid.legend()
    return grid


def _spread(ax: Axes, x: Array, parent: Array, ensemble: Array) -> None:
    low, median, high = np.percentile(ensemble, [5, 50, 95], axis=0)
    name = "5th to 95th percentile"
    band(ax, x, low, high, name=name, color=_ENSEMBLE, alpha=0.25, label=name)
    ax.plot(x, median, color=_ENSEMBLE, label="median")
    ax.plot(x, parent, linewidth=1, **_PARENT)
    ax.margins(x=0)


def plot_motion_traces(motions: Motions, *, axes: AnyAxes = None) -> Panels:
    """Draw the acceleration, velocity and displacement of the parent, and of the first three motions.

    Args:
        motions: What `hht_motions` returned.
        axes: A row of three for the parent, and one for each of those motions. By default they are a new figure's.
    """
    rows = [motions.parent.acceleration, *motions.acceleration[:_TRACES]]
    grid = panels(axes, 3 * len(rows), 3, height=1.2, sharex=True, sharey="col")
    for number, signal in enumerate(rows):
        name = f"motion {number - 1}" if number else "parent"
        grid[3 * number].set_ylabel(name)
        for ax, quantity in zip(grid[3 * number :], _INTEGRALS, strict=False):
            (line,) = ax.plot(motions.time, signal, color=_ENSEMBLE if number else "black", linewidth=0.5, label=name)
            state(line, {"x": motions.time, quantity: signal})
            ax.margins(x=0)
            signal = integral(signal, motions.dt)
    for ax, title in zip(grid, _INTEGRALS, strict=False):
        ax.set_title(title, fontsize="medium")
    grid.label(x="time, s")
    return grid


def plot_hilbert_spectra(motions: Motions, *, axes: AnyAxes = None) -> Panels:
    """Draw power against time and frequency: the parent's, and the mean of the first eight motions'.

    Args:
        motions: What `hht_motions` returned.
        axes: Two. By default they are a new figure's.
    """
    bands = np.geomspace(min(0.05, 0.05 / motions.dt), min(25, 0.4 / motions.dt), 36)  # Hz
    shown = slice(None, None, len(motions.time) // _IMAGE_COLUMNS + 1)

    def spectrum(signal: Array) -> Array:
        return hilbert_spectrum(intrinsic_modes(signal), motions.dt, bands)[:, shown].copy()

    powers = (
        spectrum(motions.parent.acceleration),
        np.mean([spectrum(m) for m in motions.acceleration[:_DECOMPOSED]], 0),
    )
    grid = panels(axes, 2, 2, height=2.8, sharey=True)
    faintest = powers[0].max() * _FAINTEST
    scale = LogNorm(faintest, powers[0].max())
    for ax, power, title in zip(grid, powers, ("parent", "ensemble"), strict=True):
        image = ax.pcolormesh(
            motions.time[shown], bands, np.maximum(power, faintest), norm=scale, cmap="magma_r", rasterized=True
        )
        times, frequencies = np.meshgrid(motions.time[shown], bands)
        state(image, {"x": times, "y": frequencies, _POWER: power})
        ax.set_yscale("log")
        plain_ticks(ax.yaxis)
        ax.set_title(title, fontsize="medium")
    grid.label(x="time, s", y="frequency, Hz")
    grid[0].figure.colorbar(image, ax=grid.axes, label=_POWER)
    return grid
