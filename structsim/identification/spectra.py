"""A recording's Fourier coefficients, and their averages over bands of frequency."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.typing import ArrayLike

from structsim.arrays import Array, finite_array
from structsim.errors import InputError
from structsim.kernels.planes import empty_planes, from_planes, to_planes
from structsim.kernels.whittle import band_products

FEWEST_SAMPLES = 128  # fewer leave too few bins to tell a peak from its surroundings
END_EFFECTS = 2  # regressors that stand for the motion at the recording's two ends
ROUNDING = 1e-12  # of a channel's mean power; what is weaker is the rounding of its samples
_TOP = 0.42  # of the sampling rate; anti-alias filters bend the spectrum above it
_LOWEST_BIN = 3  # the bins below hold a sensor's drift, and too few cycles for a mode
_SAME_CHANNEL = 1e-10  # two channels whose correlation is this close to 1 are copies, to rounding
_STOP_BAND = 1e-4  # of a typical power; a spectrum that ends below it was cut off by a filter
_PASS_BAND = 0.1  # of the power a little lower down; the filter's slope begins there
_CUT_OFF_BLOCKS = 50  # stretches of the spectrum in which a filter's edge is looked for
_FLOOR = 3e-3  # of a channel's median power, added as white noise so that noise-free matrices can be inverted


class BandWidths(NamedTuple):
    """The most that a band may span. Narrower bands cost time, and wider ones blur a peak."""

    of_distance: float  # to the nearest pole
    of_frequency: float


FINE = BandWidths(0.4, 0.07)
COARSE = BandWidths(0.8, 0.14)  # for a fit that is only a start for the next
SCAN = BandWidths(0.8, 0.004)  # narrow enough to show a peak anywhere


@dataclass(frozen=True, eq=False)
class Fourier:
    """The transform of the channels that carry information, each scaled to unit variance."""

    outputs: Array  # (bin, channel)
    inputs: Array  # (bin, input)
    kept: Array  # (bin,), false outside the usable range and at harmonics
    floor: Array  # (channel,), the least noise power that each is taken to have
    samples: int
    rate: float  # Hz
    rows: Array  # each output's row in the recording
    expansion: Array  # (row, channel): from scaled outputs to the recording's rows; zero for dead rows and inputs
    input_rows: tuple[int, ...]

    @property
    def resolution(self) -> float:
        """The spacing of the bins, in Hz."""
        return self.rate / self.samples

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The lowest and the highest usable frequency, in Hz."""
        bins = np.flatnonzero(self.kept)
        return bins[0] * self.resolution, bins[-1] * self.resolution


@dataclass(frozen=True, eq=False)
class Bands:
    """Spectral matrices, averaged over bands.

    A model is evaluated at two nodes in each band, one deviation either side of its centre, which averages a cubic
    exactly. Each regressor appears once for each node, weighted as in linear interpolation between them.
    """

    counts: Array  # (band,), of the bins averaged
    nodes: Array  # (band, 2), Hz
    matrices: Array  # (band, signal, signal): the outputs, then the regressors at each node
    floor: Array  # (channel,), the white noise that was added to the outputs
    narrow: bool  # whether every other band would still trace the peaks

    @property
    def channels(self) -> int:
        return len(self.floor)

    @cached_property
    def centres(self) -> Array:
        return self.nodes.mean(axis=1)

    @cached_property
    def planes(self) -> tuple[Array, Array, Array]:
        """For the kernels: the spectra of the outputs, of the regressors with the outputs, and of the regressors."""
        outputs = slice(self.channels)
        known = slice(self.channels, None)
        blocks = ((outputs, outputs), (known, outputs), (known, known))
        first, second, third = (to_planes(self.matrices[:, rows, columns]) for rows, columns in blocks)
        return first, second, third

    @cached_property
    def regressor_root(self) -> Array:
        """R, with R R* the regressors' spectral matrix."""
        values, vectors = np.linalg.eigh(self.matrices[:, self.channels :, self.channels :])
        return vectors * np.sqrt(np.maximum(values, 0))[:, None, :]


def power(values: Array) -> Array:
    return values.real**2 + values.imag**2


