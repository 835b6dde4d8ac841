"""Drawing that both packages' reports use."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from structsim.arrays import Array

_MOST_PANELS = 8
_SEGMENT = 1024


def literal(text: object) -> str:
    """A user's name as a label. Between dollar signs, matplotlib would read it as mathematics."""
    name = str(text)
    return (name if len(name) <= 40 else name[:39] + "…").replace("$", r"\$")


def colour(number: int) -> Any:
    return matplotlib.colormaps["tab20"](2 * number % 20 + number // 10 % 2)


def subplot_grid(
    count: int, columns: int, *, height: float = 2.4, width: float = 10.0, **options: Any
) -> tuple[Figure, list[Axes]]:
    """A figure with a grid of `count` axes, each row `height` inches tall."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(width, rows * height + 0.5), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False, **options).ravel())
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


def legend(figure: Figure, ax: Axes, names: Iterable[object]) -> None:
    """Name the lines of one of the figure's axes, above them all."""
    labels = [literal(name) for name in names][:20]
    figure.legend(
        ax.lines[: len(labels)],
        labels,
        loc="outside upper center",
        ncols=min(len(labels), 100 // (max(map(len, labels)) + 7)),
        frameon=False,
    )


def mean_spectrum(signals: Iterable[Array], rate: float, shortest: int) -> Array:
    """The mean power spectral density (channel, frequency) of runs (channel, time), in even steps to half the rate."""
    from scipy.signal import welch

    segment = min(_SEGMENT, shortest // 2 * 2)
    centred = (signal - signal.mean(axis=1, keepdims=True) for signal in signals)
    return np.asarray(np.mean([welch(x, rate, nperseg=segment, detrend=False)[1][:, 1:] for x in centred], axis=0))


def spectra_figure(spectra: Mapping[str, Array], channels: Sequence[str], rate: float, units: str) -> Figure:
    """Some results of `mean_spectrum`, on up to eight channels."""
    # Neighbouring pairs, which are usually one place's two directions.
    pairs = np.linspace(0, max(len(channels) - 2, 0), _MOST_PANELS // 2).round().astype(int)
    shown = np.intersect1d([pairs, pairs + 1], range(len(channels)))
    figure, axes = subplot_grid(len(shown), 2, height=2.0 if len(shown) > 2 else 3.2)
    for number, densities in enumerate(spectra.values()):
        frequencies = np.linspace(0, rate / 2, densities.shape[1] + 1)[1:]
        for ax, density in zip(axes, densities[shown], strict=True):
            ax.plot(frequencies, np.maximum(density, 1e-30), color=colour(number), linewidth=0.9)
    for ax, channel in zip(axes, shown, strict=True):
        values = np.concatenate([np.asarray(line.get_ydata()) for line in ax.lines])
        ax.set(yscale="log", xlim=(0, rate / 2), ylim=(max(values.min() / 2, values.max() * 1e-7), values.max() * 3))
        ax.set_title(literal(channels[channel]), fontsize="medium")
    figure.supxlabel("frequency, Hz", fontsize="medium")
    figure.supylabel(f"power spectral density, ({literal(units)})²/Hz", fontsize="medium")
    legend(figure, axes[0], spectra)
    return figure
