"""Drawing that both packages' reports use."""

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from structsim.arrays import Array

_MOST_PANELS = 8  # of spectra; more would be too small to read
_SEGMENT = 1024  # samples; it trades a spectrum's resolution against its noise
_LONGEST_LABEL = 40  # characters
_COLOURS = 20  # in matplotlib's tab20: ten hues, each dark and then light
_LEGEND_WIDTH = 100  # characters across a figure
_LEGEND_MARK = 7  # characters that an entry's line and gaps take
_DYNAMIC_RANGE = 1e7  # of the power that a spectrum's panel shows
_LEAST_POWER = 1e-30  # stands for zero on a logarithmic axis


def literal(text: object) -> str:
    """A user's name as a label. Between dollar signs, matplotlib would read it as mathematics."""
    name = str(text)
    if len(name) > _LONGEST_LABEL:
        name = name[: _LONGEST_LABEL - 1] + "…"
    return name.replace("$", r"\$")


def colour(number: int) -> Any:
    """The ten dark colours first, and then the light ones."""
    shade, hue = divmod(number % _COLOURS, _COLOURS // 2)
    return matplotlib.colormaps["tab20"](2 * hue + shade)


def subplot_grid(
    count: int, columns: int, *, height: float = 2.4, width: float = 10.0, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of `count` axes, each row `height` inches tall."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(width, rows * height + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).ravel())
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend_columns(labels: Sequence[str]) -> int:
    """How many of a legend's entries fit side by side."""
    return min(len(labels), _LEGEND_WIDTH // (max(map(len, labels)) + _LEGEND_MARK))


def legend(figure: Figure, ax: Axes, names: Iterable[object]) -> None:
    """Name the lines of one of the figure's axes, above them all."""
    labels = [literal(name) for name in names][:_COLOURS]
    lines = ax.lines[: len(labels)]
    figure.legend(lines, labels, loc="outside upper center", ncols=legend_columns(labels), frameon=False)


def mean_spectrum(signals: Iterable[Array], rate: float, shortest: int) -> Array:
    """The mean power spectral density (channel, frequency) of runs (channel, time), in even steps to half the rate."""
    from scipy.signal import welch

    segment = min(_SEGMENT, shortest // 2 * 2)
    spectra = []
    for signal in signals:
        centred = signal - signal.mean(axis=1, keepdims=True)
        _, density = welch(centred, rate, nperseg=segment, detrend=False)
        spectra.append(density[:, 1:])
    return np.asarray(np.mean(spectra, axis=0))


def spectra_figure(spectra: Mapping[str, Array], channels: Sequence[str], rate: float, units: str) -> Figure:
    """Some results of `mean_spectrum`, on up to eight channels."""
    # Neighbouring pairs, which are usually one place's two directions.
    pairs = np.linspace(0, max(len(channels) - 2, 0), _MOST_PANELS // 2).round().astype(int)
    shown = np.intersect1d([pairs, pairs + 1], range(len(channels)))
    figure, axes = subplot_grid(len(shown), 2, height=2.0 if len(shown) > 2 else 3.2)
    for number, densities in enumerate(spectra.values()):
        frequencies = np.linspace(0, rate / 2, densities.shape[1] + 1)[1:]
        for ax, density in zip(axes, densities[shown], strict=True):
            ax.plot(frequencies, np.maximum(density, _LEAST_POWER), color=colour(number), linewidth=0.9)
    for ax, channel in zip(axes, shown, strict=True):
        values = np.concatenate([np.asarray(line.get_ydata()) for line in ax.lines])
        bottom = max(values.min() / 2, values.max() / _DYNAMIC_RANGE)
        ax.set(yscale="log", xlim=(0, rate / 2), ylim=(bottom, values.max() * 3))
        ax.set_title(literal(channels[channel]), fontsize="medium")
    figure.supxlabel("frequency, Hz", fontsize="medium")
    figure.supylabel(f"power spectral density, ({literal(units)})²/Hz", fontsize="medium")
    legend(figure, axes[0], spectra)
    return figure
