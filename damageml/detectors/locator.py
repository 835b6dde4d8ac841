"""Where a structure has lost stiffness, how much, and how surely."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.sparse.csgraph import connected_components

from damageml.data.windows import Windows, evenly, most_fitted
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.modal.baseline import Expectation, Sample, learn_baseline
from damageml.detectors.modal.detector import (
    Finding,
    ModalDetector,
    gain_scatter,
    with_gains,
)
from damageml.detectors.modal.equations import Equations, surprise
from damageml.detectors.modal.observer import Observer, Wiring
from damageml.detectors.modal.reference import check_length, moved_to_recordings, observer_of_recordings
from damageml.detectors.modal.signatures import LossFit, LossSearch, Signatures
from damageml.detectors.modal.simulated import simulated_sample
from damageml.detectors.places import Places
from damageml.detectors.threads import one_thread
from damageml.tasks.base import UNKNOWN, Task, Verdict
from damageml.tasks.location import DamageLocation, LossEstimates
from structsim.arrays import Array, finite_array
from structsim.errors import InputError

COVERAGE = 0.95  # of the intervals
POWER = 0.9  # with which a loss must be found, for a healthy verdict to rule it out

_FEWEST_WINDOWS = 20  # fewer leave too little to learn the healthy scatter from
_MOST_WINDOWS = 12_000  # whose true modes are used, which bounds the memory
# Where healthy runs are few, the least damaged stand in: this part of all runs, up to this many.
_CALM_DIVISOR = 3
_ENOUGH_CALM = 100

# How far a loss's effect may be from the learnt one, as a share of it: in the model, and in the real structure.
_OWN_ERROR = 0.03
_MODEL_ERROR = 0.2
_REWEIGHTINGS = 2  # of the equations, by the errors that grow with the loss that was found
_TRIED = 4  # places that are fitted in full at each step of a search
_TWINS = 0.99  # the correlation of two locations' effects from which no usual loss tells them apart
_UNEXPLAINED = 3.0  # times the usual misfit. Below that, the misfit only widens the errors
_BEYOND_CHANCE = 5.0  # standard deviations, by which the misfit must also be raised
_UNEXPLAINED_REASON = "its modes have changed in a way that no loss at the detector's locations explains"

Rivals = dict[int, dict[int, float]]  # for each place of a fit: where else its loss may be, and how large


class Trust(NamedTuple):
    """How far the errors that the equations state can be believed, from healthy windows that were held out."""

    widening: float  # of the standard errors
    misfit: float  # the usual one
    freedom: float  # with which the healthy scatter is known
    model_error: float


class Locator(Places, ModalDetector):
    """Learns how each location's loss moves the modes, and finds the fewest losses that explain a recording's.

    y is (example, location), from 0 to 1. The parameters are those of `ModalDetector`.
    """

    name = "locator"
    task: ClassVar[Task] = DamageLocation()

    signatures_: Signatures
    trust_: Trust

    # Learning

    def _learn(self, windows: Windows) -> None:
        windows = replace(windows, y=_checked_losses(windows.y))
        check_length(windows.length)
        windows = windows[evenly(len(windows), _MOST_WINDOWS)]
        wiring = self._wiring()
        self.observer_, loss, sample, fits = self._training_modes(windows, wiring)
        chart = self.observer_.chart
        gains = gain_scatter(chart, np.zeros(chart.size))
        self.signatures_ = Signatures.learn(sample, loss, gains)
        self.learnt_ = self.signatures_.reach > 0

        calm = _least_damaged(loss)
        changes = self.signatures_.change(loss)
        healthy = sample._replace(values=sample.values - changes).rows(calm)
        self.baseline_, held_out = learn_baseline(healthy, gains)
        self.twins_ = _twins(self.signatures_, self.baseline_.scatter + gains + sample.typical)
        checks = [
            (fits[row].less(changes[row]), baseline.at(sample.covariates[row]))
            for rows, baseline in held_out
            for row in calm[rows].tolist()
            if row in fits
        ]
        self.trust_ = self._trust(checks, len(calm), _OWN_ERROR)

    def _training_modes(self, windows: Windows, wiring: Wiring) -> tuple[Observer, Array, Sample, dict[int, Equations]]:
        """The observer, and for some windows their losses, their coordinates and, by row, any fits of their signals.

        A dataset's true modes serve where its signals bear them out. Otherwise the signals are fitted.
        """
        covariates = self._training_covariates(windows, wiring)
        calm = _least_damaged(windows.y)
        simulated = simulated_sample(windows, calm, wiring, covariates)
        if simulated:
            return simulated.observer, windows.y[simulated.rows], simulated.sample, simulated.fits
        observer = observer_of_recordings(windows[np.sort(calm)], wiring)
        worst_place = np.where(windows.y.any(axis=1), windows.y.argmax(axis=1), -1)
        rows = _balanced(worst_place, 2 * most_fitted(windows.width))
        fitted = self._fitted_sample(observer, windows[rows], covariates[rows])
        return observer, windows.y[rows[fitted.rows]], fitted.sample, dict(enumerate(fitted.fits))

    def _trust(self, checks: list[tuple[Equations, Expectation]], healthy_windows: int, model_error: float) -> Trust:
        """From healthy equations, each with what a baseline that had not seen them expects."""
        squares = []
        misfits = []
        for equations, expected in checks:
            search = LossSearch(equations, with_gains(self.observer_.chart, expected, equations), self.signatures_)
            losses, errors = search.further(search.no_loss)
            misfits.append(search.no_loss.misfit)
            squares.append(np.mean((losses / errors)[self.learnt_] ** 2) / max(misfits[-1], 1))
        widening = np.sqrt(max(np.mean(squares), 1)) if checks else 1.0
        misfit = max(np.median(misfits), 1) if checks else 1.0
        return Trust(float(widening), float(misfit), healthy_windows - 1, model_error)

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        """The baseline moves to the real structure, and takes on its scatter. A refusal comes before any change."""
        windows = self._healthy_windows(X)
        with one_thread():
            observer = moved_to_recordings(self.observer_, windows)
            fitted = self._fitted_sample(observer, windows, np.zeros((len(windows), 0)))
            covariates = np.array([self._covariates_of(window) for window in windows[fitted.rows].read()])
            gains = gain_scatter(observer.chart, fitted.sample.values.mean(axis=0))
            self.baseline_, held_out = self.baseline_.moved_to(fitted.sample, covariates, gains)
            self.observer_ = observer
            checks = [(fitted.fits[row], baseline.at(covariates[row])) for rows, baseline in held_out for row in rows]
            self.trust_ = self._trust(checks, len(fitted.fits), _MODEL_ERROR)
        self.note_alignment(len(windows))
        return self

    # Judging

    @property
    def level(self) -> float:
        """How many standard errors a loss must be, to raise an alarm. The false alarms are shared among the places."""
        places = len(np.unique(self.twins_[self.learnt_]))
        return float(stats.t.isf(self.false_alarms / places, self.trust_.freedom))

    def estimates(self, X: ArrayLike) -> LossEstimates:
        verdicts = self.verdicts(X)
        table = np.array(
            [[[own["loss"], *own["interval"]] for own in verdict["loss"].values()] for verdict in verdicts]
        )
        return LossEstimates(*table.transpose(2, 0, 1), np.array([verdict["alarm"] for verdict in verdicts]))

    def _find(self, equations: Equations, covariates: Array) -> Finding:
        expected = self._expected(self.baseline_, equations, covariates)
        level = self.level
        search = LossSearch(equations, expected, self.signatures_)
        fit = search.best(level * self.trust_.widening, _TRIED)
        for _ in range(_REWEIGHTINGS):
            if self._significance(search, fit) <= level:
                break
            widened = Expectation(expected.mean, expected.scatter + self._errors_of_signatures(fit.loss))
            search = LossSearch(equations, widened, self.signatures_)
            fit = search.best(level * self.trust_.widening, _TRIED)

        score = self._significance(search, fit) / level
        rivals = {place: self._rivals(search, fit, place) for place in fit.places}
        details: Verdict = {"loss": self._losses(search, fit, rivals), "strangeness": self._strangeness(fit)}
        if details["strangeness"] > 1:
            details |= {"prediction": UNKNOWN, "reason": _UNEXPLAINED_REASON}
        elif score > 1:
            details["prediction"] = self._damaged_places(fit, rivals)
        else:
            details |= self._without_alarm(search, fit)
        return Finding(score, details)

    def _without_alarm(self, search: LossSearch, fit: LossFit) -> Verdict:
        """Healthy, unless the recording would have missed even a total loss at most locations."""
        _, errors = search.further(search.no_loss)
        shown = (self.level + stats.norm.ppf(POWER)) * self._widening(fit) * errors[self.learnt_]
        if np.median(shown) > 1:
            return {"prediction": UNKNOWN, "reason": "it shows too little of the structure's modes to judge"}
        return {"prediction": "healthy", "rules_out": min(float(shown.max()), 1.0)}

    def _rivals(self, search: LossSearch, fit: LossFit, place: int) -> dict[int, float]:
        """A twin is always one, since what seems to set it apart is an error of learning."""
        twins = [twin for twin in np.flatnonzero(self.twins_ == self.twins_[place]).tolist() if twin != place]
        return dict.fromkeys(twins, fit.loss[place]) | search.rivals(fit, place, self._widening(fit) ** 2, _TRIED)

    def _widening(self, fit: LossFit) -> float:
        return self.trust_.widening * max(fit.misfit, 1) ** 0.5

    def _significance(self, search: LossSearch, fit: LossFit) -> float:
        """By how many standard errors the fit is better than no loss at all."""
        return max(search.no_loss.squares - fit.squares, 0) ** 0.5 / self._widening(fit)

    def _strangeness(self, fit: LossFit) -> float:
        """Over 1 where what the losses leave unexplained is both large and beyond chance."""
        beyond_chance = surprise(fit.squares / self.trust_.misfit, fit.freedom) / _BEYOND_CHANCE
        return max(min(fit.misfit / self.trust_.misfit / _UNEXPLAINED, beyond_chance), 0.0)

    def _errors_of_signatures(self, loss: Array) -> Array:
        """The covariance of the part of these losses' effect that the signatures miss."""
        change = self.signatures_.change(loss)
        is_frequency = np.isin(np.arange(len(change)), self.observer_.chart.frequency_coordinates)
        variances = np.zeros(len(change))
        for kind in (is_frequency, ~is_frequency):
            variances[kind] = (change[kind] ** 2).sum() / max(kind.sum(), 1)
        return self.signatures_.growth * (loss @ loss) + np.diag(self.trust_.model_error**2 * variances)

    def _losses(self, search: LossSearch, fit: LossFit, rivals: Rivals) -> Verdict:
        """By location. An interval also holds the loss that the location has in each rival fit."""
        more, errors = search.further(fit)
        deviations = np.hypot(errors * self._widening(fit), self.trust_.model_error * fit.loss)
        widths = stats.t.ppf((1 + COVERAGE) / 2, self.trust_.freedom) * deviations
        low = fit.loss - widths
        high = fit.loss + more.clip(0) + widths
        for place, others in rivals.items():
            for other, loss in others.items():
                low[place] = 0
                high[other] = max(high[other], loss + widths[place])
        intervals = np.column_stack([low, high]).clip(0, 1).tolist()
        return {
            name: {"loss": loss, "interval": interval}
            for name, loss, interval in zip(self.locations, fit.loss.tolist(), intervals, strict=True)
        }

    def _damaged_places(self, fit: LossFit, rivals: Rivals) -> str:
        """Such as "a or b, c", from the largest loss down."""
        phrases = []
        for place in sorted(fit.places, key=lambda place: -fit.loss[place]):
            phrases.append(" or ".join(self.locations[own] for own in sorted([place, *rivals[place]])))
        return ", ".join(dict.fromkeys(phrases))

    # Saving

    def arrays(self) -> Arrays:
        own = {"twins": self.twins_, "trust": np.array(self.trust_)}
        return super().arrays() | under("signatures", self.signatures_._asdict()) | own

    def restore(self, arrays: Arrays) -> None:
        super().restore(arrays)
        self.signatures_ = Signatures(**inside("signatures", arrays))
        self.learnt_ = self.signatures_.reach > 0
        self.twins_ = arrays["twins"]
        self.trust_ = Trust(*arrays["trust"].tolist())


