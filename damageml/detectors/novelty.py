"""An alarm for anything unlike the healthy data."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from damageml.data.windows import Windows, blocks
from damageml.detectors.alarms import AlarmDetector, alarm_level, counted
from damageml.detectors.base import Arrays, inside, under
from damageml.detectors.features import Features, choose_order, extract
from structsim.arrays import Array
from structsim.errors import InputError

_SIZE, _FLOOR = 144, 0.2
_FEWEST, _MOST = 10, 2000  # windows


class Novelty(AlarmDetector):
    """Learns from healthy windows alone. A window's score is the part of its features that theirs cannot explain.

    So a change of temperature or mass that the training data has shown is explained, and raises no alarm.
    false_alarms: the share of healthy windows that may raise one. The level comes from groups that are held out.
    """

    name, supervised = "novelty", False

    def _learn(self, windows: Windows) -> None:
        if len(windows) < _FEWEST:
            raise InputError(f"novelty needs at least {_FEWEST} healthy windows, and has {len(windows)}")
        windows = windows[windows.sample(np.zeros(len(windows)), _MOST)]
        ((self.features_, found),) = extract(windows, choose_order(windows, _SIZE, self.order), [_FLOOR])
        self.centre_ = found.mean(axis=0, dtype=float)
        X = found - self.centre_
        if not X.any():
            raise InputError("the windows are all alike, so there is nothing to learn from")
        ridge = float(np.median(np.linalg.svd(X, compute_uv=False) ** 2)) + 1e-9 * (X**2).sum()
        # A large constant feature makes the mean a part of the fit, so that a held-out window has no share in it.
        self.constant_ = np.sqrt((X**2).sum(axis=1).mean(keepdims=True) * 100)
        X = self._extended(X)
        whiten = solve_triangular(np.linalg.cholesky(X @ X.T + ridge * np.eye(len(X))), np.eye(len(X)), lower=True)
        self.basis_, precision = whiten @ X, whiten.T @ whiten
        units = windows.units(np.zeros(len(X)))
        units = units if len(np.unique(units)) >= 4 else blocks(np.zeros(len(X)), 10)
        groups = [np.flatnonzero(units == unit) for unit in np.unique(units)]

        def held_out(rows: Array, others: Array) -> Array:
            both = np.append(rows, others)
            return np.log(np.maximum(np.diagonal(np.linalg.inv(precision[np.ix_(both, both)])) - ridge, 1e-300))[
                : len(rows)
            ]

        # Less data explains less. Holding out a distant group as well shows by how much, and that is taken off.
        once = np.concatenate([held_out(rows, rows[:0]) for rows in groups])
        twice = np.concatenate([held_out(rows, groups[k - len(groups) // 2]) for k, rows in enumerate(groups)])
        self.level_ = np.exp([alarm_level(once - np.mean(twice - once), self.false_alarms)])

    def _extended(self, centred: Array) -> Array:
        return np.hstack([centred, np.tile(self.constant_, (len(centred), 1))])

    def _ratios(self, windows: Array) -> Array:
        X = self._extended(self.features_(windows) - self.centre_)
        return np.asarray(((X**2).sum(axis=1) - ((X @ self.basis_.T) ** 2).sum(axis=1)) / self.level_)

    def decision_function(self, X: ArrayLike) -> Array:
        """Each window's score, over the level that raises an alarm."""
        return np.concatenate([self._ratios(windows) for windows in self.chunks(X)])

    def alarm(self, X: ArrayLike) -> Array:
        """True where damaged."""
        return self.decision_function(X) > 1

    predict = alarm

    def score(self, X: ArrayLike, y: ArrayLike = False) -> float:
        """The share of windows whose alarm is right. `y` is true where they are damaged, which by default none is."""
        return float(np.mean(self.alarm(X) == y))

    def _evidence(self, windows: Array) -> Arrays:
        return counted(self._ratios(windows))

    def arrays(self) -> Arrays:
        own = {name: getattr(self, f"{name}_") for name in ("centre", "constant", "basis", "level")}
        return own | under("features", self.features_._asdict())

    def restore(self, arrays: Arrays) -> None:
        self.features_ = Features(**inside("features", arrays))
        self.centre_, self.constant_, self.basis_, self.level_ = (
            arrays[n] for n in ("centre", "constant", "basis", "level")
        )
