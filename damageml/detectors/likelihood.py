"""The class whose Gaussian process is likeliest."""

import numpy as np

from damageml.data.windows import Windows, folds, standardised
from damageml.detectors.autoregression import Whitener, lag_products
from damageml.detectors.calibration import Calibration
from damageml.detectors.classifier import Classifier, Validation
from structsim.arrays import Array
from structsim.errors import InputError

_SIZE = 256  # values in the stretch of samples whose covariance is learnt, unless that is under the least order
_LEAST_ORDER = 4
_SIZE_LIMIT = 4096
_PLENTY = 5  # windows a coefficient, from which estimating them costs a window under 0.1 in log-likelihood
_VALIDATION_VALUES = 4_000_000
_STRETCHES_A_VALUE = 6  # in the smallest class; with fewer, the order is lowered
_FLOOR = 1e-6  # of each channel's variance; it keeps noise-free data's covariance invertible

# The variance of the white noise that a window may have beyond the training data's, as a share of their mean variance.
_NOISE_LEVELS = np.array([1e-10, 1e-4, 1e-3, 1e-2, 5e-2, 0.25, 1.0])


class Likelihood(Classifier):
    """Chooses the class under whose Gaussian process a window is likeliest.

    A linear structure under broadband Gaussian load is such a process, and for it no rule does better. The choice
    ignores each channel's offset and the window's overall level, and allows for more sensor noise than in training.

    order: how many past samples predict the next. By default it follows from the window, channels and data at hand.
    rate: the sampling rate in Hz, kept so that data of another rate can be refused.
    """

    name = "likelihood"

    def __init__(self, order: int | None = None, rate: float | None = None) -> None:
        self.order = order
        self.rate = rate

    def _highest_order(self) -> int:
        width, window = self.inputs_.width, self.inputs_.window
        order = min(window * 5 // 8, max(_SIZE // width - 1, _LEAST_ORDER)) if self.order is None else self.order
        if not isinstance(order, int | np.integer) or not 0 < order < window:
            raise InputError(f"order should be a whole number from 1 to {window - 1}, not {order!r}")
        if (order + 1) * width > _SIZE_LIMIT:
            raise InputError(
                f"{width} channels at order {order} are past the limit of {_SIZE_LIMIT // (order + 1)}; choose fewer"
            )
        return int(order)

    def classify(self, windows: Windows) -> Validation:
        order, fewest = self._highest_order(), int(np.bincount(windows.y).min())
        # A class with less data is estimated worse, and would lose. So until that is negligible, all get the same.
        plenty = _PLENTY * windows.width**2 * (order + 1) * windows.length // (windows.length - order)
        used = windows.sample(windows.y, (fewest if fewest < plenty else len(windows)) * len(self.classes_))
        windows, truth = windows[used], windows.y[used]
        held = folds(truth, windows.groups, 4) == 0
        sums = np.zeros((2, len(self.classes_), *((order + 1) * windows.width,) * 2))
        counts = np.zeros(sums.shape[:2], int)
        for some, chunk in windows.chunks():
            scaled, part = standardised(chunk), held[some] * len(self.classes_) + truth[some]
            for number in np.unique(part):
                if len(own := scaled[(part == number) & scaled.any(axis=(1, 2))]):
                    sums[divmod(number, len(self.classes_))] += lag_products(own, order)
                    counts.flat[number] += len(own)
        rows = np.flatnonzero(held if counts[0].all() else [])
        rows = rows[windows[rows].sample(truth[rows], max(_VALIDATION_VALUES // (windows.width * windows.length), 100))]
        trials = [(0.0, order, np.zeros((0, len(self.classes_))))]
        if len(rows):
            trials = self._trials(sums[0], counts[0], order, windows[rows], shorter=fewest < plenty / 2)
        _, order, scores = next(trial for trial in trials if trial[0] <= min(misfit for misfit, *_ in trials) + 0.5)
        self._estimate(sums.sum(axis=0), counts.sum(axis=0), order)
        return Validation(used[rows], scores)

    def _trials(
        self, sums: Array, counts: Array, order: int, held_out: Windows, *, shorter: bool
    ) -> list[tuple[float, int, Array]]:
        """Each order's misfit and scores. With little data, a lower one may tell the classes apart better."""
        trials, truth = [], held_out.y
        while order:
            self._estimate(sums, counts, order)
            scores = np.concatenate([self.scores(chunk) for _, chunk in held_out.chunks()])
            trials.append((Calibration.fit(scores, truth, truth).misfit(scores, truth), order, scores))
            order = order // 3 if shorter and not self.order and (scores.argmax(axis=1) != truth).any() else 0
        return trials

    def _estimate(self, sums: Array, counts: Array, order: int) -> None:
        width = self.inputs_.width
        stretches = self.inputs_.window + 1 - sums.shape[1] // width  # in each window
        if self.order is None:
            fewest, need = counts.min(), _STRETCHES_A_VALUE * width
            order = int(np.clip((fewest * self.inputs_.window - need) // (fewest + need), 1, order))
        size = (order + 1) * width
        covariances = sums[:, :size, :size] / (np.maximum(counts, 1) * stretches)[:, None, None]
        if width == 1:  # one channel looks the same backwards in time
            covariances = (covariances + covariances[:, ::-1, ::-1]) / 2
        self.restore_model({"covariances": covariances})

    def model_arrays(self) -> dict[str, Array]:
        return {"covariances": self.covariances_}

    def restore_model(self, arrays: dict[str, Array]) -> None:
        covariances, width = arrays["covariances"], self.inputs_.width
        count, size, _ = covariances.shape
        if count != len(self.classes_) or size % width or size // width > self.inputs_.window:
            raise InputError("the detector's arrays do not fit its classes and inputs")
        self.covariances_ = covariances
        # Noise shows in the spectrum's floor, which a short autoregression of all the classes together finds.
        short = min(size, width * max(24 // width, 3))
        pooled = covariances.mean(axis=0)[None, :short, :short]
        self._levels_ = self._whitener(np.concatenate([_noisier(pooled, level) for level in _NOISE_LEVELS]))
        self._whiteners_: dict[int, Whitener] = {}

    def _whitener(self, covariances: Array) -> Whitener:
        return Whitener(covariances, self.inputs_.width, self.inputs_.window)

    def scores(self, windows: Array) -> Array:
        scaled = standardised(windows, np.float32)
        levels = self._levels_.log_likelihood(scaled).argmax(axis=1)
        scores = np.empty((len(scaled), len(self.classes_)))
        for level in np.unique(levels).tolist():
            if level not in self._whiteners_:
                self._whiteners_[level] = self._whitener(_noisier(self.covariances_, _NOISE_LEVELS[level]))
            scores[levels == level] = self._whiteners_[level].log_likelihood(scaled[levels == level])
        scores[~scaled.any(axis=(1, 2))] = 0.0  # a constant window favours no class
        return scores


def _noisier(covariances: Array, level: float) -> Array:
    added = _FLOOR * np.diagonal(covariances, axis1=1, axis2=2) + level
    return covariances + added[:, :, None] * np.eye(covariances.shape[1])
