"""What every detector shares: checked input, the inputs that it expects, and a verdict on a recording."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from damageml.data.windows import CHUNK, Windows
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.settings import Count, Positive, Settings

UNKNOWN = "unknown"
WINDOW = 128  # samples
LONGEST = 1 << 14  # that a detector chooses for itself
_SHORTEST = 8
_ENOUGH = 40  # windows to learn from

Arrays = dict[str, Array]
Cutter = Callable[[int], Windows]  # the training runs, as windows of a length


class Inputs(Settings):
    """The windows that a detector was fitted on. What plain arrays do not tell is None."""

    window: Count  # samples
    width: Count  # channels
    rate: Positive | None = None  # Hz
    channels: dict[str, list[str]] | None = None  # each channel, and the sensors whose mean it is
    units: str | None = None
    aligned_on: int = 0  # windows
    saw_dead: bool = False  # whether training had channels that never change
    parent_ids: tuple[int, ...] = ()
    parents: tuple[str, ...] = ()  # its earthquakes, where it was trained to be tested on others
    locations: tuple[str, ...] = ()  # what a locator's outputs stand for
    spectra: tuple[str, ...] = ()  # the scenarios that `spectra_` describes


class Detector(BaseEstimator, ABC):
    name: ClassVar[str]
    supervised: ClassVar[bool] = True
    transient: ClassVar[tuple[str, ...]] = ()  # parameters that are not saved
    Checks: ClassVar[type[Settings] | None] = None  # of the parameters that it names
    rate: float | None
    inputs_: Inputs
    groups_: Array  # those that it was fitted on, so that no evaluation counts them
    spectra_: Array  # (scenario, channel, frequency), of the training runs, for reports
    classes_: Array
    folder_: Path | None = None  # that it was loaded from, which no command may then overwrite

    def __init_subclass__(cls, **options: Any) -> None:
        """A name is never inherited, since it stands for one class in a saved detector."""
        super().__init_subclass__(**options)
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    def saved_parameters(self) -> dict[str, Any]:
        return {key: value for key, value in self.get_params(deep=False).items() if key not in self.transient}

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """X is (example, channel, time), or (example, time) for one channel."""
        windows = _shaped(X)
        targets = np.zeros(len(windows)) if y is None and not self.supervised else np.asarray(y)
        for what, values in (("y", targets), ("groups", targets if groups is None else np.asarray(groups))):
            if values.shape[:1] != (len(windows),) or (what == "groups" and groups is not None and values.ndim > 1):
                raise InputError(
                    f"{what} has shape {values.shape}; it needs one value for each of {len(windows)} examples"
                )
        for _ in _checked(windows):
            pass
        known = None if groups is None else np.asarray(groups)
        return self.fit_windows(
            Windows(windows.__getitem__, np.arange(len(windows)), targets, known, None, *windows.shape[1:])
        )

    def fit_windows(self, windows: Windows) -> Self:
        """Fit on windows that are read a few at a time."""
        self.begin(windows)
        with one_thread():
            self._learn(windows)
        some = windows[:: -(-len(windows) // 100)].chunks()
        self.inputs_ = self.inputs_.model_copy(update={"saw_dead": not all(_live(chunk).all() for _, chunk in some)})
        whole = windows.groups is not None and windows.groups.dtype.kind in "iu"
        self.groups_ = np.unique(np.asarray(windows.groups if whole else [], np.int64))
        return self

    def begin(self, windows: Windows) -> None:
        """Forget any earlier fit, and check the parameters."""
        for fitted in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, fitted)
        self.check_parameters()
        self.inputs_ = Inputs(width=windows.width, window=windows.length, rate=self.rate)

    def check_parameters(self) -> None:
        if self.Checks:
            self.Checks(**{name: getattr(self, name) for name in self.Checks.model_fields})

    def choose_window(self, cut: Cutter, longest: int) -> int:
        """The window that suits the training runs, none of which is shorter than `longest`."""
        return min(WINDOW, longest)

    def check_fitted(self) -> None:
        check_is_fitted(self, "groups_")

    def chunks(self, X: ArrayLike) -> Iterator[Array]:
        """Windows to judge, checked and a few at a time."""
        self.check_fitted()
        windows = _shaped(X)
        if windows.shape[1:] != (expected := (self.inputs_.width, self.inputs_.window)):
            raise InputError(f"X has windows of (channel, time) = {windows.shape[1:]}; the detector expects {expected}")
        return _checked(windows)

    def verdict(self, X: ArrayLike) -> dict[str, Any]:
        """One answer for all the windows of a recording."""
        return self.judge(self.evidence(X))

    def judge(self, evidence: Arrays) -> dict[str, Any]:
        """The verdict. With a channel that never changes it is unknown, and lists such channels as "dead"."""
        names = list(self.inputs_.channels or (f"channel-{k + 1}" for k in range(self.inputs_.width)))
        dead = [name for name, live in zip(names, evidence["live"], strict=True) if not live]
        if dead and not self.inputs_.saw_dead:
            return self.conclude(evidence) | {"prediction": UNKNOWN, "dead": dead}
        return self.conclude(evidence)

    def evidence(self, X: ArrayLike) -> Arrays:
        """Sums over windows. Those of a recording's parts add up to its own."""
        total: Arrays = {}
        for windows in self.chunks(X):
            counts = {"windows": np.array(len(windows)), "live": _live(windows).sum(axis=0)}
            with one_thread():
                total = added(total, self._evidence(windows) | counts)
        return total

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        """Allow for the difference between a model and the real structure, from healthy windows of the real one."""
        raise InputError(f"{self.name} cannot be aligned; train a discriminant or a locator, or train on the real data")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags

    @abstractmethod
    def _learn(self, windows: Windows) -> None: ...

    @abstractmethod
    def _evidence(self, windows: Array) -> Arrays: ...

    @abstractmethod
    def conclude(self, evidence: Arrays) -> dict[str, Any]:
        """A verdict, as JSON data with at least a "prediction"."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """All that was learnt."""

    @abstractmethod
    def restore(self, arrays: Arrays) -> None:
        """Take back what `arrays` gave, once `inputs_` and any `classes_` are set."""


@functools.cache
def _pools() -> ThreadpoolController:
    return ThreadpoolController()


def one_thread() -> AbstractContextManager[Any]:
    """The matrices here are small, and NumPy's and SciPy's pools of BLAS threads would only get in each other's way."""
    return _pools().limit(limits=1, user_api="blas")


