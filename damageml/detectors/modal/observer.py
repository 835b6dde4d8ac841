"""From a stretch of recording to what it says about a structure's modes."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from damageml.detectors.arrays import Arrays
from damageml.detectors.modal.chart import Chart, ModeSet, Pairing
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
_UNKNOWN_ENTRY = 1.0  # the variance of a dead sensor's entry in a unit shape


class Wiring(NamedTuple):
    """How to read a window."""

    rate: float  # Hz
    is_input: Array  # for each channel, whether it measures the load

    @property
    def input_rows(self) -> list[int]:
        return np.flatnonzero(self.is_input).tolist()

    def live_inputs(self, window: Array) -> list[int]:
        """An input that never changes says that there is no such load, as on still ground."""
        return [row for row in self.input_rows if np.ptp(window[row]) > 0]

    def shaking(self, window: Array) -> float:
        """The logarithm of the peak acceleration: that of the inputs if any move, or else that of the structure."""
        rows = window[self.live_inputs(window) or ~self.is_input]
        peak = np.abs(rows - rows.mean(axis=1, keepdims=True)).max()
        return float(np.log(peak)) if peak > 0 else np.nan


class Sighting(NamedTuple):
    """The modes in one window."""

    modes: ModeSet
    damping: Array


@dataclass(frozen=True, eq=False)
class Observer:
    """Looks for a chart's modes in windows."""

    wiring: Wiring
    chart: Chart
    start: ModeSet  # where to look for each of the chart's modes
    damping: Array

    @classmethod
    def of(cls, wiring: Wiring, reference: ModeSet, damping: Array) -> Self:
        order = np.argsort(reference.frequencies)
        start = ModeSet(reference.frequencies[order], reference.shapes[:, order])
        return cls(wiring, Chart.around(start), start, damping[order])

    def starting_at(self, coordinates: Array) -> Self:
        return replace(self, start=self.chart.modes_at(coordinates))

    @property
    def shortest(self) -> int:
        """The fewest samples that it can judge."""
        return max(FEWEST_SAMPLES, int(FEWEST_CYCLES * self.wiring.rate / self.chart.frequencies.min()))

    def look(self, window: Array) -> Sighting:
        """Where known modes are missing and other peaks have appeared, the window is searched afresh."""
        is_output = ~self.wiring.is_input
        shapes = np.full((len(window), len(self.chart)), np.nan)
        shapes[is_output] = self.start.shapes
        inputs = self.wiring.live_inputs(window)
        frequencies = np.minimum(self.start.frequencies, HIGHEST * self.wiring.rate)
        try:
            fitted = refit(window, self.wiring.rate, frequencies, self.damping, shapes, inputs)
        except InputError:  # it is constant, or a filter has cut the modes off
            nothing = np.zeros(0)
            return Sighting(ModeSet(nothing, self.start.shapes[:, :0], np.zeros((0, 0))), nothing)
        sighting = sound_modes(fitted, is_output, self.start.shapes)
        displaced = min(len(self.chart) - len(sighting.damping), len(fitted.other_frequencies))
        if displaced >= _DISPLACED * len(self.chart):
            return sound_modes(identify(window, self.wiring.rate, inputs), is_output)
        return sighting

    def pairing(self, window: Array) -> Pairing:
        return self.chart.paired(self.look(window).modes)

    def arrays(self) -> Arrays:
        return {
            "rate": np.array(self.wiring.rate),
            "is_input": self.wiring.is_input,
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
            Wiring(arrays["rate"].item(), arrays["is_input"]),
            Chart(arrays["frequencies"], arrays["shapes"], arrays["clusters"]),
            ModeSet(arrays["start_frequencies"], arrays["start_shapes"]),
            arrays["damping"],
        )


def sound_modes(fitted: IdentifiedModes, is_output: Array, stand_ins: Array | float = 0.0) -> Sighting:
    """Those of some fitted modes whose errors can be believed."""
    is_vague = np.nansum(fitted.shape_errors**2, axis=0) > _VAGUE_SHAPE**2
    is_hump = (fitted.damping > _BROAD) & (fitted.damping_errors > _VAGUE_DAMPING * fitted.damping)
    sound = np.flatnonzero(fitted.seen & ~is_vague & ~is_hump & (fitted.damping < _MOST_DAMPING))
    return Sighting(_mode_set(fitted, is_output, stand_ins).only(sound), fitted.damping[sound])


def _mode_set(fitted: IdentifiedModes, is_output: Array, stand_ins: Array | float) -> ModeSet:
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