def adjoint(matrices: Array) -> Array:
    return matrices.conj().swapaxes(-1, -2)


def transform(signals: ArrayLike, rate: float, inputs: Sequence[int] | int | None = None) -> Fourier:
    """Check a recording, (channel, time), and transform it. Dead channels and copies are left out."""
    recording = _checked_signals(signals)
    if not (isinstance(rate, int | float | np.number) and 0 < rate < np.inf):
        raise InputError(f"rate must be a positive number of samples a second, not {rate!r}")
    input_rows = _checked_inputs(inputs, len(recording))
    scaled, scales = _standardised(recording)
    output_rows = [row for row in range(len(recording)) if row not in input_rows]
    rows, expansion = _distinct_rows(scaled, scales, output_rows)
    if not len(rows):
        raise InputError("no channel moves, apart from any inputs; give a recording of the structure's response")
    live_inputs, _ = _distinct_rows(scaled, scales, list(input_rows))
    if input_rows and not len(live_inputs):
        raise InputError("every input is constant; name the channels that measure the load, or none")

    samples = recording.shape[1]
    coefficients = scipy.fft.rfft(scaled, norm="ortho").T
    outputs = np.ascontiguousarray(coefficients[:, rows])
    kept = np.zeros(len(outputs), bool)
    kept[_LOWEST_BIN : _cut_off(outputs[: int(_TOP * samples)])] = True
    floor = _FLOOR * np.median(power(outputs[kept]), axis=0) + ROUNDING
    loads = coefficients[:, live_inputs]
    return Fourier(outputs, loads, kept, floor, samples, float(rate), rows, expansion, input_rows)


def _checked_signals(signals: ArrayLike) -> Array:
    recording = np.atleast_2d(finite_array("signals", signals))
    if recording.ndim != 2 or not len(recording):
        raise InputError(f"signals must be one recording, shaped (channel, time), not {recording.shape}")
    channels, samples = recording.shape
    if channels > samples:
        raise InputError(
            f"signals has {channels} channels of {samples} samples; time is the last axis, so transpose it"
        )
    if samples < FEWEST_SAMPLES:
        raise InputError(f"signals has {samples} samples, and modes need at least {FEWEST_SAMPLES}")
    return recording


def _checked_inputs(inputs: Sequence[int] | int | None, channels: int) -> tuple[int, ...]:
    if inputs is None:
        return ()
    rows = np.atleast_1d(inputs)
    if not rows.size:
        return ()
    if rows.ndim != 1 or rows.dtype.kind not in "iu" or rows.min() < -channels or rows.max() >= channels:
        raise InputError(f"inputs must be numbers of rows of signals, from 0 to {channels - 1}, not {inputs!r}")
    return tuple(np.unique(rows % channels).tolist())


def _standardised(recording: Array) -> tuple[Array, Array]:
    """Each row with zero mean and unit variance, and what it was divided by: zero for a constant row."""
    spans = np.ptp(recording, axis=1)
    scaled = recording - recording.mean(axis=1, keepdims=True)
    scaled /= np.where(spans > 0, spans, np.inf)[:, None]  # first, so that squares neither overflow nor vanish
    deviations = np.sqrt(np.einsum("ct,ct->c", scaled, scaled) / scaled.shape[1])
    scaled /= np.where(spans > 0, deviations, 1)[:, None]
    return scaled, spans * deviations


def _distinct_rows(scaled: Array, scales: Array, rows: list[int]) -> tuple[Array, Array]:
    """Those of `rows` that move and copy no earlier one, and the matrix that rebuilds all of `rows` from them."""
    moving = [row for row in rows if scales[row] > 0]
    if not moving:
        return np.zeros(0, int), np.zeros((len(scaled), 0))
    chosen = scaled[moving]
    correlation = chosen @ chosen.T / scaled.shape[1]
    original = (np.abs(correlation) > 1 - _SAME_CHANNEL).argmax(axis=1)
    distinct, column = np.unique(original, return_inverse=True)
    expansion = np.zeros((len(scaled), len(distinct)))
    expansion[moving, column] = scales[moving] * np.sign(correlation[np.arange(len(moving)), original])
    return np.array(moving)[distinct], expansion


