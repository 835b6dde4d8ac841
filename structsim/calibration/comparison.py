"""Measured modes against the model's: which belong together, how they differ, and what differences are likely."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.linalg

from structsim.arrays import Array
from structsim.calibration.measured import MeasuredModes, as_vector, unit_length
from structsim.calibration.prediction import Prediction, Predictor
from structsim.identification.matching import distances, mac, pair

UNPAIRED_COST = 5.0  # in `distances`: a MAC of 0.5, or a frequency that is three spreads away
GAIN_SPREAD = 0.03  # of each sensor's gain, as ordinary accelerometers have
_CHANCE = 3  # times its usual size, that a measurement's error may reach
_SAME_FREQUENCY = 0.002  # as a share; no model of a real structure is exact enough to tell closer modes apart
_MIXING = 0.01  # modes whose frequencies are this share apart can be mixed by any small error of the model


class Pairs(NamedTuple):
    """The numbers of measured modes, and of the model's that go with them."""

    measured: Array
    model: Array


class ModelError(NamedTuple):
    """How far the best model is from the truth, as standard deviations."""

    frequency: float  # as a share
    shape: float  # the length of the error in a shape of unit length


def pairing_costs(measured: MeasuredModes, frequencies: Array, shapes: Array, spread: float) -> Array:
    """(measured mode, model mode), where a frequency may be off by about the share `spread`."""
    if not measured.channels:  # then all shapes count as alike
        alike = np.ones((1, 1))
        return distances(measured.frequencies, alike, frequencies, alike, spread)
    if not _twins(frequencies).any():
        return distances(measured.frequencies, measured.shapes, frequencies, shapes, spread)
    rows = []
    for frequency, shape in zip(measured.frequencies, measured.shapes.T, strict=True):
        mixtures = _nearest_mixtures(shape, frequencies, shapes)
        rows.append(distances(np.array([frequency]), shape[:, None], frequencies, mixtures, spread))
    return np.concatenate(rows)


def _twins(frequencies: Array) -> Array:
    """(mode, mode): whether two different modes share a frequency."""
    near = np.abs(np.log(frequencies / frequencies[:, None])) < _SAME_FREQUENCY
    return near & ~np.eye(len(frequencies), dtype=bool)


def _nearest_mixtures(wanted: Array, frequencies: Array, shapes: Array) -> Array:
    """Any mixture of modes that share a frequency is a mode too. Each of those becomes the one most like a shape."""
    mixtures = shapes.copy()
    twins = _twins(frequencies)
    for mode in np.flatnonzero(twins.any(axis=1) & shapes.any(axis=0)):
        span = np.column_stack([shapes[:, mode], shapes[:, twins[mode]]])
        mixtures[:, mode] = span @ np.linalg.lstsq(span, wanted)[0]
    return unit_length(mixtures)


def paired(measured: MeasuredModes, prediction: Prediction, spread: float) -> Pairs:
    """The likeliest pairs. A mode of either side may stay alone."""
    costs = pairing_costs(measured, prediction.frequencies, prediction.shapes, spread)
    return Pairs(*pair(costs, UNPAIRED_COST))


@dataclass(frozen=True, eq=False)
class Comparison:
    """Paired modes. Its vectors are laid out by `as_vector`."""

    measured: MeasuredModes
    prediction: Prediction
    pairs: Pairs

    def at(self, nearby: Prediction) -> "Comparison":
        """The same modes, followed to a nearby prediction."""
        followed = nearby.counterparts(self.prediction)[self.pairs.model]
        return Comparison(self.measured, nearby, Pairs(self.pairs.measured, followed))

    @property
    def data_count(self) -> int:
        """The independent numbers that are compared: a frequency for each mode, and its shape without the scale."""
        return len(self.pairs.model) * max(len(self.measured.channels), 1)

    @property
    def measured_shapes(self) -> Array:
        return self.measured.shapes[:, self.pairs.measured]

    @cached_property
    def _signs(self) -> Array:
        alignment = (self.measured_shapes * self.prediction.shapes[:, self.pairs.model]).sum(axis=0)
        return np.where(alignment < 0, -1, 1)

    @cached_property
    def model_shapes(self) -> Array:
        """They point the way of the measured ones, and modes of one frequency are mixed to suit those."""
        prediction = self.prediction
        columns = []
        for shape, mode in zip(self.measured_shapes.T, self.pairs.model, strict=True):
            nearest = _nearest_mixtures(shape, prediction.frequencies, prediction.shapes)[:, mode]
            columns.append(-nearest if nearest @ shape < 0 else nearest)
        return np.column_stack(columns)

    @property
    def frequency_ratios(self) -> Array:
        """The model's over the measured."""
        return self.prediction.frequencies[self.pairs.model] / self.measured.frequencies[self.pairs.measured]

    @property
    def mac(self) -> Array:
        """Of each pair, or NaN without shapes."""
        if not self.measured.channels:
            return np.full(len(self.pairs.model), np.nan)
        return np.diagonal(mac(self.measured_shapes, self.model_shapes))

    @property
    def frequency_misses(self) -> Array:
        """How far each frequency is off, as a share, beyond what its measurement's error explains."""
        return np.abs(self.frequency_ratios - 1) - _CHANCE * self.measured.errors[self.pairs.measured]

    @property
    def shape_misses(self) -> Array:
        """The same for 1 - MAC. It is zero without shapes."""
        count = len(self.measured)
        noise = (self.measured.errors[count:].reshape(count, -1) ** 2).sum(axis=1)
        return np.nan_to_num(1 - self.mac - _CHANCE * noise[self.pairs.measured])

    @cached_property
    def residuals(self) -> Array:
        """Measured less model."""
        unmixed = self.prediction.shapes[:, self.pairs.model] * self._signs  # `covariance` allows for the mixing
        return as_vector(-np.log(self.frequency_ratios), self.measured_shapes - unmixed)

    def slopes(self, predictor: Predictor) -> Array:
        """Of the model's side, as (entry, parameter)."""
        frequency_slopes, shape_slopes = predictor.slopes(self.prediction, self.pairs.model)
        by_mode = (shape_slopes * self._signs[:, None]).transpose(1, 0, 2)
        return np.concatenate([frequency_slopes, *by_mode])

    def covariance(self, error: ModelError) -> Array:
        """Of the residuals, were the parameters right."""
        channels, modes = self.measured_shapes.shape
        variances = np.repeat([error.frequency**2, error.shape**2 / max(channels, 1)], [modes, channels * modes])
        return self._measurement_covariance + np.diag(variances)

    @cached_property
    def _measurement_covariance(self) -> Array:
        """The modes' own errors, and what is not known of the sensors' gains, the shapes' scales and their mixing."""
        count = len(self.pairs.model)
        gains = GAIN_SPREAD * np.concatenate([np.diag(shape) for shape in self.measured_shapes.T])
        freedoms = scipy.linalg.block_diag(*(self._freedoms(place) for place in range(count)))
        covariance = self.measured.covariance(self.pairs.measured)
        covariance[count:, count:] += gains @ gains.T + freedoms
        return covariance

    def _freedoms(self, place: int) -> Array:
        """The covariance of one shape's scale, which is free, and of its mixing with modes of nearly its frequency."""
        mode = self.pairs.model[place]
        frequencies = self.prediction.frequencies
        gaps = np.abs(np.log(frequencies / frequencies[mode]))
        mixing = (_MIXING / np.maximum(gaps, _MIXING)) ** 2
        mixing[mode] = 0
        directions = np.column_stack([self.measured_shapes[:, place], self.prediction.shapes * mixing])
        return directions @ directions.T
