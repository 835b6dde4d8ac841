"""What the detectors that raise alarms share."""

from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from damageml.detectors.arrays import Arrays
from damageml.detectors.base import Cutter, Detector, whole_runs
from damageml.tasks.base import Verdict
from structsim.arrays import Array
from structsim.settings import Number, Settings

POWER = 0.9  # with which a change must be found, for a healthy verdict to rule it out
_SCORES_PAST_QUANTILE = 4  # with fewer beyond it, a quantile is too uncertain to use
_TAIL_DIVISOR = 6  # the tail is this part of the scores: more would steady its fit, but is no longer the tail
_SHORTEST_TAIL = 5


class AlarmParameters(Settings):
    false_alarms: Annotated[Number, Field(ge=1e-6, le=0.5)]


class AlarmDetector(Detector):
    """Each window has a score, and raises an alarm where that passes a level. Its evidence is `alarm_evidence`."""

    Checks: ClassVar[type[Settings] | None] = AlarmParameters

    def __init__(self, false_alarms: float = 0.01, rate: float | None = None) -> None:
        self.false_alarms = false_alarms
        self.rate = rate

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs(cut, longest)

    def conclude(self, evidence: Arrays) -> Verdict:
        """A recording raises an alarm if most of its windows do."""
        count = int(evidence["windows"])
        alarms = int(evidence["alarms"])
        alarm = 2 * alarms > count
        agreeing = alarms if alarm else count - alarms
        return {
            "prediction": "damaged" if alarm else "healthy",
            "alarm": alarm,
            "score": float(evidence["ratios"]) / count,
            "agreement": agreeing / count,
            "windows": count,
        }


def alarm_evidence(ratios: Array) -> Arrays:
    """The evidence in some windows' scores, each over the level that raises an alarm."""
    return {"ratios": ratios.sum(), "alarms": (ratios > 1).sum()}


def alarm_level(healthy: Array, rate: float) -> float:
    """The level that a fresh healthy score passes at that rate, from held-out ones.

    It is their quantile where they are enough. Past them, the tail is taken as exponential, which errs toward silence.
    """
    ranked = np.sort(healthy)[::-1]
    count = len(healthy)
    expected_past = rate * (count + 1)
    if expected_past >= _SCORES_PAST_QUANTILE:
        return float(np.interp(expected_past - 1, np.arange(count), ranked))
    tail = min(max(count // _TAIL_DIVISOR, _SHORTEST_TAIL), count - 1)
    excess = (ranked[:tail] - ranked[tail]).sum()
    return float(ranked[tail] + excess * (((tail + 1) / expected_past) ** (1 / tail) - 1))
