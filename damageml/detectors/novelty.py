"""An alarm for anything unlike the healthy data."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import solve_triangular

from damageml.data.folds import blocks
from damageml.data.windows import Windows
from damageml.detectors.alarms import AlarmDetector, alarm_evidence, alarm_level
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.features import Features, choose_order, extract
from damageml.tasks.base import Task
from damageml.tasks.novelty import NoveltyDetection
from structsim.arrays import Array
from structsim.errors import InputError

_STRETCH = 144  # values; fewer than the supervised detectors take, since here every noisy feature adds to the score
_NOISE_FLOOR = 0.2  # high, so that the features follow the strong modes and not the sensors' noise
_FEWEST_WINDOWS = 10  # fewer cannot set an alarm level
_MOST_WINDOWS = 2000  # each is a row of the saved basis, and a cost in every verdict
_FEWEST_GROUPS = 4  # two are held out at once; with fewer, blocks of neighbours stand in
_STAND_IN_GROUPS = 10
_LEAST_PENALTY = 1e-9  # of the features' energy, for windows that repeat each other
_CONSTANT_ENERGY = 100  # of the constant feature, over that of the others: enough that the mean is fitted freely
_SAVED = ("centre", "constant", "basis", "level")


class Novelty(AlarmDetector):
    """Learns from healthy windows alone. A window's score is the part of its features that theirs cannot explain.

    So a change of temperature or mass that the training data has shown is explained, and raises no alarm.
    false_alarms: the share of healthy windows that may raise one. The level comes from groups that are held out.
    """

    name = "novelty"
    task: ClassVar[Task] = NoveltyDetection()

    features_: Features
    centre_: Array  # the healthy features' mean
    constant_: Array  # a further feature. It makes the mean a part of the fit, so a held-out window has no share in it
    basis_: Array  # (window, feature): what the healthy windows span, shrunk where they span it weakly
    level_: Array  # of the alarm

    def _learn(self, windows: Windows) -> None:
        if len(windows) < _FEWEST_WINDOWS:
            raise InputError(f"novelty needs at least {_FEWEST_WINDOWS} healthy windows, and has {len(windows)}")
        windows = windows[windows.sample(np.zeros(len(windows)), _MOST_WINDOWS)]
        order = choose_order(windows, _STRETCH, self.order)
        ((self.features_, features),) = extract(windows, order, [_NOISE_FLOOR])
        self.centre_ = features.mean(axis=0, dtype=float)
        centred = features - self.centre_
        if not centred.any():
            raise InputError("the windows are all alike, so there is nothing to learn from")

        noise_energy = float(np.median(np.linalg.svd(centred, compute_uv=False) ** 2))
        penalty = noise_energy + _LEAST_PENALTY * (centred**2).sum()
        self.constant_ = np.sqrt((centred**2).sum(axis=1).mean(keepdims=True) * _CONSTANT_ENERGY)
        X = self._with_constant(centred)
        identity = np.eye(len(X))
        whitener = solve_triangular(np.linalg.cholesky(X @ X.T + penalty * identity), identity, lower=True)
        self.basis_ = whitener @ X
        log_scores = _held_out_log_scores(whitener.T @ whitener, penalty, _validation_groups(windows))
        self.level_ = np.exp([alarm_level(log_scores, self.false_alarms)])

    def _with_constant(self, centred: Array) -> Array:
        return np.hstack([centred, np.tile(self.constant_, (len(centred), 1))])

    def _alarm_ratios(self, windows: Array) -> Array:
        X = self._with_constant(self.features_(windows) - self.centre_)
        unexplained = (X**2).sum(axis=1) - ((X @ self.basis_.T) ** 2).sum(axis=1)
        return np.asarray(unexplained / self.level_)

    def decision_function(self, X: ArrayLike) -> Array:
        """Each window's score, over the level that raises an alarm."""
        return np.concatenate([self._alarm_ratios(windows) for windows in self.chunks(X)])

    def alarm(self, X: ArrayLike) -> Array:
        """True where damaged."""
        return self.decision_function(X) > 1

    def predict(self, X: ArrayLike) -> Array:
        return self.alarm(X)

    def score(self, X: ArrayLike, y: ArrayLike = False) -> float:
        """The share of windows whose alarm is right. `y` is true where they are damaged, which by default none is."""
        return float(np.mean(self.alarm(X) == y))

    def _evidence(self, windows: Array) -> Arrays:
        return alarm_evidence(self._alarm_ratios(windows))

    def arrays(self) -> Arrays:
        return {name: getattr(self, f"{name}_") for name in _SAVED} | under("features", self.features_._asdict())

    def restore(self, arrays: Arrays) -> None:
        self.features_ = Features(**inside("features", arrays))
        for name in _SAVED:
            setattr(self, f"{name}_", arrays[name])


def _validation_groups(windows: Windows) -> list[Array]:
    """The rows of each."""
    one_label = np.zeros(len(windows))
    units = windows.units(one_label)
    if len(np.unique(units)) < _FEWEST_GROUPS:
        units = blocks(one_label, _STAND_IN_GROUPS)
    return [np.flatnonzero(units == unit) for unit in np.unique(units)]


def _held_out_log_scores(precision: Array, penalty: float, groups: list[Array]) -> Array:
    """What each training window would score if its group were new. `precision` inverts the penalised Gram matrix.

    Less data explains less. Holding out a distant group as well shows by how much, and that is taken off.
    """

    def log_scores(rows: Array, left_out: Array) -> Array:
        unexplained = np.diagonal(np.linalg.inv(precision[np.ix_(left_out, left_out)])) - penalty
        return np.log(np.maximum(unexplained, 1e-300))[: len(rows)]

    distant = [groups[place - len(groups) // 2] for place in range(len(groups))]
    once = np.concatenate([log_scores(rows, rows) for rows in groups])
    twice = np.concatenate([log_scores(rows, np.append(rows, far)) for rows, far in zip(groups, distant, strict=True)])
    return once - np.mean(twice - once)
