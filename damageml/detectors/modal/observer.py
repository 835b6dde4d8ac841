"""From a stretch of recording to what it says about a structure's modes."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from damageml.detectors.arrays import Arrays
from damageml.detectors.modal.chart import Chart, ModeSet
from damageml.detectors.modal.setup import SensorSetup
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.identification.known import refit
from structsim.identification.results import IdentifiedModes
from structsim.identification.search import identify
from structsim.identification.spectra import FEWEST_SAMPLES

FEWEST_CYCLES = 10  # of the lowest mode in a recording
HIGHEST = 0.4  # of the rate: a little under the most that a fit reaches, so that a mode has room to move
_VAGUE_SHAPE = 0.5  # the error of a unit shape, beyond which it is far from Gaussian, and the mode is left out
_MOST_DAMPING = 0.3  # beyond it, a fit has followed a hump of the load and not a mode
_BROAD = 0.06  # the damping from which a mode can also be a chance hump in noise
_VAGUE_DAMPING = 0.3  # the error of such a mode's damping, as a share of it, from which it is taken for one
_DISPLACED = 0.25  # the share of the modes that must have given way to other peaks, to be worth a search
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
        return replace(self, start=modes.joined(self.start.only(np.arange(len(self.chart), len(self.damping)))))

    @property
    def shortest(self) -> int:
        """The fewest samples that it can judge."""
        return max(FEWEST_SAMPLES, int(FEWEST_CYCLES * self.setup.rate / self.chart.frequencies.min()))

    def look(self, window: Array) -> ModeSet:
        """Where the known modes are missing, or have given way to other peaks, the window is searched afresh."""
        is_output = ~self.setup.is_input
        window = _with_some_noise(window, is_output)
        shapes = np.full((len(window), len(self.damping)), np.nan)
        shapes[is_output] = self.start.shapes
        inputs = self.setup.live_inputs(window)
        frequencies = np.minimum(self.start.frequencies, HIGHEST * self.setup.rate)
        try:
            fitted = refit(window, self.setup.rate, frequencies, self.damping, shapes, inputs)
        except InputError:  # it is constant, or a filter has cut the modes off
            return ModeSet(np.zeros(0), self.start.shapes[:, :0], np.zeros((0, 0)))
        found = np.flatnonzero(is_sound(fitted)[: len(self.chart)])
        displaced = min(len(self.chart) - len(found), len(fitted.other_frequencies))
        if len(found) and displaced < _DISPLACED * len(self.chart):
            return mode_set(fitted, is_output, self.start.shapes).only(found)
        searched = identify(window, self.setup.rate, inputs)
        return mode_set(searched, is_output).only(np.flatnonzero(is_sound(searched)))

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
