"""The locator of format 2: a regression of each location's loss on a window's autoregression."""

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from damageml.detectors.alarms import alarm_evidence
from damageml.detectors.arrays import Arrays, inside, under
from damageml.detectors.earlier.base import EarlierDetector
from damageml.detectors.features import Features
from damageml.detectors.open_set import OpenSetTest
from damageml.detectors.places import PlaceGroups
from damageml.detectors.ridge import Linear
from damageml.tasks.base import UNKNOWN, Task, Verdict
from damageml.tasks.location import DamageLocation, LossEstimates
from structsim.arrays import Array

_BLEND = (0.05, 0.15)  # the largest losses between which the fit for all sizes takes over from that for small ones
_SPILL = 1 / 4  # of the worst loss; what is found elsewhere below this may be only its shadow
_SAVED = ("spread", "level", "widths", "twins", "learnt")


class EarlierLocator(PlaceGroups, EarlierDetector):
    name = "locator-2"
    task: ClassVar[Task] = DamageLocation()

    features_: Features
    linear_: Linear  # from features to outputs: each location's loss by the fit for small losses, then by the other
    open_set_: OpenSetTest
    spread_: Array  # of each location's output on healthy windows
    level_: Array  # of the alarm, in spreads
    widths_: Array  # of an interval: a constant, and shares of the window's largest loss and of the location's own

    def estimates(self, X: ArrayLike) -> LossEstimates:
        outputs = np.concatenate([self._outputs(windows) for windows in self.chunks(X)])
        found = _blended(outputs)
        ratios = self._alarm_ratios(outputs)
        return LossEstimates(found, *self._bounds(found), ratios > 1, ratios)

    def alarm(self, X: ArrayLike) -> Array:
        return self.estimates(X).alarm

    def _bounds(self, found: Array) -> tuple[Array, Array]:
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
        low, high = self._bounds(found)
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
