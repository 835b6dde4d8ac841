"""What every detector shares: checked input, labels, and the inputs that it expects."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.settings import Count, Positive, Settings

_SHORTEST = 8  # samples
_CHUNK = 1 << 18  # values handled at a time


class Inputs(Settings):
    """The windows that a detector was fitted on. What plain arrays do not tell is None."""

    window: Count  # samples
    width: Count  # channels
    rate: Positive | None = None  # Hz
    channels: dict[str, list[str]] | None = None  # each channel, and the sensors whose mean it is
    units: str | None = None
    parents: tuple[str, ...] = ()  # its earthquakes, where it was trained to be tested on others


class Detector(ClassifierMixin, BaseEstimator, ABC):
    name: ClassVar[str]
    rate: float | None
    classes_: Array
    inputs_: Inputs
    groups_: Array  # those that it was fitted on, so that no evaluation counts them

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """X is (example, channel, time), or (example, time) for one channel."""
        return self.fit_batches([(X, y, groups)])

    def fit_batches(self, batches: Iterable[tuple[ArrayLike, ArrayLike, ArrayLike | None]]) -> Self:
        """Fit on (X, y, groups) that come a few at a time."""
        for fitted in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, fitted)
        seen = [np.zeros(0, np.int64)]

        def chunks() -> Iterator[tuple[Array, Array]]:
            for X, y, groups in batches:
                windows, labels = self._windows(X), np.asarray(y)
                for what, values in (("y", labels), ("groups", labels if groups is None else np.asarray(groups))):
                    if values.shape != (len(windows),):
                        raise InputError(
                            f"{what} has shape {values.shape}; it needs one value for each of {len(windows)} examples"
                        )
                if labels.dtype.kind == "f" and not (labels == np.round(labels)).all():
                    raise InputError("y should hold class labels, but has fractions or NaN")
                if groups is not None and np.asarray(groups).dtype.kind in "iu":
                    seen.append(np.unique(np.asarray(groups, np.int64)))
                for part in _parts(windows):
                    yield _finite(windows, part), labels[part]

        self._learn(chunks())
        self.groups_ = np.unique(np.concatenate(seen))
        return self

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """(example, class), in the order of `classes_`. Every class is taken as equally likely beforehand."""
        self.check_fitted()
        windows = self._windows(X)
        return log_softmax(np.concatenate([self._scores(_finite(windows, part)) for part in _parts(windows)]), axis=1)

    def predict_proba(self, X: ArrayLike) -> Array:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> Array:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    def check_fitted(self) -> None:
        check_is_fitted(self, "groups_")

    def _windows(self, X: ArrayLike) -> Array:
        windows = np.asarray(X)
        windows = windows[:, None] if windows.ndim == 2 else windows
        if windows.ndim != 3 or windows.dtype.kind not in "fiu" or not windows.size or windows.shape[2] < _SHORTEST:
            raise InputError(
                f"X should be numbers shaped (example, channel, time), with at least {_SHORTEST} samples in time; "
                f"it is {windows.dtype}, {windows.shape}"
            )
        if not hasattr(self, "inputs_"):
            self.inputs_ = Inputs(width=windows.shape[1], window=windows.shape[2], rate=self.rate)
        if windows.shape[1:] != (expected := (self.inputs_.width, self.inputs_.window)):
            raise InputError(f"X has windows of (channel, time) = {windows.shape[1:]}; the detector expects {expected}")
        return windows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    @abstractmethod
    def _learn(self, chunks: Iterable[tuple[Array, Array]]) -> None:
        """Fit on checked windows and their labels, and set `classes_`."""

    @abstractmethod
    def _scores(self, windows: Array) -> Array:
        """(example, class): log-probabilities, up to a constant in each row."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """All that was learnt."""

    @abstractmethod
    def restore(self, arrays: dict[str, Array]) -> None:
        """Take back what `arrays` gave, once `classes_` and `inputs_` are set."""


def _parts(windows: Array) -> list[slice]:
    step = max(_CHUNK // windows[0].size, 1)
    return [slice(first, first + step) for first in range(0, len(windows), step)]


def _finite(windows: Array, part: slice) -> Array:
    good = np.isfinite(windows[part]).all(axis=(1, 2))
    if not good.all():
        raise InputError(f"example {part.start + good.argmin()} holds NaN or infinity")
    return windows[part]
