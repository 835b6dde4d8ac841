"""What the locator and novelty share: from windows to pooled equations, and from those to a verdict."""

import copy
import fnmatch
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from damageml.data.windows import Windows, evenly, finite_chunks, most_fitted, shaped
from damageml.detectors.alarms import AlarmDetector, AlarmParameters
from damageml.detectors.arrays import Arrays, added, inside, under
from damageml.detectors.base import LONGEST, Cutter
from damageml.detectors.modal.baseline import Baseline, Expectation, Sample
from damageml.detectors.modal.chart import Chart
from damageml.detectors.modal.equations import Equations
from damageml.detectors.modal.faults import ShapeMisfits, sensor_fault, shape_misfits
from damageml.detectors.modal.observer import Observer, Wiring
from damageml.detectors.threads import one_thread
from damageml.tasks.base import UNKNOWN, Verdict
from structsim.arrays import Array, finite_array
from structsim.errors import InputError, unknown
from structsim.settings import OneOrMore

SHAKING = "shaking"  # the covariate that a recording gives of itself
FEWEST_WINDOWS = 8  # healthy ones, to learn or to align on; fewer show too little of their scatter
GAIN_SPREAD = 0.1  # of the logarithm of a sensor's gain, which is allowed for whether or not training had any
_SHORTEST_CHOSEN = 2048  # samples; a window is not halved below this, since a shorter one shows the modes poorly

Channel = str | Annotated[int, Field(strict=True, ge=0)]


class ModalParameters(AlarmParameters):
    inputs: OneOrMore[Channel] | None
    covariate: OneOrMore[str] | None


class Finding(NamedTuple):
    """What a detector makes of some equations."""

    score: float  # over the level that raises an alarm
    details: Verdict  # with a "prediction"


class FittedSample(NamedTuple):
    rows: Array  # of the windows
    fits: list[Equations]
    sample: Sample


