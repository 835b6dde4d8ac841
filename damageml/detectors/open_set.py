"""Whether a recording is like any class that a classifier was trained on."""

import math
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from scipy import fft
from scipy.linalg import solve_triangular

from damageml.data.windows import Windows, standardised
from damageml.detectors.autoregression import lag_products
from structsim.arrays import Array
from structsim.errors import InputError

_SIZE = 96  # values in the stretch of samples whose covariance is compared
_FLOOR = 0.03  # white noise added to both sides, so that what is faint does not count
BAND = 0.4  # cycles a sample; above it, each logger's anti-alias filter shapes the signal in its own way
_RECORDINGS, _SAMPLES = 60, 1 << 14  # of each class, and in each
_SWAMPED = 0.8  # the share of a recording that added noise may be
_FARTHEST = 1000.0
_MARGIN = 2.0  # times the largest divergence of a training recording from its class


class Familiarity:
    """A recording's divergence from a class is the information lost a sample by predicting it with the class's model.

    The level of the signal, offsets and white sensor noise do not count.
    """

    def __init__(self, width: int, covariances: Array, reach: Array, samples: Array) -> None:
        """`reach` is the divergence that each class allows a recording of `samples` or more."""
        self._width, self._covariances, self.reach, self._samples = width, covariances, reach, samples
        self._order = covariances.shape[1] // width - 1
        lags = np.arange(self._order + 1)
        self._noise = np.kron(np.sinc(2 * BAND * (lags[:, None] - lags)), np.eye(width))
        # Where a class has least signal within the band, and so noise shows.
        quiet = np.linalg.eigh(covariances - BAND * self._noise)[1][:, :, : max(covariances.shape[1] // 8, 1)]
        self._quiet = quiet @ quiet.mT
        self._quiet /= np.einsum("kij,ij->k", self._quiet, self._noise)[:, None, None]

    @classmethod
    def fit(cls, windows: Windows, names: Sequence[Any] | Array) -> Self:
        order = int(np.clip(_SIZE // windows.width - 1, 1, min(windows.length // 4, 32)))
        units, found, samples = windows.units(windows.y, finest=True), [], []
        for label, name in enumerate(names):
            rows = np.flatnonzero(windows.y == label)
            own = np.unique(units[rows])
            parts = [rows[units[rows] == unit] for unit in own[:: -(-len(own) // _RECORDINGS)]]
            parts = parts if len(parts) >= 4 else np.array_split(rows, min(len(rows), 4))
            parts = [part[: max(_SAMPLES // windows.length, 1)] for part in parts]
            products = [_products(windows[part].read(), order) for part in parts]
            if not (live := [_unit(matrix) for matrix in products if matrix.any()]):
                raise InputError(f"the windows of {str(name)!r} are constant, so there is nothing to learn from")
            found.append(np.array(live))
            samples.append(np.median([len(part) for part in parts]) * windows.length)
        made = cls(
            windows.width, np.array([own.mean(axis=0) for own in found]), np.zeros(len(found)), np.array(samples)
        )
        for label, own in enumerate(found):
            unseen = (len(own) + 1) / max(len(own) - 1, 0.1)  # each of them is a part of the mean
            made.reach[label] = (
                _MARGIN * unseen * min(max(made._divergence(one, label) for one in own), _FARTHEST) + 1e-3
            )
        return made

    def products(self, windows: Array) -> Array:
        return _products(windows, self._order)

    def strangeness(self, products: Array, count: int, length: int) -> float:
        """The divergence from the nearest class, over what that class allows."""
        if not products.any():
            return _FARTHEST
        covariance, samples = _unit(products), count * (length - self._order)
        # By chance alone, a recording diverges by half a unit for each coefficient that stands above the floor.
        variances = np.linalg.eigvalsh(covariance)
        chance = self._width * (variances / (variances + _FLOOR)).sum() / (2 * samples)
        allowed = self.reach * np.maximum(self._samples / (count * length), 1) + _MARGIN * chance
        return float(min(_FARTHEST, *(self._divergence(covariance, k) / limit for k, limit in enumerate(allowed))))

    def widen(self, windows: Array, label: int) -> None:
        """Allow every class the divergence of these windows from one of them."""
        products = np.sum([self.products(part) for part in np.array_split(windows, min(len(windows), 32))], axis=0)
        if not products.any() or (divergence := self._divergence(_unit(products), label)) == math.inf:
            raise InputError("the healthy data holds nothing but noise; check its sensors")
        self.reach = self.reach + _MARGIN * divergence

    def arrays(self) -> dict[str, Array]:
        return {"covariances": self._covariances, "reach": self.reach, "samples": self._samples}

    def _divergence(self, covariance: Array, label: int) -> float:
        model, last, eye = self._covariances[label], slice(-self._width, None), np.eye(len(covariance))
        ours, theirs = (np.vdot(self._quiet[label], matrix) for matrix in (covariance, model))
        noise = min(abs(ours - theirs) / max(1 - min(ours, theirs), 1e-9), _SWAMPED)
        if noise == _SWAMPED and theirs < 0.5 < ours:
            return math.inf  # too little of any structure is left to recognise
        if ours > theirs:
            model = (1 - noise) * model + noise * self._noise
        else:
            covariance = (1 - noise) * covariance + noise * self._noise
        own, lower = np.linalg.cholesky(covariance + _FLOOR * eye), np.linalg.cholesky(model + _FLOOR * eye)
        errors = solve_triangular(lower, eye[:, last], lower=True, trans="T", check_finite=False).T @ own
        gain = np.log(np.diagonal(lower)[last] / np.diagonal(own)[last]).sum()
        return float(self._width / 2 * np.log((errors**2).sum() / self._width) + gain)


def _products(windows: Array, order: int) -> Array:
    spectra = fft.rfft(standardised(windows, np.float32), axis=1)
    spectra[:, int(BAND * windows.shape[2]) + 1 :] = 0
    return lag_products(fft.irfft(spectra, windows.shape[2], axis=1), order)


def _unit(products: Array) -> Array:
    return products / np.diagonal(products).mean()
