"""From a stretch of recording to what it says about a structure's modes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from damageml.detectors.arrays import Arrays
from damageml.detectors.modal.chart import Chart, ModeSet
from damageml.detectors.modal.setup import SensorSetup
from damageml.detectors.threads import beside_the_gil
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.identification.known import refit_transform
from structsim.identification.results import IdentifiedModes
from structsim.identification.search import identify
from structsim.identification.spectra import FEWEST_SAMPLES, transform

FEWEST_CYCLES = 10  # of the lowest mode in a recording
HIGHEST = 0.4  # of the rate: a little under the most that a fit reaches, so that a mode has room to move
SAME_MODE = 2.0  # in `Chart.distances`, below which two windows show one mode
_VAGUE_SHAPE = 0.5  # the error of a unit shape, beyond which it is far from Gaussian, and the mode is left out
_MOST_DAMPING = 0.3  # beyond it, a fit has followed a hump of the load and not a mode
_BROAD = 0.06  # the damping from which a mode can also be a chance hump in noise
_VAGUE_DAMPING = 0.3  # the error of such a mode's damping, as a share of it, from which it is taken for one
_DISPLACED = 0.25  # the share of the modes that must have given way to other peaks, to be worth a search
_STRONG_PEAKS = 0.05  # the share of the response that those peaks must carry
_STRAYED = 0.4  # the share in unsound poles, from which they are taken to reach for a peak that lies elsewhere
_NOISELESS = 1e-9  # the least eigenvalue of the channels' correlations, which any real sensor's noise exceeds
_ADDED_NOISE = 0.05  # of each channel's RMS. Less would keep more of the weak modes, and take longer
_UNKNOWN_ENTRY = 1.0  # the variance of a dead sensor's entry in a unit shape


@dataclass(frozen=True, eq=False)
class Observer:
    """Looks for a chart's modes in windows."""

    setup: SensorSetup
    chart: Chart
    start: ModeSet  # where to look: for the chart's modes, and then for any others, which are fitted but not watched
    damping: Array

    @classmethod
    def of(cls, setup: SensorSetup, reference: ModeSet, damping: Array) -> Self:
        order = np.argsort(reference.frequencies)
        start = ModeSet(reference.frequencies[order], reference.shapes[:, order])
        return cls(setup, Chart.around(start), start, damping[order])

    def watching(self, chosen: Array) -> Self:
        """With only some of the chart's modes in its chart."""
        order = np.append(chosen, np.delete(np.arange(len(self.damping)), chosen))
        chart = Chart.around(self.start.only(chosen))
        return replace(self, chart=chart, start=self.start.only(order), damping=self.damping[order])

    def starting_from(self, modes: ModeSet) -> Self:
        """With other starting values for the chart's modes."""
        return replace(self, start=modes.joined(self._unwatched))

    @property
    def shortest(self) -> int:
        """The fewest samples that it can judge."""
        return max(FEWEST_SAMPLES, int(FEWEST_CYCLES * self.setup.rate / self.chart.frequencies.min()))

    def look(self, window: Array) -> ModeSet:
        """Where the known modes are missing, or have given way to other peaks, the window is searched afresh."""
        return beside_the_gil(self._look, window)

    def _look(self, window: Array) -> ModeSet:
        is_output = ~self.setup.is_input
        window = _with_some_noise(window, is_output)
        inputs = self.setup.live_inputs(window)
        nothing = ModeSet(np.zeros(0), self.start.shapes[:, :0], np.zeros((0, 0)))
        try:
            fourier = transform(window, self.setup.rate, inputs)
        except InputError:  # it is constant
            return nothing
        low, high = fourier.limits  # a recorder's filter may have cut off the higher modes
        frequencies = np.minimum(self.start.frequencies, HIGHEST * self.setup.rate)
        in_band = np.flatnonzero((frequencies >= low) & (frequencies <= high))
        watched = np.count_nonzero(in_band < len(self.chart))
        if not watched:
            return nothing
        start = self.start.only(in_band)
        shapes = np.full((len(window), len(in_band)), np.nan)
        shapes[is_output] = start.shapes
        fitted = refit_transform(fourier, frequencies[in_band], self.damping[in_band], shapes)
        is_found = is_sound(fitted)[:watched]
        if not _has_lost_track(fitted, is_found):
            return mode_set(fitted, is_output, start.shapes).only(np.flatnonzero(is_found))
        searched = identify(window, self.setup.rate, inputs)
        modes = mode_set(searched, is_output)
        return modes.only(np.flatnonzero(is_sound(searched) & ~self._is_unwatched(modes)))

    @property
    def _unwatched(self) -> ModeSet:
        return self.start.only(np.arange(len(self.chart), len(self.damping)))

    def _is_unwatched(self, modes: ModeSet) -> Array:
        """Which of some modes are known ones that the chart leaves out. None may stand in for a missing mode."""
        if len(self.chart) == len(self.damping):
            return np.zeros(len(modes.frequencies), bool)
        to_unwatched = Chart.around(self._unwatched).distances(modes).min(axis=0)
        return np.asarray(to_unwatched < np.minimum(self.chart.distances(modes).min(axis=0), SAME_MODE))

    def arrays(self) -> Arrays:
        return {
            "rate": np.array(self.setup.rate),
            "is_input": self.setup.is_input,
            "frequencies": self.chart.frequencies,
            "shapes": self.chart.shapes,
            "clusters": self.chart.labels,
            "start_frequencies": self.start.frequencies,
            "start_shapes": self.start.shapes,
            "damping": self.damping,
        }

    @classmethod
    def restored(cls, arrays: Arrays) -> Self:
        return cls(
            SensorSetup(arrays["rate"].item(), arrays["is_input"]),
            Chart(arrays["frequencies"], arrays["shapes"], arrays["clusters"]),
            ModeSet(arrays["start_frequencies"], arrays["start_shapes"]),
            arrays["damping"],
        )