def _cut_off(outputs: Array) -> int:
    """The bin at which a low-pass filter ends the recording's content, or the number of bins if none does."""
    size = len(outputs) // _CUT_OFF_BLOCKS
    blocks = power(outputs[: size * _CUT_OFF_BLOCKS]).mean(axis=1).reshape(_CUT_OFF_BLOCKS, size)
    levels = np.median(blocks, axis=1)
    # A filter's edge falls further within half an octave than a structure's response does, and never rises again.
    highest_after = np.maximum.accumulate(levels[::-1])[::-1]
    for block in range(_CUT_OFF_BLOCKS // 10, _CUT_OFF_BLOCKS):
        before = np.median(levels[block // 2 : block])
        stopped = highest_after[min(3 * block // 2, _CUT_OFF_BLOCKS - 1)] < _STOP_BAND * before
        if stopped and highest_after[block] < _PASS_BAND * before:
            return block * size
    return len(outputs)


def _band_edges(
    fourier: Fourier, limits: tuple[float, float], frequencies: Array, damping: Array, widths: BandWidths
) -> Array:
    """Edges, in bins, of bands between two frequencies that are narrow at these modes and widen away from them."""
    first, last = (round(limit / fourier.resolution) for limit in limits)
    bins = np.arange(first, last + 1)
    sizes = widths.of_frequency * bins
    for centre, ratio in zip(frequencies / fourier.resolution, damping, strict=True):
        sizes = np.minimum(sizes, widths.of_distance * np.hypot(bins - centre, ratio * centre))
    band = np.cumsum(1 / np.maximum(sizes, 1)).astype(int)
    _, starts = np.unique(band, return_index=True)
    return np.append(bins[starts], last + 1)


def regressors(fourier: Fourier, bins: Array) -> Array:
    """What drives the modes and is known, (bin, regressor): the end effects, and then the measured inputs.

    A recording that ends in another state than it began in leaks, exactly as if each mode had felt two more forces,
    with spectra 1/s and 1/s^2. Fitting them removes the leakage without a window, which would widen the peaks.
    """
    s = 2j * np.pi * bins / fourier.samples
    ends = np.stack([1 / s, 1 / s**2], axis=1) / np.sqrt(fourier.samples)
    return np.hstack([ends, fourier.inputs[bins]])


def average(
    fourier: Fourier, limits: tuple[float, float], frequencies: Array, damping: Array, widths: BandWidths
) -> Bands:
    """The spectral matrices between two frequencies, in bands that suit these modes."""
    edges = _band_edges(fourier, limits, frequencies, damping, widths)
    bins = edges[0] + np.flatnonzero(fourier.kept[edges[0] : edges[-1]])
    bounds = np.unique(np.searchsorted(bins, edges))
    starts = bounds[:-1]
    counts = np.diff(bounds)
    centres = np.add.reduceat(bins, starts) / counts
    offsets = bins - np.repeat(centres, counts)
    spreads = np.sqrt(np.add.reduceat(offsets**2, starts) / counts)
    position = (offsets / np.repeat(np.where(counts > 1, spreads, 1), counts))[:, None]

    known = regressors(fourier, bins)
    signals = np.hstack([fourier.outputs[bins], known * (1 - position) / 2, known * (1 + position) / 2])
    matrices = _mean_products(signals, bounds)
    channels = np.arange(len(fourier.rows))
    matrices[:, channels, channels] += fourier.floor
    nodes = np.stack([centres - spreads, centres + spreads], axis=1) * fourier.resolution
    return Bands(counts, nodes, matrices, fourier.floor, narrow=widths != COARSE)


def _mean_products(signals: Array, bounds: Array) -> Array:
    """The mean of s s* between each two bounds, for signals (bin, signal)."""
    count = signals.shape[1]
    scales = np.repeat(np.diff(bounds) ** -0.5, np.diff(bounds))
    sums = empty_planes(len(bounds) - 1, count, count)
    band_products(to_planes(signals.conj() * scales[:, None]), bounds, sums)
    return from_planes(sums, count)
