"""Where a structure has lost stiffness, how much, and how surely."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls
from scipy.sparse.csgraph import connected_components
from sklearn.base import RegressorMixin
from sklearn.utils.extmath import randomized_svd

from damageml.data.windows import Windows
from damageml.detectors.alarms import AlarmDetector, alarm_evidence, alarm_level
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.features import STRETCH, Features, choose_order, extract
from damageml.detectors.open_set import OpenSetTest
from damageml.detectors.ridge import Linear, ridge
from damageml.tasks.base import UNKNOWN, Task, Verdict
from damageml.tasks.location import DamageLocation
from structsim.arrays import Array, finite_array
from structsim.errors import InputError

COVERAGE = 0.95  # of the intervals

_NOISE_FLOOR = 0.3  # high, so that the features follow the strong modes and not the sensors' noise
_FEWEST_WINDOWS = 20  # fewer leave too little to set an alarm level and intervals from
_MOST_WINDOWS = 12_000  # which bounds the fit's memory
_FEWEST_TO_ALIGN = 8  # windows; fewer show no spread
_DIRECTIONS = 400  # of the features, in which the training windows differ most. The others hold little but noise

# The response is not quite linear in the loss, so there are two fits: one for small losses, and one for all sizes.
_SMALL_LOSS = 0.03  # the first gives most weight to runs up to about this
_BLEND = (0.05, 0.15)  # the largest losses between which the second takes over

# Where healthy runs are few, the least damaged stand in: this part of all runs, up to this many.
_CALM_DIVISOR = 5
_ENOUGH_CALM = 100

_LEAST_SPREAD = 1e-9  # for a location whose output never changes
_LEAST_WIDTH = 1e-6  # of an interval, so that it can be scaled
_SEVERE = 0.9  # the quantile of loss past which runs have an open-set class of their own
_CONFUSED = 0.2  # the share of two locations' damage that is placed at the other, from which they count as one
_FEWEST_TO_CONFUSE = 10  # damages that this share is taken of, so that one stray error makes no twins
_SPILL = 1 / 4  # of the worst loss; what is found elsewhere below this may be only its shadow
_SAVED = ("spread", "level", "widths", "twins", "learnt")


class Locator(RegressorMixin, AlarmDetector):
    """Learns each location's stiffness loss from simulated runs. It is linear, so damages that come together add up.

    y is (example, location), from 0 to 1.
    false_alarms: the share of healthy windows that may raise an alarm.
    """

    name = "locator"
    task: ClassVar[Task] = DamageLocation()

    features_: Features
    linear_: Linear  # from features to outputs: each location's loss by the fit for small losses, then by the other
    open_set_: OpenSetTest
    spread_: Array  # of each location's output on healthy windows
    level_: Array  # of the alarm, in spreads
    widths_: Array  # of an interval: a constant, and shares of the window's largest loss and of the location's own
    twins_: Array  # equal for locations that the sensors cannot tell apart
    learnt_: Array  # whether each location was ever damaged in training

    # Learning

    def _learn(self, windows: Windows) -> None:
        loss = _checked_losses(windows.y)
        rows = windows.sample(np.zeros(len(loss)), _MOST_WINDOWS)
        windows = windows[rows]
        loss = loss[rows]
        worst_loss = loss.max(axis=1)
        self.learnt_ = np.ptp(loss, axis=0) > 0

        calm, others = _least_damaged_runs(worst_loss)
        held_out_outputs = self._fit_outputs(windows, loss, others)
        self._fit_alarm(_small_fit(held_out_outputs)[calm] - loss[calm])
        found = _blended(held_out_outputs)
        self._fit_intervals(found, loss)
        self.twins_ = _twins(loss, found)
        self.open_set_ = _open_set_test(windows, worst_loss)

    def _fit_outputs(self, windows: Windows, loss: Array, damaged_rows: Array) -> Array:
        """Set the features and both fits. Return each window's outputs from fits that had not seen its group."""
        order = choose_order(windows, STRETCH, self.order)
        ((self.features_, X),) = extract(windows, order, [_NOISE_FLOOR])
        directions = _main_directions(X[damaged_rows])  # the runs that set the alarm level must not have shaped them
        X = X @ directions
        units = _validation_units(windows, loss)
        small, small_held_out = _weighted_fit(X, loss, (_SMALL_LOSS + loss.max(axis=1)) ** -2.0, units)
        large, large_held_out = _weighted_fit(X, loss, np.ones(len(loss)), units)
        weights = directions @ np.hstack([small.weights, large.weights])
        self.linear_ = Linear(weights, np.hstack([small.offset, large.offset]))
        return np.hstack([small_held_out, large_held_out])

    def _fit_alarm(self, calm_errors: Array) -> None:
        """A window's score is its largest output, each counted in that location's spread."""
        self.spread_ = np.maximum(np.sqrt((calm_errors**2).mean(axis=0)), _LEAST_SPREAD)
        scores = (calm_errors / self.spread_).max(axis=1)
        self.level_ = np.array([max(alarm_level(scores, self.false_alarms), 1.0)])

    def _fit_intervals(self, found: Array, loss: Array) -> None:
        """Fit the size of the errors, and then scale it until it covers both damaged and intact locations."""
        terms = _width_terms(found)[:, self.learnt_].reshape(-1, 3)
        errors = np.abs(found - loss)[:, self.learnt_].ravel()
        typical = nnls(terms, errors)[0] + [_LEAST_WIDTH, 0, 0]
        ratios = errors / (terms @ typical)
        damaged = loss[:, self.learnt_].ravel() > 0
        needed = [np.quantile(ratios[rows], COVERAGE) for rows in (damaged, ~damaged) if rows.any()]
        self.widths_ = typical * max(needed)

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        """Whatever may refuse the data comes before any change."""
        chunks = list(self.chunks(X))
        outputs = np.concatenate([self._outputs(chunk) for chunk in chunks])
        count = len(outputs)
        if count < _FEWEST_TO_ALIGN:
            raise InputError(
                f"aligning needs at least {_FEWEST_TO_ALIGN} healthy windows of {self.inputs_.window} samples, and "
                f"has {count}"
            )
        self.open_set_ = self.open_set_.widened(np.concatenate(chunks), 0)
        bias = outputs.mean(axis=0)
        self.linear_ = self.linear_.shifted(-bias)
        self._widen_spread(_small_fit(outputs - bias) * count / (count - 1))  # each from the mean of the others
        return self

    def _widen_spread(self, errors: Array) -> None:
        """A few healthy windows cannot give each location its own spread, so a small one is drawn toward the mean.

        Nor can they show a tail, so the level, which counts spreads, stays that of the simulations.
        """
        variance = (errors**2).mean(axis=0)
        pooled = (variance + variance[self.learnt_].mean()) / 2
        simulated = self.spread_
        self.spread_ = np.maximum(simulated, np.sqrt(np.maximum(variance, pooled)))
        self.widths_ = self.widths_ * self.spread_[self.learnt_].mean() / simulated[self.learnt_].mean()

    # Answers for windows

    def predict(self, X: ArrayLike) -> Array:
        """(example, location), from 0 to 1."""
        return self.losses_and_alarms(X)[0]

    def alarm(self, X: ArrayLike) -> Array:
        """True where damaged."""
        return self.losses_and_alarms(X)[1]

    def losses_and_alarms(self, X: ArrayLike) -> tuple[Array, Array]:
        outputs = np.concatenate([self._outputs(windows) for windows in self.chunks(X)])
        return _blended(outputs), self._alarm_ratios(outputs) > 1

    def interval(self, X: ArrayLike) -> tuple[Array, Array]:
        """The low and high ends of a 95% interval for each loss. Where it never saw damage, that is 0 to 1."""
        return self.bounds(self.predict(X))

    def bounds(self, found: Array) -> tuple[Array, Array]:
        """The `interval` around some predictions."""
        widths = np.where(self.learnt_, _width_terms(found) @ self.widths_, 1.0)
        if found.shape[1] > 1:  # two damages interact, by about the product of their losses
            widths += np.sort(found, axis=1)[:, -2:].prod(axis=1, keepdims=True)
        # Among twins, any one may have none of their loss, or all of it.
        are_twins = self.twins_[:, None] == self.twins_
        low = np.where(are_twins.sum(axis=0) > 1, 0.0, found - widths)
        high = found @ are_twins + widths
        return low.clip(0, 1), high.clip(0, 1)

    def _outputs(self, windows: Array) -> Array:
        return self.linear_(self.features_(windows))

    def _alarm_ratios(self, outputs: Array) -> Array:
        return np.asarray((_small_fit(outputs) / self.spread_).max(axis=1) / self.level_)

    @property
    def locations(self) -> tuple[str, ...]:
        return self.inputs_.locations or tuple(f"location-{place + 1}" for place in range(len(self.spread_)))

    @property
    def indistinguishable(self) -> list[list[str]]:
        """Sets of locations that the sensors cannot tell apart."""
        sets = [self._named(self.twins_ == twin) for twin in np.unique(self.twins_)]
        return [names for names in sets if len(names) > 1]

    @property
    def never_damaged(self) -> list[str]:
        """The locations at which it can find nothing, since training had no damage there."""
        return self._named(~self.learnt_)

    def _named(self, mask: Array) -> list[str]:
        return [self.locations[place] for place in np.flatnonzero(mask)]

    # The verdict on a recording

    def _evidence(self, windows: Array) -> Arrays:
        outputs = self._outputs(windows)
        own = {"outputs": outputs.sum(axis=0), "products": self.open_set_.products(windows)}
        return alarm_evidence(self._alarm_ratios(outputs)) | own

    def conclude(self, evidence: Arrays) -> Verdict:
        verdict = super().conclude(evidence)
        found = _blended(evidence["outputs"][None] / evidence["windows"])
        if verdict["alarm"]:
            verdict["prediction"] = self._damaged_places(found[0])
        strangeness = self.open_set_.strangeness(evidence["products"], verdict["windows"], self.inputs_.window)
        verdict["strangeness"] = strangeness
        if strangeness > 1:
            verdict |= {"prediction": UNKNOWN, "alarm": True}
        low, high = self.bounds(found)
        verdict["loss"] = {
            name: {"loss": float(found[0, place]), "interval": [float(low[0, place]), float(high[0, place])]}
            for place, name in enumerate(self.locations)
        }
        return verdict

    def _damaged_places(self, loss: Array) -> str:
        """Such as "a or b, c". Past the worst, a place is named only if it stands clear of what the worst spills."""
        totals = np.bincount(self.twins_, loss)
        threshold = max(totals.max() * _SPILL, _BLEND[0])
        named = [twin for twin in np.argsort(-totals) if totals[twin] > threshold]
        if not named:
            named = [totals.argmax()]
        return ", ".join(" or ".join(self._named(self.twins_ == twin)) for twin in named)

    # Saving

    def arrays(self) -> Arrays:
        own = {name: getattr(self, f"{name}_") for name in _SAVED}
        parts = under("features", self.features_._asdict()) | under("linear", self.linear_._asdict())
        return own | parts | self.open_set_.arrays()

    def restore(self, arrays: Arrays) -> None:
        self.features_ = Features(**inside("features", arrays))
        self.linear_ = Linear(**inside("linear", arrays))
        self.open_set_ = OpenSetTest.restored(self.inputs_.width, arrays)
        for name in _SAVED:
            setattr(self, f"{name}_", arrays[name])


