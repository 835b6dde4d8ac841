"""What the locator and novelty share: from windows to pooled equations, and from those to a verdict."""

import copy
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from damageml.data.windows import Windows, evenly, finite_chunks, most_fitted, shaped
from damageml.detectors.alarms import AlarmDetector, AlarmParameters
from damageml.detectors.arrays import Arrays, added, inside, under
from damageml.detectors.base import LONGEST, Cutter, Detector
from damageml.detectors.modal.baseline import ModalBaseline
from damageml.detectors.modal.equations import ModalEquations
from damageml.detectors.modal.faults import ShapeMisfits, sensor_fault, shape_misfits
from damageml.detectors.modal.observer import Observer
from damageml.detectors.modal.samples import FEWEST_WINDOWS
from damageml.detectors.modal.setup import InputChannels, InputsParameter, SensorSetup
from damageml.detectors.threads import in_threads
from damageml.tasks.base import UNKNOWN, Verdict
from structsim.arrays import Array, finite_array
from structsim.errors import InputError, unknown
from structsim.settings import OneOrMore, listed

SHAKING = "shaking"  # the covariate that a recording gives of itself
LONG_ENOUGH = 2048  # samples. A shorter window shows the modes poorly, so none is chosen for them unasked


class ModalParameters(AlarmParameters, InputsParameter):
    covariate: OneOrMore[str] | None


class Finding(NamedTuple):
    """What a detector makes of some equations."""

    score: float  # over the level that raises an alarm
    details: Verdict  # with a "prediction"


