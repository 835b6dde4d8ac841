"""Where a structure has lost stiffness, how much, and how surely."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import nnls
from scipy.sparse.csgraph import connected_components
from sklearn.base import RegressorMixin

from damageml.data.windows import Windows
from damageml.detectors.alarms import AlarmDetector, alarm_level, counted
from damageml.detectors.base import UNKNOWN, Arrays, inside, under
from damageml.detectors.features import Features, choose_order, extract
from damageml.detectors.open_set import Familiarity
from damageml.detectors.ridge import Linear, ridge
from structsim.arrays import Array, finite_array
from structsim.errors import InputError

COVERAGE = 0.95
_SIZE, _FLOOR = 208, 0.3
_FEWEST, _MOST = 20, 12_000  # windows
_SMALL = 0.03  # a loss; the fit that raises alarms gives most weight to runs near it
_BLEND = (0.05, 0.15)  # the largest losses between which the fit for sizes takes over
_CONFUSED = 0.2  # the share of two locations' damage that is placed at the other, from which they count as one
_DIRECTIONS = 400  # of the features, in which the training windows differ most
_LEARNT = "spread", "level", "widths", "twins", "learnt"


class Locator(RegressorMixin, AlarmDetector):
    """Learns each location's stiffness loss from simulated runs. It is linear, so damages that come together add up.

    y is (example, location), from 0 to 1.
    false_alarms: the share of healthy windows that may raise an alarm.
    """

    name = "locator"
    spread_: Array  # of each location's output on healthy windows
    level_: Array  # of the alarm, in spreads
    widths_: Array  # of an interval: a constant, and shares of the window's largest loss and of the location's own
    twins_: Array  # equal for locations that the sensors cannot tell apart
    learnt_: Array  # whether each location was ever damaged in training

    def _learn(self, windows: Windows) -> None:
        loss = finite_array("y", windows.y)
        if loss.ndim != 2 or loss.min() < 0 or loss.max() > 1 or not np.ptp(loss, axis=0).any() or len(loss) < _FEWEST:
            raise InputError(
                f"y should be (example, location) losses from 0 to 1 that differ, for {_FEWEST} windows or more"
            )
        rows = windows.sample(np.zeros(len(loss)), _MOST)
        windows, loss = windows[rows], loss[rows]
        ((self.features_, X),) = extract(windows, choose_order(windows, _SIZE, self.order), [_FLOOR])
        worst = loss.max(axis=1)
        # The healthy runs set the alarm level. Without enough of them, the errors on the least damaged ones stand in.
        ranked, count = np.argsort(worst, kind="stable"), max((worst == 0).sum(), min(len(loss) // 5, 100))
        calm = ranked[: min(count, len(loss) // 2)]
        directions = _main_directions(X[ranked[len(calm) :]])  # which must not have seen them either
        X, units = X @ directions, windows.units(loss.argmax(axis=1) + (worst > 0))
        if not units.any():  # a single group, such as one load, leaves nothing to validate on but its own runs
            units = windows.units(np.zeros(len(loss)), finest=True)
        fits = [
            ridge(X, loss, weights, units, lambda found, w=weights: float(w @ ((found - loss) ** 2).sum(axis=1)))  # type: ignore[misc]
            for weights in ((_SMALL + worst) ** -2.0, np.ones(len(loss)))
        ]
        self.linear_ = Linear(
            directions @ np.hstack([fit.weights for fit, _ in fits]), np.hstack([fit.offset for fit, _ in fits])
        )
        self.learnt_, outputs = np.ptp(loss, axis=0) > 0, np.hstack([held_out for _, held_out in fits])

        errors = fits[0][1][calm] - loss[calm]
        self.spread_ = np.maximum(np.sqrt((errors**2).mean(axis=0)), 1e-9)
        self.level_ = np.array([max(alarm_level((errors / self.spread_).max(axis=1), self.false_alarms), 1.0)])
        found = self._blended(outputs)
        terms, errors = (
            self._terms(found)[:, self.learnt_].reshape(-1, 3),
            np.abs(found - loss)[:, self.learnt_].ravel(),
        )
        self.widths_ = nnls(terms, errors)[0] + [1e-6, 0, 0]
        shares, damaged = errors / (terms @ self.widths_), loss[:, self.learnt_].ravel() > 0
        self.widths_ *= max(np.quantile(shares[rows], COVERAGE) for rows in (damaged, ~damaged) if rows.any())
        self.twins_ = _twins(loss, found)
        # The most damaged runs stretch what counts as familiar, so they have a class of their own.
        self.familiarity_ = Familiarity.fit(replace(windows, y=(worst > np.quantile(worst, 0.9)) * 1), _kinds(worst))

    def _outputs(self, windows: Array) -> Array:
        return self.linear_(self.features_(windows))

    def _blended(self, outputs: Array) -> Array:
        small, large = np.split(outputs, 2, axis=1)
        share = np.interp(small.max(axis=1), _BLEND, (0, 1))[:, None]
        return np.asarray((small + share * (large - small)).clip(0, 1))

    def _terms(self, found: Array) -> Array:
        return np.stack(np.broadcast_arrays(1.0, found.max(axis=1, keepdims=True), found), axis=2)

    def _ratios(self, outputs: Array) -> Array:
        return np.asarray((outputs[:, : len(self.spread_)] / self.spread_).max(axis=1) / self.level_)

    def _all(self, X: ArrayLike) -> Array:
        return np.concatenate([self._outputs(windows) for windows in self.chunks(X)])

    def predict(self, X: ArrayLike) -> Array:
        """(example, location), from 0 to 1."""
        return self.losses_and_alarms(X)[0]

    def interval(self, X: ArrayLike) -> tuple[Array, Array]:
        """The low and high ends of a 95% interval for each loss. Where it never saw damage, that is 0 to 1."""
        return self.bounds(self.predict(X))

    def bounds(self, found: Array) -> tuple[Array, Array]:
        widths = np.where(self.learnt_, self._terms(found) @ self.widths_, 1.0)
        widths += np.sort(found, axis=1)[:, -2:].prod(axis=1, keepdims=True) * (
            found.shape[1] > 1
        )  # two damages interact
        same = self.twins_[:, None] == self.twins_  # among twins, any one may have all of their loss
        return np.where(same.sum(axis=0) > 1, 0.0, found - widths).clip(0, 1), (found @ same + widths).clip(0, 1)

    def losses_and_alarms(self, X: ArrayLike) -> tuple[Array, Array]:
        outputs = self._all(X)
        return self._blended(outputs), self._ratios(outputs) > 1

    def alarm(self, X: ArrayLike) -> Array:
        """True where damaged."""
        return self.losses_and_alarms(X)[1]

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        outputs = self._all(X)
        if (count := len(outputs)) < 8:
            raise InputError(
                f"aligning needs at least 8 healthy windows of {self.inputs_.window} samples, and has {count}"
            )
        self.familiarity_.widen(np.concatenate(list(self.chunks(X))), 0)  # first, since it may refuse the data
        self.linear_ = Linear(self.linear_.weights, self.linear_.offset - outputs.mean(axis=0))
        errors = (outputs - outputs.mean(axis=0))[:, : len(self.spread_)] * count / (count - 1)  # each from the others
        before = self.spread_
        # So few windows cannot give each location its own spread, so each is drawn toward the mean.
        # Nor can they show a tail, so the level, which counts spreads, stays that of the simulations.
        own = (errors**2).mean(axis=0)
        self.spread_ = np.maximum(before, np.sqrt(np.maximum(own, (own + own[self.learnt_].mean()) / 2)))
        self.widths_ = self.widths_ * self.spread_[self.learnt_].mean() / before[self.learnt_].mean()
        return self

    @property
    def locations(self) -> tuple[str, ...]:
        return self.inputs_.locations or tuple(f"location-{k + 1}" for k in range(len(self.spread_)))

    @property
    def indistinguishable(self) -> list[list[str]]:
        """Sets of locations that the sensors cannot tell apart."""
        sets = ([self.locations[k] for k in np.flatnonzero(self.twins_ == twin)] for twin in np.unique(self.twins_))
        return [names for names in sets if len(names) > 1]

    def _evidence(self, windows: Array) -> Arrays:
        outputs = self._outputs(windows)
        return counted(self._ratios(outputs)) | {
            "outputs": outputs.sum(axis=0),
            "products": self.familiarity_.products(windows),
        }

    def conclude(self, evidence: Arrays) -> dict[str, Any]:
        verdict, found = super().conclude(evidence), self._blended(evidence["outputs"][None] / evidence["windows"])
        (low,), (high,), (loss,) = *self.bounds(found), found
        if verdict["alarm"]:
            # Past the worst, a place is named only if it stands well clear of what the worst spills onto others.
            totals = np.bincount(self.twins_, loss)
            named = [twin for twin in np.argsort(-totals) if totals[twin] > max(totals.max() / 4, _BLEND[0])]
            places = (" or ".join(np.array(self.locations)[self.twins_ == twin]) for twin in named or [totals.argmax()])
            verdict["prediction"] = ", ".join(places)
        strangeness = self.familiarity_.strangeness(evidence["products"], verdict["windows"], self.inputs_.window)
        verdict |= {"strangeness": strangeness} | ({"prediction": UNKNOWN, "alarm": True} if strangeness > 1 else {})
        losses = zip(self.locations, loss.tolist(), low.tolist(), high.tolist(), strict=True)
        return verdict | {"loss": {name: {"loss": value, "interval": ends} for name, value, *ends in losses}}

    def arrays(self) -> Arrays:
        own = {name: getattr(self, f"{name}_") for name in _LEARNT} | under("familiarity", self.familiarity_.arrays())
        return own | under("features", self.features_._asdict()) | under("linear", self.linear_._asdict())

    def restore(self, arrays: Arrays) -> None:
        self.features_, self.linear_ = Features(**inside("features", arrays)), Linear(**inside("linear", arrays))
        self.familiarity_ = Familiarity(self.inputs_.width, **inside("familiarity", arrays))
        for name in _LEARNT:
            setattr(self, f"{name}_", arrays[name])


def _kinds(worst: Array) -> list[str]:
    return ["most runs", "the most damaged runs"][: 1 + (worst > np.quantile(worst, 0.9)).any()]


def _main_directions(X: Array) -> Array:
    """(feature, direction). The others hold little but noise."""
    from sklearn.utils.extmath import randomized_svd

    return np.asarray(
        randomized_svd(X - X.mean(axis=0), min(_DIRECTIONS, *X.shape), n_iter=3, random_state=0)[2].T, float
    )


def _twins(loss: Array, found: Array) -> Array:
    """From the larger half of the damages, so that being faint does not count as being alike."""
    worst, count = loss.max(axis=1), loss.shape[1]
    rows = np.flatnonzero(worst >= np.median(worst[worst > 0]))
    truth, called = loss[rows].argmax(axis=1), found[rows].argmax(axis=1)
    called = np.where(loss[rows, called] > 0, truth, called)
    placed = np.zeros((count, count))
    np.add.at(placed, (truth, called), 1)
    totals = placed.sum(axis=1)
    return np.asarray(connected_components(placed + placed.T > _CONFUSED * np.maximum(totals[:, None] + totals, 10))[1])