class ModalDetector(AlarmDetector):
    """Fits the structure's modes to each window, and judges those. The windows of a recording pool what they show.

    false_alarms: the share of healthy recordings that may raise an alarm.
    inputs: the channels that measure the load, such as sensors on the ground, by name, pattern or row.
    covariate: what the healthy modes depend on: "shaking", or an array that the dataset has for each run.
    """

    Checks = ModalParameters

    observer_: Observer
    baseline_: Baseline
    given_: Mapping[str, float] = {}  # the covariates of what is being judged

    def __init__(
        self,
        false_alarms: float = 0.01,
        inputs: str | int | Sequence[str | int] | None = None,
        covariate: str | Sequence[str] | None = None,
        rate: float | None = None,
    ) -> None:
        super().__init__(false_alarms, rate)
        self.inputs = inputs
        self.covariate = covariate

    @abstractmethod
    def _find(self, equations: Equations, covariates: Array) -> Finding: ...

    # Learning

    def choose_window(self, cut: Cutter, longest: int) -> int:
        """Whole runs, unless they are too few."""
        window = min(longest, LONGEST)
        while window >= 2 * _SHORTEST_CHOSEN and len(cut(window)) < FEWEST_WINDOWS:
            window //= 2
        return window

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
        return _listed(self.covariate)

    @property
    def covariates_to_give(self) -> list[str]:
        """Those that a recording does not tell."""
        return [name for name in self.covariates if name != SHAKING]

    @property
    def _channel_names(self) -> list[str]:
        return list(self.inputs_.channels or [f"channel-{number + 1}" for number in range(self.inputs_.width)])

    def _wiring(self) -> Wiring:
        """Without a rate, frequencies are in cycles a sample."""
        names = self._channel_names
        is_input = np.zeros(len(names), bool)
        for wanted in _listed(self.inputs):
            is_input[_rows_named(wanted, names)] = True
        if is_input.all():
            raise InputError("every channel is an input; leave out at least one that measures the response")
        return Wiring(float(self.inputs_.rate or 1), is_input)

    def _training_covariates(self, windows: Windows, wiring: Wiring) -> Array:
        """(window, covariate)"""
        columns = []
        for name in self.covariates:
            if name == SHAKING:
                values = np.array([wiring.shaking(window) for _, chunk in windows.chunks() for window in chunk])
            else:
                values = windows.stored(name)
            if values is None or values.ndim != 1 or values.dtype.kind not in "fiu" or not np.isfinite(values).all():
                raise InputError(f"the covariate {name!r} needs a number for every training run; or use {SHAKING!r}")
            if np.ptp(values) == 0:
                raise InputError(f"the covariate {name!r} is the same in every training run; leave it out")
            columns.append(values)
        return np.array(columns, float).reshape(len(columns), len(windows)).T

    def _fitted_sample(self, observer: Observer, windows: Windows, covariates: Array) -> FittedSample:
        """Windows that show none of the modes are left out."""
        fits = observed(observer, windows)
        rows = np.flatnonzero([fit.count for fit in fits])
        if len(rows) < FEWEST_WINDOWS:
            raise InputError(
                f"{self.name} needs at least {FEWEST_WINDOWS} windows of {windows.length} samples that show the "
                f"structure's modes, and has {len(rows)}; give more healthy recordings, or longer ones"
            )
        fits = [fits[row] for row in rows]
        units = windows.units(np.zeros(len(windows)))
        return FittedSample(rows, fits, Sample.of_fits(fits, observer.chart.ranges, covariates[rows], units[rows]))

    def _healthy_windows(self, X: ArrayLike) -> Windows:
        """As many of them as it can afford to fit, checked."""
        chunks = np.concatenate(list(self.chunks(X)))
        check_count(self.name, len(chunks))
        windows = Windows.of_array(chunks, np.zeros(len(chunks)))
        return windows[evenly(len(windows), most_fitted(windows.width))]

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
    def shortest(self) -> int:
        return self.observer_.shortest

    def chunks(self, X: ArrayLike) -> Iterator[Array]:
        """Windows may have any length from `shortest` up."""
        self.check_fitted()
        windows = shaped(X)
        _, width, length = windows.shape
        if width != self.inputs_.width or length < self.shortest:
            raise InputError(
                f"X has windows of (channel, time) = {(width, length)}; the detector expects {self.inputs_.width} "
                f"channels of at least {self.shortest} samples"
            )
        return finite_chunks(windows)

    def verdicts(self, X: ArrayLike) -> list[Verdict]:
        """A verdict on each window alone."""
        with one_thread():
            return [self._alone(self._observation(window)) for chunk in self.chunks(X) for window in chunk]

    def decision_function(self, X: ArrayLike) -> Array:
        """Each window's score, over the level that raises an alarm."""
        return np.array([verdict["score"] for verdict in self.verdicts(X)])

    def alarm(self, X: ArrayLike) -> Array:
        """True where it is not healthy: damaged, or unknown."""
        return np.array([verdict["alarm"] for verdict in self.verdicts(X)])

    def _covariates_of(self, window: Array) -> Array:
        values = [
            self.observer_.wiring.shaking(window) if name == SHAKING else self.given_.get(name, np.nan)
            for name in self.covariates
        ]
        return np.array(values, float)

    def _observation(self, window: Array) -> Arrays:
        chart = self.observer_.chart
        sighting = self.observer_.look(window)
        equations = chart.equations(chart.paired(sighting.modes))
        misfits = shape_misfits(chart, chart.paired(sighting.modes, least_overlap=0))
        shows_modes = equations.count > 0
        return under("shapes", misfits._asdict()) | {
            "normal": equations.normal,
            "informative": np.array(int(shows_modes)),
            "covariates": self._covariates_of(window) if shows_modes else np.zeros(len(self.covariates)),
            "strangers": np.array(len(sighting.damping) - equations.count // chart.channels),
        }

    def _evidence(self, windows: Array) -> Arrays:
        total: Arrays = {}
        for window in windows:
            observation = self._observation(window)
            total = added(total, observation | {"alarms": np.array(int(self._alone(observation)["alarm"]))})
        return total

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
            finding = self._find(Equations.pooled(evidence["normal"], informative), covariates)
        else:
            finding = self._without_modes(has_other_peaks=evidence["strangers"] > 0)
        verdict = finding.details | {"score": finding.score}
        if verdict["prediction"] != "healthy":
            outputs = np.array(self._channel_names)[~self.observer_.wiring.is_input].tolist()
            fault = sensor_fault(ShapeMisfits(**inside("shapes", evidence)), outputs)
            if fault:
                verdict |= {"prediction": UNKNOWN, "reason": fault}
        return verdict | {"alarm": verdict["prediction"] != "healthy"}

    def _without_modes(self, *, has_other_peaks: bool) -> Finding:
        reason = "it shows none of the structure's modes"
        if has_other_peaks:
            reason = "its modes are not the known ones: the structure has changed greatly, or the sensors have"
        nothing = Equations(np.zeros((0, self.observer_.chart.size)), np.zeros(0))
        details = self._find(nothing, self.baseline_.centre).details
        return Finding(0.0, details | {"prediction": UNKNOWN, "reason": reason})

    def _expected(self, baseline: Baseline, equations: Equations, covariates: Array) -> Expectation:
        return with_gains(self.observer_.chart, baseline.at(covariates), equations)

    # Saving

    def arrays(self) -> Arrays:
        return under("observer", self.observer_.arrays()) | under("baseline", self.baseline_._asdict())

    def restore(self, arrays: Arrays) -> None:
        self.observer_ = Observer.restored(inside("observer", arrays))
        self.baseline_ = Baseline(**inside("baseline", arrays))


def gain_scatter(chart: Chart, coordinates: Array) -> Array:
    """The covariance that unknown gains give to a point."""
    slopes = GAIN_SPREAD * chart.gain_slopes(coordinates)
    return slopes @ slopes.T


def with_gains(chart: Chart, expected: Expectation, equations: Equations) -> Expectation:
    """Gains multiply the shapes as they are, so their effect is taken at the point that was observed."""
    point, _ = equations.solved(expected.mean, np.diag(chart.ranges**-2.0))
    return Expectation(expected.mean, expected.scatter + gain_scatter(chart, point))


def observed(observer: Observer, windows: Windows) -> list[Equations]:
    chart = observer.chart
    return [chart.equations(observer.pairing(window)) for _, chunk in windows.chunks() for window in chunk]


def check_count(name: str, healthy_windows: int) -> None:
    if healthy_windows < FEWEST_WINDOWS:
        raise InputError(f"{name} needs at least {FEWEST_WINDOWS} healthy windows, and has {healthy_windows}")


def _listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str | int) else list(value)


def _rows_named(wanted: str | int, names: list[str]) -> list[int]:
    """A row's number, a channel's name, a pattern, or the start of several names, as "ground" is of "ground/x"."""
    if isinstance(wanted, int):
        if wanted >= len(names):
            raise InputError(f"inputs has the row {wanted}, and there are {len(names)} channels, counted from 0")
        return [wanted]
    if wanted in names:
        return [names.index(wanted)]
    rows = [row for row, name in enumerate(names) if fnmatch.fnmatch(name, wanted) or name.startswith(f"{wanted}/")]
    if not rows:
        raise unknown("input channel", wanted, names)
    return rows
