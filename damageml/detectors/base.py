"""What every detector shares: checked input, the inputs that it expects, and a verdict on a recording."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from damageml.data.alignment import AlignmentCheck
from damageml.data.inputs import Inputs, TrainingOrigin
from damageml.data.windows import WINDOW, Windows, finite_chunks, shaped
from damageml.detectors.arrays import Arrays, added
from damageml.detectors.baseline import on_measured_data
from damageml.detectors.history import RecordingHistory, judged_parts
from damageml.detectors.threads import Item, Result, in_threads
from damageml.tasks.base import UNKNOWN, Task, Verdict, as_unknown
from damageml.tasks.classes import Classification
from damageml.tasks.regression import Regression
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.linalg.threads import one_thread
from structsim.settings import Settings

LONGEST = 1 << 14  # samples in a window that a detector chooses for itself; longer ones would delay every verdict
_ENOUGH_WINDOWS = 40  # to learn from; with fewer, shorter windows are the better trade
_CHECKED_FOR_DEAD = 100  # training windows
_JUDGED_TOGETHER = 1 << 24  # values of an array, which bounds the memory that a verdict takes
_UNLIKE = "it is unlike the training data: the state may be new, the load may be unusual, or a sensor may be faulty"

Cutter = Callable[[int], Windows]  # the training runs, as windows of a length


class Unsavable(InputError):
    """What a detector has learnt cannot be stored as plain data."""


class Detector(BaseEstimator, ABC):
    """A scikit-learn estimator on arrays shaped (example, channel, time), which also judges whole recordings.

    A subclass takes its parameters in `__init__`, as scikit-learn asks, and writes the five abstract methods.
    `damageml.register` then lets it be asked for by name, saved and loaded.

    Attributes:
        task: How it is split, scored and shown.
        classes_: The labels that it knows, if it is a fitted classifier.
        inputs_: The window, channels, rate and units that it was fitted on.
    """

    name: ClassVar[str]  # by default, the class's name in lower case
    task: ClassVar[Task] = Classification()  # how it is split, scored and shown
    learns_tables: ClassVar[bool] = False  # whether `fit` also takes a table of features
    transient: ClassVar[tuple[str, ...]] = ()  # parameters that are not saved
    uses_all_cores: ClassVar[bool] = False  # whether its matrices are large enough for BLAS's threads
    Checks: ClassVar[type[Settings] | None] = None  # of the parameters that it names
    rate: float | None = None  # Hz

    inputs_: Inputs
    groups_: Array  # those that it was fitted on, so that no evaluation counts them
    spectra_: Array  # (scenario, channel, frequency), of the training runs, for reports
    classes_: Array  # the labels that it knows, if it sets them. They are saved with it
    folder_: Path | None = None  # that it was loaded from, which no command may then overwrite

    def __init_subclass__(cls, **options: Any) -> None:
        """A name is never inherited, since it stands for one class in a saved detector."""
        super().__init_subclass__(**options)
        if "name" not in vars(cls):
            cls.name = cls.__name__.lower()

    # What a subclass writes

    @abstractmethod
    def _learn(self, windows: Windows) -> None:
        """Fit on the training windows and their targets `windows.y`. What is learnt goes in names that end in "_"."""

    @abstractmethod
    def _evidence(self, windows: Array) -> Arrays:
        """Sums over some windows of one recording."""

    @abstractmethod
    def conclude(self, evidence: Arrays) -> Verdict:
        """From a recording's evidence, which also has its count of "windows", to JSON data with a "prediction"."""

    @abstractmethod
    def arrays(self) -> Arrays:
        """All that was learnt."""

    @abstractmethod
    def restore(self, arrays: Arrays) -> None:
        """Take back what `arrays` gave, once `inputs_` and any `classes_` are set."""

    # What a subclass may change

    def choose_window(self, cut: Cutter, longest: int) -> int:
        """The window that suits the training runs, none of which is shorter than `longest`."""
        return min(WINDOW, longest)

    def predict(self, X: ArrayLike) -> Array:
        """The prediction from each window alone."""
        verdicts = (self.conclude(self._all_evidence(window[None])) for chunk in self.chunks(X) for window in chunk)
        return np.array([verdict["prediction"] for verdict in verdicts])

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        """Allow for the difference between a model and the real structure, from healthy windows of the real one."""
        raise InputError(
            f"{self.name} cannot be aligned; train the default detector or a locator, or train on the real data"
        )

    def align_recordings(self, recordings: Sequence[Array], label: Any = "healthy") -> Self:
        """As `align`, from each healthy recording's own windows, so that it can tell how much they differ."""
        return self.align(np.concatenate(recordings), label)

    def regressing(self, label: str) -> "Detector":
        """The detector that takes its place, for a label that holds numbers."""
        if isinstance(self.task, Regression) and self.task.array == label:
            return self
        raise InputError(f"{label} holds numbers, which {self.name} does not learn; leave out the detector")

    @property
    def insists_on_classes(self) -> bool:
        """Whether a label of whole numbers is one of classes to it."""
        return False

    def sensor_fault(self, evidence: Arrays) -> str | None:
        """The fault of a sensor that would explain an unknown recording, if it can find one."""
        return None

    @property
    def title(self) -> str:
        """What a comparison calls it, unless the user does."""
        return self.name

    @property
    def method_name(self) -> str:
        """What does the work, where the detector chooses among methods."""
        return self.name

    @property
    def shortest(self) -> int:
        """The fewest samples that it can judge."""
        return self.inputs_.window

    @property
    def fits_modes(self) -> bool:
        """Whether it fits the modes of each window, which takes long enough to be worth a thread."""
        return False

    @property
    def judges_tables(self) -> bool:
        """Whether it learnt from a table of features, and not from recordings."""
        return False

    @property
    def covariates_to_give(self) -> list[str]:
        """The conditions, such as "temperature", whose values `given` takes."""
        return []

    def given(self, **covariates: float) -> Self:
        """A copy that judges under these conditions."""
        if covariates:
            raise InputError(f"{self.name} takes no covariates; train a locator or novelty with one")
        return self

    @property
    def learning_curve(self) -> Array | None:
        """(epoch, 2): the training and the validation loss, where it learns in epochs."""
        return None

    # Fitting

    def fit(self, X: ArrayLike, y: ArrayLike | None = None, groups: ArrayLike | None = None) -> Self:
        """X is (example, channel, time), or (example, time) for one channel."""
        return self.fit_windows(self._array_windows(X, y, groups))

    def _array_windows(self, X: ArrayLike, y: ArrayLike | None, groups: ArrayLike | None) -> Windows:
        windows = shaped(X)
        targets = np.zeros(len(windows)) if y is None and not self.task.supervised else np.asarray(y)
        if targets.shape[:1] != (len(windows),):
            raise _wrong_count("y", targets, len(windows))
        known_groups = None if groups is None else np.asarray(groups)
        if known_groups is not None and known_groups.shape != (len(windows),):
            raise _wrong_count("groups", known_groups, len(windows))
        for _ in finite_chunks(windows):  # so that a bad window is found before any work
            pass
        return Windows.of_array(windows, targets, known_groups)

    def fit_runs(self, cut: Cutter, longest: int, origin: TrainingOrigin | None = None) -> Self:
        """Choose a window for some runs, and fit on them."""
        return self.fit_windows(cut(self.choose_window(cut, longest)), origin)

    def fit_windows(self, windows: Windows, origin: TrainingOrigin | None = None) -> Self:
        """Fit on windows that are read a few at a time."""
        self.begin(windows, origin)
        with nullcontext() if self.uses_all_cores else one_thread():
            self._learn(windows)
        if origin is None:
            self.groups_ = _numbered_groups(windows)
        else:
            self.groups_ = origin.groups
            if origin.spectra is not None:
                self.spectra_ = origin.spectra
        sample = windows.evenly_spaced(_CHECKED_FOR_DEAD)
        saw_dead = not all(_live(chunk).all() for _, chunk in sample.chunks())
        self.inputs_ = self.inputs_.model_copy(update={"saw_dead": saw_dead})
        return self

    def begin(self, windows: Windows, origin: TrainingOrigin | None = None) -> None:
        """Forget any earlier fit, check the parameters, and note what the inputs are."""
        for fitted in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, fitted)
        self.check_parameters()
        facts = {"rate": self.rate, **(origin.facts if origin else {})}
        self.inputs_ = Inputs(width=windows.width, window=windows.length, **facts)

    def note_alignment(self, windows: int, groups: Array | None = None, check: AlignmentCheck | None = None) -> None:
        """The runs that it was aligned on count from now on as training runs."""
        self.inputs_ = self.inputs_.model_copy(update={"aligned_on": windows, "alignment": check})
        if groups is not None:
            self.groups_ = np.union1d(self.groups_, groups)

    def check_parameters(self) -> None:
        if self.Checks:
            self.Checks(**{name: getattr(self, name) for name in self.Checks.model_fields})

    def saved_parameters(self) -> dict[str, Any]:
        return {key: value for key, value in self.get_params(deep=False).items() if key not in self.transient}

    def check_fitted(self) -> None:
        check_is_fitted(self, "groups_")

    # Judging

    def each(self, judge: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        """`map`, for a function that judges with this detector."""
        return in_threads(judge, items) if self.fits_modes else [judge(item) for item in items]

    def chunks(self, X: ArrayLike) -> Iterator[Array]:
        """Windows to judge, checked and a few at a time."""
        self.check_fitted()
        windows = shaped(X)
        expected = (self.inputs_.width, self.inputs_.window)
        if windows.shape[1:] != expected:
            raise InputError(f"X has windows of (channel, time) = {windows.shape[1:]}; the detector expects {expected}")
        return finite_chunks(windows)

    @property
    def healthy_label(self) -> Any:
        """The prediction that means that nothing is wrong, or None if there is none."""
        return self.task.healthy_label(self)

    @property
    def channel_names(self) -> list[str]:
        return list(self.inputs_.channels or (f"channel-{number + 1}" for number in range(self.inputs_.width)))

    def verdict(self, X: ArrayLike, *, measured: bool = False) -> Verdict:
        """The latest state of a recording, from its windows in order, with any "change" that led to it.

        measured: whether it comes from a real structure, where a detector from simulation needs a baseline.
        """
        for _ in self.chunks(X):  # so that a bad window is found before any work
            pass
        windows = shaped(X)
        rate = self.inputs_.rate
        history = RecordingHistory(self, windows.shape[2] / rate if rate else None)
        step = max(_JUDGED_TOGETHER // windows[0].size, 1)
        for some in np.array_split(windows, max(len(windows) // step, 1)):
            history.add(judged_parts(self, some, history.windows), len(some))
        return self.as_stated(history.verdict(), measured=measured)

    def as_stated(self, verdict: Verdict, *, measured: bool) -> Verdict:
        """A verdict, less what cannot be claimed for data of its kind."""
        if measured and self.task.names_states:
            return on_measured_data(verdict, self.inputs_, self.healthy_label)
        return verdict

    def evidence(self, X: ArrayLike) -> Arrays:
        """Sums over windows. Those of a recording's parts add up to its own."""
        total: Arrays = {}
        for windows in self.chunks(X):
            with one_thread():
                total = added(total, self._all_evidence(windows))
        return total

    def _all_evidence(self, windows: Array) -> Arrays:
        return self._evidence(windows) | {"windows": np.array(len(windows)), "live": _live(windows).sum(axis=0)}

    def judge(self, evidence: Arrays) -> Verdict:
        """The verdict on windows of one state. An unknown one has a "reason", and a healthy one what it "rules_out".

        With a channel that never changes it is unknown, and lists such channels as "dead".
        """
        with one_thread():
            verdict = {key: _plain(value) for key, value in self.conclude(evidence).items()}
        verdict.setdefault("windows", int(evidence["windows"]))
        dead = [name for name, live in zip(self.channel_names, evidence["live"], strict=True) if not live]
        if dead and not self.inputs_.saw_dead:
            return as_unknown(verdict, f"{', '.join(dead)} never changes; check the sensor") | {"dead": dead}
        if verdict["prediction"] == UNKNOWN:
            return as_unknown(verdict, verdict.get("reason") or _UNLIKE)
        if verdict["prediction"] == self.healthy_label and not verdict.get("rules_out"):
            verdict["rules_out"] = self.task.rules_out(self, verdict)
        return verdict

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags


def whole_runs(cut: Cutter, longest: int) -> int:
    """The longest window that leaves enough examples."""
    window = min(longest, LONGEST)
    while window >= 2 * WINDOW and len(cut(window)) < _ENOUGH_WINDOWS:
        window //= 2
    return window


def _wrong_count(name: str, values: Array, examples: int) -> InputError:
    return InputError(f"{name} has shape {values.shape}; it needs one value for each of {examples} examples")


def _numbered_groups(windows: Windows) -> Array:
    """Only whole numbers can be a dataset's groups, so no others are remembered."""
    if windows.groups is None or windows.groups.dtype.kind not in "iu":
        return np.zeros(0, np.int64)
    return np.unique(windows.groups.astype(np.int64))


def _live(windows: Array) -> Array:
    """(example, channel): whether the channel changes within the window."""
    return np.asarray((windows[:, :, 1:] != windows[:, :, :1]).any(axis=2))


def _plain(value: Any) -> Any:
    """NumPy's values as Python's, which JSON can hold."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value
