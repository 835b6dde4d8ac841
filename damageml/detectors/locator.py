"""Where a structure has lost stiffness, how much, and how surely."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats
from scipy.sparse.csgraph import connected_components

from damageml.data.windows import Windows, evenly, most_fitted
from damageml.detectors.alarms import POWER
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.modal.baseline import Expectation, Sample, learn_baseline
from damageml.detectors.modal.detector import Finding, ModalDetector, healthy_windows
from damageml.detectors.modal.equations import ModalEquations, surprise
from damageml.detectors.modal.gains import gain_scatter, with_gains
from damageml.detectors.modal.reference import check_length
from damageml.detectors.modal.samples import (
    MOST_TRUE,
    Lessons,
    complete,
    from_real_structure,
    from_recordings,
    from_true_modes,
)
from damageml.detectors.modal.signatures import LossFit, LossSearch, LossSignatures
from damageml.detectors.places import PlaceGroups
from damageml.tasks.base import UNKNOWN, Task, Verdict
from damageml.tasks.location import DamageLocation, LossEstimates
from structsim.arrays import Array, finite_array
from structsim.errors import InputError
from structsim.linalg.threads import one_thread

COVERAGE = 0.95  # of the intervals

_FEWEST_WINDOWS = 20  # fewer leave too little to learn the healthy scatter from
# Where healthy runs are few, the least damaged stand in: this part of all runs, up to this many.
_CALM_DIVISOR = 3
_ENOUGH_CALM = 100

# How far a loss's effect may be from the learnt one, as a share of it: in the model, and in the real structure.
_OWN_ERROR = 0.03
_MODEL_ERROR = 0.2
_REWEIGHTINGS = 2  # of the equations, by the errors that grow with the loss that was found
_TRIED = 4  # places that are fitted in full at each step of a search
_TWINS = 0.99  # the correlation of two locations' effects from which no usual loss tells them apart
_ASTRAY = 3.5  # standard deviations of the misfit, from which a mode's fit is suspected
_BY_CHANCE = 2.5  # standard errors, within which the checks of a simulation agree with the stated errors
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


class Locator(PlaceGroups, ModalDetector):
    """Learns how each location's loss moves the modes, and finds the fewest losses that explain a recording's.

    y is (example, location), from 0 to 1. The parameters are those of `ModalDetector`.
    """

    name = "locator"
    task: ClassVar[Task] = DamageLocation()

    signatures_: LossSignatures
    trust_: Trust

    # Learning

    def _learn(self, windows: Windows) -> None:
        windows = replace(windows, y=_checked_losses(windows.y))
        check_length(windows.length)
        windows = windows[evenly(len(windows), MOST_TRUE)]
        self.observer_, used, sample, fits = self._lessons(windows)
        loss = windows.y[used]
        chart = self.observer_.chart
        gains = gain_scatter(chart, np.zeros(chart.size))
        self.signatures_ = LossSignatures.learn(sample, loss, gains)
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
        self.trust_ = self._trust(checks, healthy, _OWN_ERROR)

    def _lessons(self, windows: Windows) -> Lessons:
        """A dataset's true modes serve where its signals bear them out. Otherwise the signals are fitted."""
        setup = self._setup()
        covariates = self._training_covariates(windows, setup)
        simulated = from_true_modes(windows, _least_damaged(windows.y), setup, covariates)
        if simulated:
            return complete(simulated)
        worst_place = np.where(windows.y.any(axis=1), windows.y.argmax(axis=1), -1)
        rows = _balanced(worst_place, 2 * most_fitted(windows.width))
        lessons = from_recordings(windows[rows], np.sort(_least_damaged(windows.y[rows])), setup, covariates[rows])
        return lessons._replace(rows=rows[lessons.rows])

    def _trust(self, checks: list[tuple[ModalEquations, Expectation]], sample: Sample, model_error: float) -> Trust:
        """From healthy equations, each with what a baseline of the `sample` that had not seen them expects."""
        squares = []
        misfits = []
        for equations, expected in checks:
            search = LossSearch(equations, with_gains(self.observer_.chart, expected, equations), self.signatures_)
            losses, errors = search.further(search.no_loss)
            misfits.append(search.no_loss.misfit)
            squares.append(np.mean((losses / errors)[self.learnt_] ** 2) / max(misfits[-1], 1))
        freedom = len(sample.values) - 1
        if len(checks) < 2:
            return Trust(1.0, 1.0, freedom, model_error)
        variance = np.mean(squares)
        if sample.exact and variance < 1 + _BY_CHANCE * stats.sem(squares):
            variance = 1.0  # true modes leave only the fit's own errors, and a few checks know those less well than it
        return Trust(float(np.sqrt(max(variance, 1))), float(max(np.median(misfits), 1)), freedom, model_error)

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        """The baseline moves to the real structure, and takes on its scatter. A refusal comes before any change."""
        windows = healthy_windows(self, X)
        with one_thread():
            observer, used, sample, fits = from_real_structure(self.observer_, windows)
            covariates = np.array([self._covariates_of(window) for window in windows[used].read()])
            gains = gain_scatter(observer.chart, sample.values.mean(axis=0))
            self.baseline_, held_out = self.baseline_.moved_to(sample, covariates, gains)
            self.observer_ = observer
            checks = [(fits[row], baseline.at(covariates[row])) for rows, baseline in held_out for row in rows]
            self.trust_ = self._trust(checks, sample, _MODEL_ERROR)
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
        loss, low, high = table.transpose(2, 0, 1)
        alarms, scores = (np.array([verdict[key] for verdict in verdicts]) for key in ("alarm", "score"))
        return LossEstimates(loss, low, high, alarms, scores)

    def _find(self, equations: ModalEquations, covariates: Array) -> Finding:
        expected = with_gains(self.observer_.chart, self.baseline_.at(covariates), equations)
        search, fit = self._best_fit(equations, expected)
        excuse = self._poorly_fitted_modes(search, fit)
        if excuse is not None:
            search, fit = self._best_fit(equations, Expectation(expected.mean, expected.scatter + excuse))
        score = self._significance(search, fit) / self.level
        rivals = {place: self._rivals(search, fit, place) for place in fit.places}
        details: Verdict = {"loss": self._losses(search, fit, rivals), "strangeness": self._strangeness(fit)}
        if details["strangeness"] > 1:
            details |= {"prediction": UNKNOWN, "reason": _UNEXPLAINED_REASON}
        elif score > 1:
            details["prediction"] = self._damaged_places(fit, rivals)
        else:
            details |= self._without_alarm(search, fit)
        return Finding(score, details)

    def _best_fit(self, equations: ModalEquations, expected: Expectation) -> tuple[LossSearch, LossFit]:
        level = self.level
        search = LossSearch(equations, expected, self.signatures_)
        fit = search.best(level * self.trust_.widening, _TRIED)
        for _ in range(_REWEIGHTINGS):
            if self._significance(search, fit) <= level:
                break
            widened = Expectation(expected.mean, expected.scatter + self._errors_of_signatures(fit.loss))
            search = LossSearch(equations, widened, self.signatures_)
            fit = search.best(level * self.trust_.widening, _TRIED)
        return search, fit

    def _poorly_fitted_modes(self, search: LossSearch, fit: LossFit) -> Array | None:
        """If a misfit lies in one small cluster of modes, the scatter that leaves that cluster out.

        Now and then the fit of a faint mode goes astray, or blends two that overlap.
        """
        chart = self.observer_.chart
        clusters = chart.small_clusters()
        if not clusters or surprise(fit.squares / self.trust_.misfit, fit.freedom) < _ASTRAY:
            return None
        residual = ModalEquations(search.matrix, fit.residual / np.sqrt(self.trust_.misfit))
        worst = max(clusters, key=lambda cluster: surprise(*residual.explained_by(cluster)))
        squares, freedom = residual.explained_by(worst)
        if surprise(fit.squares / self.trust_.misfit - squares, fit.freedom - freedom) >= _ASTRAY:
            return None
        return np.diag(np.where(np.isin(np.arange(chart.size), worst), chart.ranges**2, 0))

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
        variances = self.observer_.chart.evened_squares(self.signatures_.change(loss))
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
        self.signatures_ = LossSignatures(**inside("signatures", arrays))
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


def _twins(signatures: LossSignatures, scatter: Array) -> Array:
    """A number for each location, equal for those whose effects look alike through this scatter."""
    usual_loss = np.median(signatures.reach[signatures.reach > 0]) / 2
    effects = signatures.change(usual_loss * np.eye(len(signatures.reach)))
    products = effects @ np.linalg.solve(scatter, effects.T)
    sizes = np.sqrt(np.diagonal(products))
    _, numbers = connected_components(products > _TWINS * np.outer(sizes, sizes))
    return np.asarray(numbers)
