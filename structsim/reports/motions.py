"""A parent record and its artificial motions, side by side."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from structsim.arrays import Array
from structsim.excitation.measures import integral, response_spectrum
from structsim.excitation.motions.ensemble import Motions
from structsim.excitation.motions.hilbert import hilbert_spectrum, intrinsic_modes
from structsim.output.charts import subplot_grid
from structsim.output.page import Page

_PERIODS = np.geomspace(0.05, 10, 160)
_DECOMPOSED = 8  # motions in the ensemble's Hilbert spectrum
_PARENT: dict[str, Any] = {"color": "black", "label": "parent"}
_ENSEMBLE = "#1f77b4"


class MotionsReport(Page):
    def __init__(self) -> None:
        super().__init__("Artificial ground motions")

    def add(self, motions: Motions) -> None:
        parent = motions.parent
        self.heading(parent.name)
        spectra, target = response_spectrum(motions.acceleration, motions.dt, _PERIODS), parent.spectrum(_PERIODS)
        ratio = (np.median(spectra, axis=0) / target)[(_PERIODS >= 0.2) & (_PERIODS <= 6)]
        self.text(
            f"Over these {len(motions)} motions, the median 5% spectrum from 0.2 to 6 s is "
            f"{ratio.min():.2f} to {ratio.max():.2f} times the parent's."
        )
        own, others = parent.summary(), [motions[k].summary() for k in range(len(motions))]
        measures = {"pga": "peak acceleration, m/s²", "pgv": "peak velocity, m/s", "pgd": "peak displacement, m"}
        measures |= {"arias_intensity": "Arias intensity, m/s", "significant_duration": "significant duration, s"}
        rows = (
            (label, *(f"{value:.3g}" for value in (own[key], *np.percentile([o[key] for o in others], [50, 5, 95]))))
            for key, label in measures.items()
        )
        self.table(rows, ("", "parent", "median", "5th percentile", "95th percentile"))
        self.figure(_traces(motions), "The parent and the first motions, integrated as they are.")
        self.figure(
            _hilbert(motions), f"Hilbert spectra, of the parent and as the mean of up to {_DECOMPOSED} motions' own."
        )
        figure, (left, right) = subplot_grid(2, 2, height=3.2)
        _spread(left, _PERIODS, target, spectra)
        left.set(xscale="log", yscale="log", xlabel="period, s", ylabel="5% pseudo-acceleration, m/s²")
        shown = slice(None, None, len(motions.time) // 600 + 1)
        arias = np.array([motions[k].arias_history[shown].copy() for k in range(len(motions))])
        _spread(right, motions.time[shown], parent.arias_history[shown], arias)
        right.set(xlabel="time, s", ylabel="Arias intensity, m/s")
        right.legend(frameon=False, loc="lower right")
        self.figure(figure, "Response spectra, and the build-up of energy.")


def _spread(ax: Axes, x: Array, parent: Array, ensemble: Array) -> None:
    low, median, high = np.percentile(ensemble, [5, 50, 95], axis=0)
    ax.fill_between(x, low, high, color=_ENSEMBLE, alpha=0.25, linewidth=0, label="5th to 95th percentile")
    ax.plot(x, median, color=_ENSEMBLE, label="median")
    ax.plot(x, parent, linewidth=1, **_PARENT)
    ax.margins(x=0)


def _traces(motions: Motions) -> Figure:
    rows = [motions.parent.acceleration, *motions.acceleration[:3]]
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
    bands = np.geomspace(min(0.05, 0.05 / motions.dt), min(25, 0.4 / motions.dt), 36)
    shown = slice(None, None, len(motions.time) // 400 + 1)

    def spectrum(signal: Array) -> Array:
        return hilbert_spectrum(intrinsic_modes(signal), motions.dt, bands)[:, shown].copy()

    powers = (
        spectrum(motions.parent.acceleration),
        np.mean([spectrum(m) for m in motions.acceleration[:_DECOMPOSED]], 0),
    )
    figure, axes = subplot_grid(2, 2, height=2.8, sharey=True)
    faintest = powers[0].max() * 1e-3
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