def _checked_losses(y: Array) -> Array:
    loss = finite_array("y", y)
    are_losses = loss.ndim == 2 and loss.min() >= 0 and loss.max() <= 1
    if not are_losses or not np.ptp(loss, axis=0).any() or len(loss) < _FEWEST_WINDOWS:
        raise InputError(
            f"y should be (example, location) losses from 0 to 1 that differ, for {_FEWEST_WINDOWS} windows or more"
        )
    return loss


def _least_damaged_runs(worst_loss: Array) -> tuple[Array, Array]:
    """The rows whose errors set the alarm level, and the others, which are at least half.

    They are the healthy ones. Without enough of those, the errors on the least damaged ones stand in.
    """
    healthy = (worst_loss == 0).sum()
    enough = min(len(worst_loss) // _CALM_DIVISOR, _ENOUGH_CALM)
    count = min(max(healthy, enough), len(worst_loss) // 2)
    ranked = np.argsort(worst_loss, kind="stable")
    return ranked[:count], ranked[count:]


def _main_directions(X: Array) -> Array:
    """(feature, direction): the leading principal components."""
    _, _, components = randomized_svd(X - X.mean(axis=0), min(_DIRECTIONS, *X.shape), n_iter=3, random_state=0)
    return np.asarray(components.T, float)


def _validation_units(windows: Windows, loss: Array) -> Array:
    """What is held out together: a group, or a run if there is only one group, as under a single load."""
    worst_place = np.where(loss.any(axis=1), loss.argmax(axis=1) + 1, 0)
    units = windows.units(worst_place)
    return units if units.any() else windows.units(worst_place, finest=True)


def _weighted_fit(X: Array, loss: Array, weights: Array, units: Array) -> tuple[Linear, Array]:
    return ridge(X, loss, weights, units, misfit=lambda found: float(weights @ ((found - loss) ** 2).sum(axis=1)))


def _small_fit(outputs: Array) -> Array:
    """The half of the outputs that comes from the fit for small losses. It raises the alarms."""
    return outputs[:, : outputs.shape[1] // 2]


def _blended(outputs: Array) -> Array:
    """(example, location): the losses, from whichever fit suits the window's largest."""
    small, large = np.split(outputs, 2, axis=1)
    share_of_large = np.interp(small.max(axis=1), _BLEND, (0, 1))[:, None]
    return np.asarray((small + share_of_large * (large - small)).clip(0, 1))


def _width_terms(found: Array) -> Array:
    """(example, location, 3): what an error grows with. They are 1, the window's largest loss, and the own one."""
    return np.stack(np.broadcast_arrays(1.0, found.max(axis=1, keepdims=True), found), axis=2)


def _twins(loss: Array, found: Array) -> Array:
    """A number for each location, equal for those that are mistaken for each other.

    Only the larger half of the damages counts, so that being faint is not taken for being alike.
    """
    worst_loss = loss.max(axis=1)
    rows = np.flatnonzero(worst_loss >= np.median(worst_loss[worst_loss > 0]))
    truth = loss[rows].argmax(axis=1)
    called = found[rows].argmax(axis=1)
    called = np.where(loss[rows, called] > 0, truth, called)  # naming a second damage is no mistake
    confusion = np.zeros((loss.shape[1], loss.shape[1]))
    np.add.at(confusion, (truth, called), 1)
    damages = confusion.sum(axis=1)
    damages_of_pair = np.maximum(damages[:, None] + damages, _FEWEST_TO_CONFUSE)
    _, numbers = connected_components(confusion + confusion.T > _CONFUSED * damages_of_pair)
    return np.asarray(numbers)


def _open_set_test(windows: Windows, worst_loss: Array) -> OpenSetTest:
    """The most damaged runs would stretch what counts as usual, so they have a class of their own."""
    is_severe = worst_loss > np.quantile(worst_loss, _SEVERE)
    names = ["most runs", "the most damaged runs"] if is_severe.any() else ["most runs"]
    return OpenSetTest.fit(replace(windows, y=is_severe.astype(int)), names)
