"""Novelty of format 2: the part of a window's autoregression that the healthy windows' do not span."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from damageml.detectors.alarms import alarm_evidence
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.earlier.base import EarlierDetector
from damageml.detectors.features import Features
from damageml.tasks.base import Task
from damageml.tasks.novelty import NoveltyDetection
from structsim.arrays import Array

_SAVED = ("centre", "constant", "basis", "level")


class EarlierNovelty(EarlierDetector):
    name = "novelty-2"
    task: ClassVar[Task] = NoveltyDetection()

    features_: Features
    centre_: Array  # the healthy features' mean
    constant_: Array  # a further feature. It makes the mean a part of the fit, so a held-out window has no share in it
    basis_: Array  # (window, feature): what the healthy windows span, shrunk where they span it weakly
    level_: Array  # of the alarm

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
