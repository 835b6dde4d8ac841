"""A parent record and its artificial motions, side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from structsim.arrays import Array
from structsim.excitation.measures import integral, response_spectrum
from structsim.excitation.motions.ensemble import Match, Motions
from structsim.excitation.motions.hilbert import hilbert_spectrum, intrinsic_modes
from structsim.output.charts import subplot_grid
from structsim.output.page import Page
from structsim.reports.targets import target_figure

_PERIODS = np.geomspace(0.05, 10, 160)  # s
_JUDGED = (_PERIODS >= 0.2) & (_PERIODS <= 6)  # the periods of buildings
_DECOMPOSED = 8  # motions in the ensemble's Hilbert spectrum; decomposing is the slow part of the page
_TRACES = 3  # motions drawn below the parent
_CURVE_POINTS = 600  # about one for each pixel of a panel
_IMAGE_COLUMNS = 400
_FAINTEST = 1e-3  # of the strongest power in a Hilbert spectrum
_PARENT: dict[str, Any] = {"color": "black", "label": "parent"}
_ENSEMBLE = "#1f77b4"
_MEASURES = {
    "pga": "peak acceleration, m/s²",
    "pgv": "peak velocity, m/s",
    "pgd": "peak displacement, m",
    "arias_intensity": "Arias intensity, m/s",
    "significant_duration": "significant duration, s",
}


class MotionsReport(Page):
    """A page with a part for each set of motions that is added."""

    def __init__(self) -> None:
        super().__init__("Artificial ground motions")

    def add(self, motions: Motions) -> None:
        """Compare some motions with their parent."""
        self.heading(motions.parent.name)
        spectra = response_spectrum(motions.acceleration, motions.dt, _PERIODS)
        target = motions.parent.spectrum(_PERIODS)
        if motions.match:
            self._add_match(motions, motions.match)
        else:
            ratio = (np.median(spectra, axis=0) / target)[_JUDGED]
            self.text(
                f"Over these {len(motions)} motions, the median 5% spectrum from 0.2 to 6 s is "
                f"{ratio.min():.2f} to {ratio.max():.2f} times the parent's."
            )
        self.table(_measures(motions), ("", "parent", "median", "5th percentile", "95th percentile"))
        self.figure(_traces(motions), "The parent and the first motions, integrated as they are.")
        self.figure(
            _hilbert(motions), f"Hilbert spectra, of the parent and as the mean of up to {_DECOMPOSED} motions' own."
        )
        self.figure(_spectra_and_energy(motions, target, spectra), "Response spectra, and the build-up of energy.")

    def _add_match(self, motions: Motions, match: Match) -> None:
        periods = match.periods
        ratios = response_spectrum(motions.acceleration, motions.dt, periods) / match.target(periods)
        self.text(
            f"From {periods[0]:.3g} to {periods[-1]:.3g} s, the 5% spectra of these {len(motions)} motions are "
            f"{ratios.min():.2f} to {ratios.max():.2f} times the target."
        )
        records = [motions[k] for k in range(len(motions))]
        self.figure(target_figure(records, match.target, periods), "The motions' spectra, against their target.")


def _measures(motions: Motions) -> list[list[str]]:
    parent = motions.parent.summary()
    summaries = [motions[k].summary() for k in range(len(motions))]
    rows = []
    for key, label in _MEASURES.items():
        percentiles = np.percentile([summary[key] for summary in summaries], [50, 5, 95])
        rows.append([label, *(f"{value:.3g}" for value in (parent[key], *percentiles))])
    return rows


def _spectra_and_energy(motions: Motions, target: Array, spectra: Array) -> Figure:
    figure, (left, right) = subplot_grid(2, 2, height=3.2)
    _spread(left, _PERIODS, target, spectra)
    left.set(xscale="log", yscale="log", xlabel="period, s", ylabel="5% pseudo-acceleration, m/s²")
    shown = slice(None, None, len(motions.time) // _CURVE_POINTS + 1)
    arias = np.array([motions[k].arias_history[shown].copy() for k in range(len(motions))])
    _spread(right, motions.time[shown], motions.parent.arias_history[shown], arias)
    right.set(xlabel="time, s", ylabel="Arias intensity, m/s")
    right.legend(frameon=False, loc="lower right")
    return figure


def _spread(ax: Axes, x: Array, parent: Array, ensemble: Array) -> None:
    low, median, high = np.percentile(ensemble, [5, 50, 95], axis=0)
    ax.fill_between(x, low, high, color=_ENSEMBLE, alpha=0.25, linewidth=0, label="5th to 95th percentile")
    ax.plot(x, median, color=_ENSEMBLE, label="median")
    ax.plot(x, parent, linewidth=1, **_PARENT)
    ax.margins(x=0)


def _traces(motions: Motions) -> Figure:
    rows = [motions.parent.acceleration, *motions.acceleration[:_TRACES]]
    figure, axes = subplot_grid(3 * len(rows), 3, height=1.2, sharex=True, sharey="col")
    for number, signal in enumerate(rows):
        axes[3 * number].set_ylabel(f"motion {number - 1}" if number else "parent")
        for ax in axes[3 * number : 3 * number + 3]:
            ax.plot(motions.time, signal, color=_ENSEMBLE if number else "black", linewidth=0.5)
            ax.margins(x=0)
            signal = integral(signal, motions.dt)
    for ax, title in zip(axes, ("acceleration, m/s²", "velocity, m/s", "displacement, m"), strict=False):
        ax.set_title(title, fontsize="medium")
    figure.supxlabel("time, s", fontsize="medium")
    return figure


def _hilbert(motions: Motions) -> Figure:
    bands = np.geomspace(min(0.05, 0.05 / motions.dt), min(25, 0.4 / motions.dt), 36)  # Hz
    shown = slice(None, None, len(motions.time) // _IMAGE_COLUMNS + 1)

    def spectrum(signal: Array) -> Array:
        return hilbert_spectrum(intrinsic_modes(signal), motions.dt, bands)[:, shown].copy()

    powers = (
        spectrum(motions.parent.acceleration),
        np.mean([spectrum(m) for m in motions.acceleration[:_DECOMPOSED]], 0),
    )
    figure, axes = subplot_grid(2, 2, height=2.8, sharey=True)
    faintest = powers[0].max() * _FAINTEST
    scale = LogNorm(faintest, powers[0].max())
    for ax, power, title in zip(axes, powers, ("parent", "ensemble"), strict=True):
        image = ax.pcolormesh(
            motions.time[shown], bands, np.maximum(power, faintest), norm=scale, cmap="magma_r", rasterized=True
        )
        ax.set(yscale="log", xlabel="time, s")
        ax.set_title(title, fontsize="medium")
    axes[0].set_ylabel("frequency, Hz")
    figure.colorbar(image, ax=axes, label="power in a band, (m/s²)²")
    return figure
