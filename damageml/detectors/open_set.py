"""Open-set recognition: whether a recording is like any class that a detector was trained on."""

import copy
import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import fft
from scipy.linalg import solve_triangular

from damageml.data.windows import Windows, standardised
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.autoregression import lag_products
from damageml.detectors.wiring import likely_repairs
from structsim.arrays import Array
from structsim.errors import InputError

BAND = 0.4  # cycles a sample; above it, each logger's anti-alias filter shapes the signal in its own way
_SAVED_AS = "familiarity"  # the prefix of its arrays in format 2

_STRETCH = 96  # values whose covariance is compared; more would resolve more modes, but need longer recordings
_HIGHEST_ORDER = 32
_FLOOR = 0.03  # white noise added to both sides, so that what is faint does not count
_QUIET_DIVISOR = 8  # this part of a class's directions, the weakest, measures the noise
_SWAMPED = 0.8  # the share of a recording that added noise may be
_MOSTLY_NOISE = 0.5
_FARTHEST = 1000.0  # in place of an infinite divergence, which JSON cannot hold
_MARGIN = 2.0  # times the largest divergence of a training recording from its class
_NOISIER = 2.0  # times a class's own noise, from which a recording has more than chance gives
_REPAIRED = 0.5  # the share of a recording's strangeness that may be left once a fault of the wiring is undone
_LEFT_IN_NOISE = 0.2  # of a channel's correlations in training: about what chance leaves to a few seconds of noise
_LEAST_REACH = 1e-3  # so that a class of identical recordings still allows for round-off

# What is read of each class, which bounds the time of a fit.
_MOST_RECORDINGS = 60
_MOST_SAMPLES = 1 << 14  # of each recording
_FEWEST_RECORDINGS = 4  # a class with fewer is cut into this many, to show its spread
_ALIGNMENT_PARTS = 32  # that healthy data is transformed in, to bound the memory