def _checked_losses(y: Array) -> Array:
    loss = finite_array("y", y)
    are_losses = loss.ndim == 2 and loss.min() >= 0 and loss.max() <= 1
    if not are_losses or not np.ptp(loss, axis=0).any() or len(loss) < _FEWEST_WINDOWS:
        raise InputError(
            f"y should be (example, location) losses from 0 to 1 that differ, for {_FEWEST_WINDOWS} windows or more"
        )
    return loss


def _least_damaged(loss: Array) -> Array:
    """The healthy rows. Without enough of those, the least damaged ones stand in."""
    worst_loss = loss.max(axis=1)
    count = max(np.count_nonzero(worst_loss == 0), min(len(loss) // _CALM_DIVISOR, _ENOUGH_CALM))
    return np.argsort(worst_loss, kind="stable")[:count]


def _balanced(worst_place: Array, most: int) -> Array:
    """About `most` rows: a third healthy, which have the place -1, and the rest shared evenly among the places."""
    places = np.unique(worst_place[worst_place >= 0])
    healthy = np.flatnonzero(worst_place < 0)
    chosen = [healthy[evenly(len(healthy), most // _CALM_DIVISOR)]]
    share = max((most - len(chosen[0])) // len(places), 2)
    for place in places:
        rows = np.flatnonzero(worst_place == place)
        chosen.append(rows[evenly(len(rows), share)])
    return np.sort(np.concatenate(chosen))


def _twins(signatures: Signatures, scatter: Array) -> Array:
    """A number for each location, equal for those whose effects look alike through this scatter."""
    usual_loss = np.median(signatures.reach[signatures.reach > 0]) / 2
    effects = signatures.change(usual_loss * np.eye(len(signatures.reach)))
    products = effects @ np.linalg.solve(scatter, effects.T)
    sizes = np.sqrt(np.diagonal(products))
    _, numbers = connected_components(products > _TWINS * np.outer(sizes, sizes))
    return np.asarray(numbers)