def whole_runs(cut: Cutter, longest: int) -> int:
    """The longest window that leaves enough examples."""
    window = min(longest, LONGEST)
    while window >= 2 * WINDOW and len(cut(window)) < _ENOUGH:
        window //= 2
    return window


def added(total: Arrays, more: Arrays) -> Arrays:
    return {name: total.get(name, 0) + value for name, value in more.items()}


def under(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    return {f"{prefix}/{name}": np.asarray(value) for name, value in arrays.items()}


def inside(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    return {name.removeprefix(f"{prefix}/"): value for name, value in arrays.items() if name.startswith(f"{prefix}/")}


def _live(windows: Array) -> Array:
    return np.asarray((windows[:, :, 1:] != windows[:, :, :1]).any(axis=2))


def _shaped(X: ArrayLike) -> Array:
    try:
        windows = np.asarray(X)
    except ValueError:
        raise InputError("X should be shaped (example, channel, time), but its rows differ in length") from None
    windows = windows[:, None] if windows.ndim == 2 else windows
    if windows.ndim != 3 or windows.dtype.kind not in "fiu" or not windows.size or windows.shape[2] < _SHORTEST:
        raise InputError(
            f"X should be numbers shaped (example, channel, time), with at least {_SHORTEST} samples in time; "
            f"it is {windows.dtype}, {windows.shape}"
        )
    return windows


def _checked(windows: Array) -> Iterator[Array]:
    step = max(CHUNK // windows[0].size, 1)
    for first in range(0, len(windows), step):
        good = np.isfinite(windows[first : first + step]).all(axis=(1, 2))
        if not good.all():
            raise InputError(f"example {first + good.argmin()} holds NaN or infinity")
        yield windows[first : first + step]