class OpenSetTest:
    """A recording's divergence from a class is the information lost a sample by predicting it with the class's model.

    The level of the signal, offsets and white sensor noise do not count.
    """

    def __init__(self, width: int, covariances: Array, reach: Array, samples: Array) -> None:
        """`reach` is the divergence that each class allows a recording of `samples` or more."""
        self._width = width
        self._covariances = covariances
        self._reach = reach
        self._samples = samples
        size = covariances.shape[1]
        self._order = size // width - 1
        lags = np.arange(self._order + 1)
        self._noise = np.kron(np.sinc(2 * BAND * (lags[:, None] - lags)), np.eye(width))  # white, within the band
        # Where a class has least signal within the band, and so noise shows. Pure noise measures 1 there.
        directions = np.linalg.eigh(covariances - BAND * self._noise).eigenvectors
        quiet = directions[:, :, : max(size // _QUIET_DIVISOR, 1)]
        self._noise_gauges = quiet @ quiet.mT
        self._noise_gauges /= np.einsum("kij,ij->k", self._noise_gauges, self._noise)[:, None, None]

    @classmethod
    def fit(cls, windows: Windows, names: Sequence[Any] | Array) -> Self:
        """The windows' labels are places in `names`."""
        order = int(np.clip(_STRETCH // windows.width - 1, 1, min(windows.length // 4, _HIGHEST_ORDER)))
        runs = windows.units(windows.y, finest=True)
        covariances = []  # of each class's recordings
        samples = []
        for label, name in enumerate(names):
            recordings = _recordings(np.flatnonzero(windows.y == label), runs, windows.length)
            products = [_products(windows[rows].read(), order) for rows in recordings]
            live = [_unit_variance(matrix) for matrix in products if matrix.any()]
            if not live:
                raise InputError(f"the windows of {str(name)!r} are constant, so there is nothing to learn from")
            covariances.append(np.array(live))
            samples.append(np.median([len(rows) for rows in recordings]) * windows.length)
        means = np.array([own.mean(axis=0) for own in covariances])
        test = cls(windows.width, means, np.zeros(len(means)), np.array(samples))
        test._reach = np.array([test._reach_of(own, label) for label, own in enumerate(covariances)])
        return test

    def _reach_of(self, recordings: Array, label: int) -> float:
        count = len(recordings)
        unseen = (count + 1) / max(count - 1, 0.1)  # a new recording lies farther, since these are a part of the mean
        farthest = min(max(self._divergence(recording, label) for recording in recordings), _FARTHEST)
        return _MARGIN * unseen * farthest + _LEAST_REACH

    def products(self, windows: Array) -> Array:
        """The evidence in some windows. It adds up over a recording."""
        return _products(windows, self._order)

    def strangeness(self, products: Array, count: int, length: int) -> float:
        """The divergence of `count` windows of a length from the nearest class, over what that class allows."""
        if not products.any():
            return _FARTHEST
        covariance = _unit_variance(products)
        # By chance alone, a recording diverges by half a unit for each coefficient that stands above the floor.
        variances = np.linalg.eigvalsh(covariance)
        coefficients = self._width * (variances / (variances + _FLOOR)).sum()
        by_chance = coefficients / (2 * count * (length - self._order))
        shortness = np.maximum(self._samples / (count * length), 1)
        allowed = self._reach * shortness + _MARGIN * by_chance
        ratios = [self._divergence(covariance, label) / limit for label, limit in enumerate(allowed)]
        return float(min(_FARTHEST, *ratios))

    def is_noisier(self, products: Array, label: int) -> bool:
        """Whether a recording has more sensor noise than a class had in training."""
        if not products.any():
            return False
        gauge = self._noise_gauges[label]
        return bool(np.vdot(gauge, _unit_variance(products)) > _NOISIER * np.vdot(gauge, self._covariances[label]))

    def sensor_fault(self, products: Array, count: int, length: int, names: Sequence[str]) -> str | None:
        """A fault that makes a recording strange, and without which it is not."""
        as_it_is = self.strangeness(products, count, length)
        if as_it_is <= 1 or not products.any():
            return None
        covariance = _unit_variance(products)
        repairs = list(likely_repairs(covariance, self._covariances, names))
        repaired = [self.strangeness(repair.applied(covariance), count, length) for repair in repairs]
        if repairs and min(repaired) <= min(1, _REPAIRED * as_it_is):
            return f"{repairs[int(np.argmin(repaired))].mistake}; check the wiring, or correct it with --map"
        silent = [name for name, is_silent in zip(names, self._only_noise(covariance), strict=True) if is_silent]
        if silent:
            return f"{', '.join(silent)} holds nothing but noise; check that the sensor is connected"
        return None

    def _only_noise(self, covariance: Array) -> Array:
        """A mask of the channels that are white, and unrelated to the others, although they are in no class."""

        def departure(matrix: Array) -> Array:
            deviations = np.sqrt(np.maximum(np.diagonal(matrix), np.finfo(np.float32).tiny))
            correlations = matrix / deviations / deviations[:, None]
            return np.asarray(np.abs(correlations - self._noise)[: self._width].max(axis=1))

        least_in_training = np.min([departure(model) for model in self._covariances], axis=0)
        return np.asarray(departure(covariance) < _LEFT_IN_NOISE * least_in_training)

    def widened(self, windows: Array, label: int) -> Self:
        """A copy that allows every class the divergence of these windows from one of them."""
        return self.covering([windows], label)

    def covering(self, recordings: Sequence[Array], label: int) -> Self:
        """As `widened`, for the farthest of several recordings."""
        farthest = 0.0
        for windows in recordings:
            parts = np.array_split(windows, min(len(windows), _ALIGNMENT_PARTS))
            products = np.sum([self.products(part) for part in parts], axis=0)
            divergence = self._divergence(_unit_variance(products), label) if products.any() else math.inf
            if divergence == math.inf:
                raise InputError("some of the healthy data holds nothing but noise; check its sensors")
            farthest = max(farthest, divergence)
        wider = copy.copy(self)
        wider._reach = self._reach + _MARGIN * farthest
        return wider

    def arrays(self) -> Arrays:
        return under(_SAVED_AS, {"covariances": self._covariances, "reach": self._reach, "samples": self._samples})

    @staticmethod
    def is_in(arrays: Arrays) -> bool:
        return bool(inside(_SAVED_AS, arrays))

    @classmethod
    def restored(cls, width: int, arrays: Arrays) -> Self:
        return cls(width, **inside(_SAVED_AS, arrays))

    def _divergence(self, covariance: Array, label: int) -> float:
        """The cleaner of the two is first given the other's noise."""
        model = self._covariances[label]
        own_noise = np.vdot(self._noise_gauges[label], covariance)
        model_noise = np.vdot(self._noise_gauges[label], model)
        cleaner_signal = max(1 - min(own_noise, model_noise), 1e-9)
        extra_noise = min(abs(own_noise - model_noise) / cleaner_signal, _SWAMPED)
        if extra_noise == _SWAMPED and model_noise < _MOSTLY_NOISE < own_noise:
            return math.inf  # too little of any structure is left to recognise
        if own_noise > model_noise:
            model = (1 - extra_noise) * model + extra_noise * self._noise
        else:
            covariance = (1 - extra_noise) * covariance + extra_noise * self._noise
        floor = _FLOOR * np.eye(len(covariance))
        return information_lost(covariance + floor, model + floor, self._width)


def information_lost(covariance: Array, model: Array, width: int) -> float:
    """In predicting a process's next sample by the model's autoregression, and not by its own."""
    identity = np.eye(len(covariance))
    last = slice(-width, None)
    own_root = np.linalg.cholesky(covariance)
    model_root = np.linalg.cholesky(model)
    whitener = solve_triangular(model_root, identity[:, last], lower=True, trans="T", check_finite=False).T
    errors = whitener @ own_root
    gain = np.log(np.diagonal(model_root)[last] / np.diagonal(own_root)[last]).sum()
    return float(width / 2 * np.log((errors**2).sum() / width) + gain)


def _recordings(rows: Array, runs: Array, length: int) -> list[Array]:
    """The rows of the first windows of some of a class's recordings."""
    own_runs = np.unique(runs[rows])
    chosen = own_runs[:: math.ceil(len(own_runs) / _MOST_RECORDINGS)]
    recordings = [rows[runs[rows] == run] for run in chosen]
    if len(recordings) < _FEWEST_RECORDINGS:
        recordings = np.array_split(rows, min(len(rows), _FEWEST_RECORDINGS))
    most_windows = max(_MOST_SAMPLES // length, 1)
    return [recording[:most_windows] for recording in recordings]


def _products(windows: Array, order: int) -> Array:
    """The lag products of what lies within the band."""
    length = windows.shape[2]
    spectra = fft.rfft(standardised(windows, np.float32), axis=1)
    spectra[:, int(BAND * length) + 1 :] = 0
    return lag_products(fft.irfft(spectra, length, axis=1), order)


def _unit_variance(products: Array) -> Array:
    return products / np.diagonal(products).mean()
