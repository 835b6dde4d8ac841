"""The class whose Gaussian process is likeliest."""

from typing import NamedTuple

import numpy as np

from damageml.data.folds import folds
from damageml.data.windows import Windows, standardised
from damageml.detectors.arrays import Arrays
from damageml.detectors.autoregression import Whitener, lag_products
from damageml.detectors.calibration import AS_GOOD, ScoreCalibration
from damageml.detectors.classifier import Classifier, Validation
from damageml.detectors.open_set import information_lost
from structsim.arrays import Array
from structsim.errors import InputError

_STRETCH = 256  # values whose covariance is learnt, unless that is under the least order
_LEAST_ORDER = 4
_LONGEST_STRETCH = 4096  # values; each class's covariance then takes 134 MB
_PLENTY = 5  # windows a coefficient, from which estimating them costs a window under 0.1 in log-likelihood
_STRETCHES_A_VALUE = 6  # in the smallest class; with fewer, the order is lowered
_ORDER_STEP = 3  # the ratio between the orders that validation tries
_FOLDS = 4  # of which one validates, unless it has too few runs
_CLEAR_ERROR = 0.1  # by window. With less, the verdicts on whole runs are seldom close
_RUNS_IF_CLEAR = 3  # of each class, that are enough to validate on
_RUNS_IF_CLOSE = 12
_VALIDATION_VALUES = 4_000_000  # that are scored, which bounds the time of a fit
_FEWEST_VALIDATED = 100  # windows, however large they are
_FLOOR = 1e-6  # of each channel's variance; it keeps noise-free data's covariance invertible

# The variance of the white noise that a window may have beyond the training data's, as a share of their mean variance.
_NOISE_LEVELS = np.array([1e-10, 1e-4, 1e-3, 1e-2, 5e-2, 0.25, 1.0])
# Noise shows in the spectrum's floor, which a short autoregression of all the classes together finds.
_NOISE_STRETCH = 24  # values
_NOISE_SAMPLES = 3  # at least


class _ClassProducts(NamedTuple):
    sums: Array  # (class, size, size): the lag products of each class's windows
    counts: Array  # of those windows