def _has_lost_track(fitted: IdentifiedModes, is_found: Array) -> bool:
    """Whether much of the response lies in other peaks, or in poles that are no sound modes.

    Faint modes come and go in a real structure, and a search would only lose the strong ones among them.
    """
    in_other_peaks = 1 - fitted.shares.sum()
    in_lost_modes = fitted.shares[: len(is_found)][~is_found].sum()
    displaced = min(int(np.count_nonzero(~is_found)), len(fitted.other_frequencies))
    has_given_way = displaced >= _DISPLACED * len(is_found) and in_other_peaks >= _STRONG_PEAKS
    return bool(not is_found.any() or has_given_way or in_lost_modes >= _STRAYED)


def _with_some_noise(window: Array, is_output: Array) -> Array:
    """A simulation with more sensors than modes may have no noise at all, which the fit is slow and poor at."""
    moving = is_output & (np.ptp(window, axis=1) > 0)
    if moving.sum() < 2 or np.linalg.eigvalsh(np.corrcoef(window[moving]))[0] > _NOISELESS:
        return window
    sizes = np.where(moving, _ADDED_NOISE * window.std(axis=1), 0)
    return window + sizes[:, None] * np.random.default_rng(0).standard_normal(window.shape)


def is_sound(fitted: IdentifiedModes) -> Array:
    """For each fitted mode, whether it is one, and its errors can be believed."""
    is_vague = np.nansum(fitted.shape_errors**2, axis=0) > _VAGUE_SHAPE**2
    chance_errors = fitted.damping_errors / np.sqrt(max(fitted.misfit, 1))  # as they were before they were widened
    is_hump = (fitted.damping > _BROAD) & (chance_errors > _VAGUE_DAMPING * fitted.damping)
    return np.asarray(fitted.seen & ~is_vague & ~is_hump & (fitted.damping < _MOST_DAMPING))


def mode_set(fitted: IdentifiedModes, is_output: Array, stand_ins: Array | float = 0.0) -> ModeSet:
    """Fitted modes at the output channels. A dead sensor's entries are taken from `stand_ins`, and count as unknown."""
    count = len(fitted)
    numbers = np.arange(len(fitted.vector))
    shape_rows = numbers[2 * count :].reshape(count, len(is_output))[:, is_output]
    rows = np.column_stack([numbers[:count], shape_rows]).ravel()
    scales = np.column_stack([1 / fitted.frequencies, np.ones(shape_rows.shape)]).ravel()
    covariance = fitted.covariance[np.ix_(rows, rows)] * np.outer(scales, scales)
    is_dead = np.isnan(np.diagonal(covariance))
    covariance = np.nan_to_num(covariance) + np.diag(np.where(is_dead, _UNKNOWN_ENTRY, 0))
    shapes = fitted.shapes[is_output]
    shapes = np.where(np.isnan(shapes), stand_ins, shapes)
    return ModeSet(fitted.frequencies, shapes / np.linalg.norm(shapes, axis=0), covariance)