class ModalDetector(AlarmDetector):
    """Fits the structure's modes to each window, and judges those. The windows of a recording pool what they show.

    false_alarms: the share of healthy recordings that may raise an alarm.
    inputs: the channels that measure the load, such as sensors on the ground, by name, pattern or row.
    covariate: what the healthy modes depend on: "shaking", or an array that the dataset has for each run.
    """

    Checks = ModalParameters

    observer_: Observer
    baseline_: ModalBaseline
    given_: Mapping[str, float] = {}  # the covariates of what is being judged

    def __init__(
        self,
        false_alarms: float = 0.01,
        inputs: InputChannels = None,
        covariate: str | Sequence[str] | None = None,
        rate: float | None = None,
    ) -> None:
        super().__init__(false_alarms, rate)
        self.inputs = inputs
        self.covariate = covariate

    @abstractmethod
    def _find(self, equations: ModalEquations, covariates: Array) -> Finding: ...

    # Learning

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs_for_modes(cut, longest)

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        covariates: Mapping[str, ArrayLike] | None = None,
    ) -> Self:
        """`covariates` has a number for each example, under each name in `covariate` but "shaking"."""
        windows = self._array_windows(X, y, groups)
        arrays = {name: finite_array(name, values) for name, values in (covariates or {}).items()}
        for name, values in arrays.items():
            if name not in self.covariates:
                raise InputError(f"give the detector covariate={name!r}, for it to learn from those covariates")
            if values.shape != (len(windows),):
                raise InputError(
                    f"{name} has shape {values.shape}; it needs one value for each of {len(windows)} examples"
                )
        return self.fit_windows(windows.storing(arrays))

    @property
    def covariates(self) -> list[str]:
        return list(listed(self.covariate)) if self.covariate else []

    @property
    def covariates_to_give(self) -> list[str]:
        """Those that a recording does not tell."""
        return [name for name in self.covariates if name != SHAKING]

    def _setup(self) -> SensorSetup:
        return SensorSetup.of(self.inputs_, self.channel_names, self.inputs)

    def _training_covariates(self, windows: Windows, setup: SensorSetup) -> Array:
        """(window, covariate)"""
        columns = []
        values: Array | None
        for name in self.covariates:
            if name == SHAKING:
                values = np.array([setup.shaking(window) for window in windows.one_by_one()])
            else:
                values = windows.stored(name)
            if values is None or values.ndim != 1 or values.dtype.kind not in "fiu" or not np.isfinite(values).all():
                raise InputError(f"the covariate {name!r} needs a number for every training run; or use {SHAKING!r}")
            if np.ptp(values) == 0:
                raise InputError(f"the covariate {name!r} is the same in every training run; leave it out")
            columns.append(values)
        return np.array(columns, float).reshape(len(columns), len(windows)).T

    def align_recordings(self, recordings: Sequence[Array], label: Any = "healthy") -> Self:
        return self.align(equally_long(recordings), label)

    # Judging

    def given(self, **covariates: float) -> Self:
        """A copy that judges under these covariates. One that is not given may be anywhere that it was in training."""
        for name, value in covariates.items():
            if name not in self.covariates_to_give:
                raise unknown("covariate", name, self.covariates_to_give)
            if finite_array(name, value).ndim:
                raise InputError(f"{name} should be one number")
        informed = copy.copy(self)
        informed.given_ = {**self.given_, **covariates}
        return informed

    @property
    def fits_modes(self) -> bool:
        return True

    @property
    def shortest(self) -> int:
        return self.observer_.shortest

    def chunks(self, X: ArrayLike) -> Iterator[Array]:
        return checked_windows(self, X)

    def verdicts(self, X: ArrayLike) -> list[Verdict]:
        """A verdict on each window alone."""
        return in_threads(lambda window: self._alone(self._observation(window)), chain.from_iterable(self.chunks(X)))

    def decision_function(self, X: ArrayLike) -> Array:
        """Each window's score, over the level that raises an alarm."""
        return np.array([verdict["score"] for verdict in self.verdicts(X)])

    def alarm(self, X: ArrayLike) -> Array:
        """True where it is not healthy: damaged, or unknown."""
        return np.array([verdict["alarm"] for verdict in self.verdicts(X)])

    def _covariates_of(self, window: Array) -> Array:
        values = [
            self.observer_.setup.shaking(window) if name == SHAKING else self.given_.get(name, np.nan)
            for name in self.covariates
        ]
        return np.array(values, float)

    def _observation(self, window: Array) -> Arrays:
        chart = self.observer_.chart
        modes = self.observer_.look(window)
        equations = chart.equations(chart.paired(modes))
        misfits = shape_misfits(chart, chart.paired(modes, least_overlap=0))
        shows_modes = equations.size > 0
        return under("shapes", misfits._asdict()) | {
            "normal": equations.normal,
            "informative": np.array(int(shows_modes)),
            "covariates": self._covariates_of(window) if shows_modes else np.zeros(len(self.covariates)),
            "strangers": np.array(len(modes.frequencies) - equations.size // chart.channels),
        }

    def _evidence(self, windows: Array) -> Arrays:
        return reduce(added, in_threads(self._window_evidence, windows))

    def _window_evidence(self, window: Array) -> Arrays:
        observation = self._observation(window)
        return observation | {"alarms": np.array(int(self._alone(observation)["alarm"]))}

    def conclude(self, evidence: Arrays) -> Verdict:
        """The windows' equations are pooled, so a long recording can show what none of its windows does."""
        verdict = self._alone(evidence)
        count = int(evidence["windows"])
        alarms = int(evidence["alarms"])
        agreeing = alarms if verdict["alarm"] else count - alarms
        return verdict | {"agreement": agreeing / count, "windows": count}

    def _alone(self, evidence: Arrays) -> Verdict:
        informative = int(evidence["informative"])
        covariates = evidence["covariates"] / max(informative, 1)
        if informative:
            finding = self._find(ModalEquations.pooled(evidence["normal"], informative), covariates)
        else:
            finding = self._without_modes(has_other_peaks=bool(evidence["strangers"]))
        verdict = finding.details | {"score": finding.score}
        if verdict["prediction"] != "healthy":
            outputs = self.observer_.setup.outputs_among(self.channel_names)
            fault = sensor_fault(ShapeMisfits(**inside("shapes", evidence)), outputs)
            if fault:
                verdict |= {"prediction": UNKNOWN, "reason": fault}
        return verdict | {"alarm": verdict["prediction"] != "healthy"}

    def _without_modes(self, *, has_other_peaks: bool) -> Finding:
        reason = "it shows none of the structure's modes"
        if has_other_peaks:
            reason = "its modes are not the known ones: the structure has changed greatly, or the sensors have"
        nothing = ModalEquations(np.zeros((0, self.observer_.chart.size)), np.zeros(0))
        details = self._find(nothing, self.baseline_.centre).details
        return Finding(0.0, details | {"prediction": UNKNOWN, "reason": reason})

    # Saving

    def arrays(self) -> Arrays:
        return under("observer", self.observer_.arrays()) | under("baseline", self.baseline_._asdict())

    def restore(self, arrays: Arrays) -> None:
        self.observer_ = Observer.restored(inside("observer", arrays))
        self.baseline_ = ModalBaseline(**inside("baseline", arrays))


def whole_runs_for_modes(cut: Cutter, longest: int) -> int:
    """A window of a whole run, unless the runs are too few."""
    window = min(longest, LONGEST)
    while window >= 2 * LONG_ENOUGH and len(cut(window)) < FEWEST_WINDOWS:
        window //= 2
    return window


def checked_windows(detector: Detector, X: ArrayLike) -> Iterator[Array]:
    """Windows to judge, a few at a time. They may have any length from the detector's `shortest` up."""
    detector.check_fitted()
    windows = shaped(X)
    _, width, length = windows.shape
    if width != detector.inputs_.width or length < detector.shortest:
        raise InputError(
            f"X has windows of (channel, time) = {(width, length)}; the detector expects {detector.inputs_.width} "
            f"channels of at least {detector.shortest} samples"
        )
    return finite_chunks(windows)


def healthy_windows(detector: Detector, X: ArrayLike) -> Windows:
    """As many of some windows to align on as it can afford to fit."""
    checked = np.concatenate(list(detector.chunks(X)))
    check_count(detector.name, len(checked))
    windows = Windows.of_array(checked, np.zeros(len(checked)))
    return windows[evenly(len(windows), most_fitted(windows.width))]


def equally_long(recordings: Sequence[Array]) -> Array:
    """The windows of some recordings together, cut to the length of the shortest."""
    length = min(shaped(windows).shape[2] for windows in recordings)
    return np.concatenate([shaped(windows)[:, :, :length] for windows in recordings])


def check_count(name: str, healthy: int) -> None:
    if healthy < FEWEST_WINDOWS:
        raise InputError(f"{name} needs at least {FEWEST_WINDOWS} healthy windows, and has {healthy}")