class _OrderTrial(NamedTuple):
    order: int
    misfit: float
    scores: Array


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

    def classify(self, windows: Windows) -> Validation:
        order = self._highest_order()
        fewest = int(np.bincount(windows.y).min())
        # A class with less data is estimated worse, and would lose. So until that is negligible, all get the same.
        plenty = _PLENTY * windows.width**2 * (order + 1) * windows.length // (windows.length - order)
        each = fewest if fewest < plenty else len(windows)
        used = windows.sample(windows.y, each * len(self.classes_))
        windows = windows[used]

        fold = folds(windows.y, windows.groups, _FOLDS)
        training, held_out = self._products(windows, fold == 0, order)
        total = _ClassProducts(training.sums + held_out.sums, training.counts + held_out.counts)
        validation = Validation(np.zeros(0, int), np.zeros((0, len(self.classes_))))
        if training.counts.all() and (fold == 0).any():
            rows = _validated_rows(windows, fold == 0)
            order, _, scores = self._best_order(training, order, windows[rows], is_scarce=fewest < plenty / 2)
            validation = Validation(rows, scores)
            if _needs_more_runs(windows, validation):
                validation = self._with_other_folds(validation, windows, fold, total, order)
        self._estimate(total, order)
        return Validation(used[validation.rows], validation.scores)

    def _with_other_folds(
        self, first: Validation, windows: Windows, fold: Array, total: _ClassProducts, order: int
    ) -> Validation:
        """Validate on every fold. The others had no part in choosing the order, so they do not flatter it."""
        highest = total.sums.shape[1] // windows.width - 1
        validations = [first]
        for number in np.unique(fold[fold > 0]):
            own = windows[fold == number]
            _, held_out = self._products(own, np.ones(len(own), bool), highest)
            training = _ClassProducts(total.sums - held_out.sums, total.counts - held_out.counts)
            if training.counts.all():
                self._estimate(training, order)
                rows = _validated_rows(windows, fold == number)
                scores = np.concatenate([self.scores(chunk) for _, chunk in windows[rows].chunks()])
                validations.append(Validation(rows, scores))
        return Validation(*map(np.concatenate, zip(*validations, strict=True)))

    def _highest_order(self) -> int:
        width = self.inputs_.width
        window = self.inputs_.window
        order = self.order
        if order is None:  # 5/8 of a window still leaves it many stretches
            order = min(window * 5 // 8, max(_STRETCH // width - 1, _LEAST_ORDER))
        if not isinstance(order, int | np.integer) or not 0 < order < window:
            raise InputError(f"order should be a whole number from 1 to {window - 1}, not {order!r}")
        if (order + 1) * width > _LONGEST_STRETCH:
            limit = _LONGEST_STRETCH // (order + 1)
            raise InputError(f"{width} channels at order {order} are past the limit of {limit}; choose fewer")
        return int(order)

    def _products(self, windows: Windows, is_held_out: Array, order: int) -> list[_ClassProducts]:
        """Of the training windows and of the held-out ones, in one pass. Constant windows do not count."""
        classes = len(self.classes_)
        size = (order + 1) * windows.width
        sides = [_ClassProducts(np.zeros((classes, size, size)), np.zeros(classes, int)) for _ in range(2)]
        for rows, chunk in windows.chunks():
            scaled = standardised(chunk)
            is_live = scaled.any(axis=(1, 2))
            labels = windows.y[rows]
            for side, on_side in zip(sides, (~is_held_out[rows], is_held_out[rows]), strict=True):
                for label in np.unique(labels[on_side & is_live]):
                    own = scaled[on_side & is_live & (labels == label)]
                    side.sums[label] += lag_products(own, order)
                    side.counts[label] += len(own)
        return sides

    def _best_order(self, training: _ClassProducts, order: int, held_out: Windows, *, is_scarce: bool) -> _OrderTrial:
        """The highest that fits about as well as any. With little data, a lower one may tell classes apart better."""
        truth = held_out.y
        trials = []
        while order:
            self._estimate(training, order)
            scores = np.concatenate([self.scores(chunk) for _, chunk in held_out.chunks()])
            misfit = ScoreCalibration.fit(scores, truth, truth).misfit(scores, truth)
            trials.append(_OrderTrial(order, misfit, scores))
            if self.order or not is_scarce or (scores.argmax(axis=1) == truth).all():
                break
            order //= _ORDER_STEP
        allowed = min(trial.misfit for trial in trials) + AS_GOOD
        return next(trial for trial in trials if trial.misfit <= allowed)

    def _estimate(self, products: _ClassProducts, order: int) -> None:
        """Set each class's covariance, at this order or as high a one as the smallest class supports."""
        width = self.inputs_.width
        window = self.inputs_.window
        stretches_each = window + 1 - products.sums.shape[1] // width
        if self.order is None:
            fewest = products.counts.min()
            needed = _STRETCHES_A_VALUE * width
            supported = (fewest * window - needed) // (fewest + needed)
            order = int(np.clip(supported, 1, order))
        size = (order + 1) * width
        stretches = np.maximum(products.counts, 1) * stretches_each
        covariances = products.sums[:, :size, :size] / stretches[:, None, None]
        if width == 1:  # one channel looks the same backwards in time
            covariances = (covariances + covariances[:, ::-1, ::-1]) / 2
        self._use(covariances)

    def _use(self, covariances: Array) -> None:
        width = self.inputs_.width
        self.covariances_ = covariances
        short = min(covariances.shape[1], width * max(_NOISE_STRETCH // width, _NOISE_SAMPLES))
        pooled = covariances.mean(axis=0)[None, :short, :short]
        self._noise_finder_ = self._whitener(np.concatenate([_noisier(pooled, level) for level in _NOISE_LEVELS]))
        self._whiteners_: dict[int, Whitener] = {}  # by level of noise, each made when first needed

    def _whitener(self, covariances: Array) -> Whitener:
        return Whitener(covariances, self.inputs_.width, self.inputs_.window)

    def scores(self, windows: Array) -> Array:
        scaled = standardised(windows, np.float32)
        levels = self._noise_levels(scaled)
        scores = np.empty((len(scaled), len(self.classes_)))
        for level in np.unique(levels).tolist():
            if level not in self._whiteners_:
                self._whiteners_[level] = self._whitener(_noisier(self.covariances_, _NOISE_LEVELS[level]))
            scores[levels == level] = self._whiteners_[level].log_likelihood(scaled[levels == level])
        scores[~scaled.any(axis=(1, 2))] = 0.0  # a constant window favours no class
        return scores

    def _noise_levels(self, scaled: Array) -> Array:
        """For each window, a place in `_NOISE_LEVELS`."""
        return np.asarray(self._noise_finder_.log_likelihood(scaled).argmax(axis=1))

    def contrast(self, windows: Array) -> Array:
        """Noise hides what tells the classes apart, and the expected margin is their divergence."""
        levels, counts = np.unique(self._noise_levels(standardised(windows, np.float32)), return_counts=True)
        divergences = [self._divergences(_NOISE_LEVELS[level]) for level in levels]
        in_training = self._divergences(_NOISE_LEVELS[0])
        found = np.average(divergences, 0, counts)
        return np.divide(found, in_training, out=np.ones_like(found), where=in_training > _FLOOR)

    def _divergences(self, noise: float) -> Array:
        covariances = _noisier(self.covariances_, noise)
        width = self.inputs_.width
        return np.array([[information_lost(own, rival, width) for rival in covariances] for own in covariances])

    def model_arrays(self) -> Arrays:
        return {"covariances": self.covariances_}

    def restore_model(self, arrays: Arrays) -> None:
        count, size, _ = arrays["covariances"].shape
        samples, left_over = divmod(size, self.inputs_.width)
        if count != len(self.classes_) or left_over or samples > self.inputs_.window:
            raise InputError("the detector's arrays do not fit its classes and inputs")
        self._use(arrays["covariances"])


def _validated_rows(windows: Windows, is_held_out: Array) -> Array:
    rows = np.flatnonzero(is_held_out)
    most = max(_VALIDATION_VALUES // windows.values_each, _FEWEST_VALIDATED)
    return rows[windows[rows].sample(windows.y[rows], most)]


def _needs_more_runs(windows: Windows, validation: Validation) -> bool:
    """Whether one fold has too few runs to show how often a verdict errs."""
    runs = len(np.unique(windows.units(windows.y, finest=True)[validation.rows]))
    is_clear = validation.error(windows.y) <= _CLEAR_ERROR
    return runs < (_RUNS_IF_CLEAR if is_clear else _RUNS_IF_CLOSE) * validation.scores.shape[1]


def _noisier(covariances: Array, level: float) -> Array:
    added = _FLOOR * np.diagonal(covariances, axis1=1, axis2=2) + level
    return covariances + added[:, :, None] * np.eye(covariances.shape[1])
