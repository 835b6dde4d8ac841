"""Starting values: peaks of the spectra that a model does not explain yet, and the peaks of known shapes."""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.identification.likelihood import Evaluation, responses
from structsim.identification.spectra import Bands, power

NARROW = (0.006, 0.015)  # half-widths of the windows that are searched, as logarithms of frequency
ANY_WIDTH = (*NARROW, 0.04, 0.1, 0.22)
_FLANK = (2, 4)  # half-widths from a window's centre, between which its surroundings are measured
_DIRECTIONS = 3  # the most modes that one window can show at a time
_FAINTEST_DIRECTION = 0.02  # of the window's strongest. A fainter one may only be that one, seen by late clocks
_NEW_SHAPE = 0.4  # of a shape's square that must lie outside the shapes found nearby, for it to be another mode
_ROUNDING = 1e-12  # relative, with room for many channels
_TRIAL_DAMPING = np.geomspace(0.003, 0.2, 10)
_TRIAL_FREQUENCIES = 15  # across a window


class Peak(NamedTuple):
    frequency: float  # Hz
    damping: float
    force: float  # the modal force's power, for this shape
    shape: Array  # (channel,), of unit length


class _Window(NamedTuple):
    gain: float  # in log-likelihood, if the window had a level of its own in this direction
    centre: float  # the logarithm of Hz
    shape: Array


def unexplained_peaks(model: Evaluation, least_gain: float, half_widths: tuple[float, ...]) -> list[Peak]:
    """Where, and in which direction, the recording stands above both the model and its own surroundings."""
    bands = model.bands
    seen = model.seen
    expected = model.precision
    axis = np.log(bands.centres)
    totals = [_running_sum(bands.counts[:, None, None] * matrices) for matrices in (seen, expected)]
    peaks: list[Peak] = []
    for half_width in half_widths:
        windows = _raised_windows(axis, _running_sum(bands.counts), totals[0], totals[1], half_width, least_gain)
        narrower = np.log([peak.frequency for peak in peaks])
        for window in sorted(windows, key=lambda window: -window.gain):
            if (np.abs(narrower - window.centre) < _FLANK[0] * half_width).any():
                continue
            near = [peak.shape for peak in peaks if abs(np.log(peak.frequency) - window.centre) < 2 * half_width]
            if near and _share_outside(window.shape, np.transpose(near)) < _NEW_SHAPE:
                continue
            sensitivity = expected @ window.shape @ window.shape
            levels = seen @ window.shape @ window.shape / sensitivity
            frequency, damping, force = fit_peak(bands, levels, sensitivity, window.centre, half_width)
            peaks.append(Peak(frequency, damping, force, window.shape))
    return peaks


def _running_sum(values: Array) -> Array:
    return np.concatenate([np.zeros_like(values[:1]), np.cumsum(values, axis=0)])


def _raised_windows(
    axis: Array, counts: Array, seen: Array, expected: Array, half_width: float, least_gain: float
) -> list[_Window]:
    """The windows of one width that hold a peak. `counts`, `seen` and `expected` are running sums over the bands."""
    centres = np.arange(axis[0], axis[-1], half_width)
    reaches = half_width * np.array([-_FLANK[1], -_FLANK[0], -1, 1, _FLANK[0], _FLANK[1]])
    bounds = np.searchsorted(axis, centres[:, None] + reaches)
    usable = (np.diff(bounds, axis=1)[:, ::2] > 0).all(axis=1)
    centres = centres[usable]
    left, middle, right = np.split(bounds[usable], 3, axis=1)

    def within(total: Array, span: Array) -> Array:
        return total[span[:, 1]] - total[span[:, 0]]

    # A difference of running sums is exact only to the rounding of the larger.
    rounding = _ROUNDING * expected[middle[:, 1]] * np.eye(expected.shape[1])
    whitener = np.linalg.inv(np.linalg.cholesky(within(expected, middle) + rounding)).swapaxes(1, 2)
    levels, turns = np.linalg.eigh(whitener.swapaxes(1, 2) @ within(seen, middle) @ whitener)
    levels = levels[:, -_DIRECTIONS:]
    shapes = whitener @ turns[:, :, -_DIRECTIONS:]
    shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)

    surroundings = np.ones_like(levels)
    for flank in (left, right):
        flank_seen, flank_expected = (
            ((within(total, flank) @ shapes) * shapes).sum(axis=1) for total in (seen, expected)
        )
        surroundings = np.maximum(surroundings, flank_seen / flank_expected)
    contrast = np.maximum(levels / surroundings, 1)
    # The flanks are as uncertain as the window, so this is the test that two samples have the same variance.
    gains = within(counts, middle)[:, None] * (3 * np.log((contrast + 2) / 3) - np.log(contrast))
    return [
        _Window(gains[row, column], centres[row], shapes[row, :, column])
        for row, column in np.argwhere((gains > least_gain) & (levels > _FAINTEST_DIRECTION * levels[:, -1:]))
    ]


def _share_outside(shape: Array, others: Array) -> float:
    explained = others @ np.linalg.lstsq(others, shape, rcond=0.1)[0]
    return float(1 - explained @ explained)


def fit_peak(
    bands: Bands, levels: Array, sensitivity: Array | float, centre: float, half_width: float
) -> tuple[float, float, float]:
    """The frequency, damping and force of the one mode that best explains a spectrum within a window.

    The spectrum, `levels`, is taken as a constant plus `sensitivity` times the mode's power.
    """
    distances = np.abs(np.log(bands.centres) - centre)
    near = distances <= max(_FLANK[1] * half_width, np.sort(distances)[:_TRIAL_FREQUENCIES][-1])
    counts = bands.counts[near]
    heights = levels[near]
    background = np.quantile(heights, 0.2) / 2
    frequencies, damping = np.meshgrid(
        np.exp(centre + half_width * np.linspace(-1, 1, _TRIAL_FREQUENCIES)), _TRIAL_DAMPING
    )
    curves = power(responses(bands.nodes[near], frequencies.ravel(), damping.ravel())).mean(axis=1).T
    curves *= np.broadcast_to(sensitivity, near.shape)[near]
    forces = np.full((len(curves), 1), heights.max()) / curves.max(axis=1, keepdims=True)
    for _ in range(3):  # a multiplicative update, which keeps the force positive
        spectra = background + forces * curves
        forces *= ((curves * heights / spectra**2) @ counts / ((curves / spectra) @ counts))[:, None]
    spectra = background + forces * curves
    best = ((np.log(spectra) + heights / spectra) @ counts).argmin()
    return frequencies.flat[best], damping.flat[best], forces[best, 0]
