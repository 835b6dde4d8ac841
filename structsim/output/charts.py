"""Drawing that both packages' figures use."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from numpy.typing import ArrayLike

from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.output.numbers import guides, state
from structsim.output.panels import AnyAxes, Panels, panels, shortened
from structsim.output.words import units_in_print

_MOST_PANELS = 8  # of spectra; more would be too small to read
_SEGMENT = 1024  # samples; it trades a spectrum's resolution against its noise
_LONGEST_LABEL = 40  # characters
_COLOURS = 20  # in matplotlib's tab20: ten hues, each dark and then light
_DOT_SIZES = 3, 8  # points
_DOT_INK = 70  # so that a cloud of 80 to 500 dots covers the same area
_DYNAMIC_RANGE = 1e7  # of the power that a spectrum's panel shows
_LEAST_POWER = 1e-30  # stands for zero on a logarithmic axis


def escaped(text: object) -> str:
    """A user's name as a series' label. matplotlib reads mathematics between dollar signs, and hides "_names"."""
    name = str(text).replace("$", r"\$")
    return f"\N{ZERO WIDTH SPACE}{name}" if name.startswith("_") else name


def literal(text: object) -> str:
    """A user's name as a title or a tick, which must be short."""
    return escaped(shortened(str(text), _LONGEST_LABEL))


def wrapped(text: str, width: int = _LONGEST_LABEL) -> str:
    """An axis's label, which may hold a user's name, in lines of that many characters."""
    return textwrap.fill(escaped(text), width, break_long_words=False, break_on_hyphens=False)


def colour(number: int) -> Any:
    """The ten dark colours first, and then the light ones."""
    shade, hue = divmod(number % _COLOURS, _COLOURS // 2)
    return matplotlib.colormaps["tab20"](2 * hue + shade)


def dots(count: int) -> dict[str, Any]:
    """The look of a cloud of that many points: a few are bold, and many are fine enough not to hide each other."""
    size = float(np.clip(_DOT_INK / np.sqrt(max(count, 1)), *_DOT_SIZES))
    return {"marker": ".", "linestyle": "none", "markersize": size, "alpha": 0.7}


def chosen(kind: str, wanted: str | Iterable[str], known: Sequence[str]) -> list[str]:
    """The one or several names that a user asks a figure to show."""
    names = [wanted] if isinstance(wanted, str) else list(wanted)
    if not names:
        raise InputError(f"name at least one {kind}")
    for name in names:
        if name not in known:
            raise unknown(kind, name, known)
    return names


def plain_ticks(axis: Axis, at: Sequence[float] = (1, 2, 5)) -> None:
    """Label a logarithmic axis with ordinary numbers."""
    axis.set_major_locator(LogLocator(subs=at))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def thinned_ticks(names: Sequence[str], most: int) -> tuple[range, list[str]]:
    """The places and the labels of evenly spaced ticks."""
    step = len(names) // most + 1
    return range(0, len(names), step), [literal(name) for name in names[::step]]


def band(
    ax: Axes, at: Any, low: Array, high: Array, *, along: str = "x", edge: float = np.inf, name: str, **style: Any
) -> Any:
    """Shade from `low` to `high`. What is infinite, as a collapse is, reaches the `edge` of the panel."""
    fill, across = (ax.fill_between, "y") if along == "x" else (ax.fill_betweenx, "x")
    look: dict[str, Any] = {"linewidth": 0, "alpha": 0.15} | style
    mark = fill(at, np.minimum(low, edge), np.minimum(high, edge), **look)
    state(mark, {"series": name, along: at, f"{across} low": low, f"{across} high": high})
    return mark


def error_bars(
    ax: Axes, x: Any, y: Any, low: ArrayLike, high: ArrayLike, *, across: str = "y", name: str = "", **style: Any
) -> Any:
    """Points with their intervals, which need not be symmetric. Returns the line through the points."""
    middle = np.asarray(y if across == "y" else x, float)
    reach = np.maximum([middle - low, high - middle], 0)
    look: dict[str, Any] = {"marker": "o", "markersize": 4, "linewidth": 1, f"{across}err": reach} | style
    line, caps, _ = ax.errorbar(x, y, label=escaped(name) or None, **look)
    guides(*caps)
    state(line, {"series": name, "x": x, "y": y, f"{across} low": low, f"{across} high": high})
    return line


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


def draw_spectra(
    spectra: Mapping[str, Array],
    channels: Sequence[str],
    wanted: str | Iterable[str] | None,
    rate: float,
    units: str,
    axes: AnyAxes,
) -> Panels:
    """Some results of `mean_spectrum`, on the channels that are wanted or else on up to eight."""
    shown = _spread_pairs(channels) if wanted is None else chosen("channel", wanted, channels)
    grid = panels(axes, len(shown), 2, height=2.0 if len(shown) > 2 else 3.2)
    for ax, channel in zip(grid, shown, strict=True):
        lines = [np.maximum(densities[channels.index(channel)], _LEAST_POWER) for densities in spectra.values()]
        for number, (name, density) in enumerate(zip(spectra, lines, strict=True)):
            frequencies = np.linspace(0, rate / 2, len(density) + 1)[1:]
            ax.plot(frequencies, density, color=colour(number), linewidth=0.9, label=escaped(name))
        values = np.concatenate(lines)
        bottom = max(values.min() / 2, values.max() / _DYNAMIC_RANGE)
        ax.set(yscale="log", xlim=(0, rate / 2), ylim=(bottom, values.max() * 3))
        ax.set_title(literal(channel), fontsize="medium")
    per_hertz = f"({literal(units_in_print(units))})²/Hz" if units else "per Hz"
    grid.label(x="frequency, Hz", y=f"power spectral density, {per_hertz}")
    grid.legend()
    return grid


def _spread_pairs(channels: Sequence[str]) -> list[str]:
    """Neighbouring pairs, which are usually one place's two directions."""
    pairs = np.linspace(0, max(len(channels) - 2, 0), _MOST_PANELS // 2).round().astype(int)
    return [channels[row] for row in np.intersect1d([pairs, pairs + 1], range(len(channels)))]
