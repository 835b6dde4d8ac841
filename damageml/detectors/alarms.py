"""What the detectors that raise alarms share."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from damageml.detectors.base import Arrays, Cutter, Detector, whole_runs
from damageml.detectors.features import Order
from structsim.arrays import Array
from structsim.settings import Number


class Rate(Order):
    false_alarms: Annotated[Number, Field(ge=1e-6, le=0.5)]


class AlarmDetector(Detector):
    Checks = Rate

    def __init__(self, false_alarms: float = 0.01, order: int | None = None, rate: float | None = None) -> None:
        self.false_alarms = false_alarms
        self.order = order
        self.rate = rate

    def choose_window(self, cut: Cutter, longest: int) -> int:
        return whole_runs(cut, longest)

    def conclude(self, evidence: Arrays) -> dict[str, Any]:
        """A recording raises an alarm if most of its windows do."""
        count, alarms = int(evidence["windows"]), int(evidence["alarms"])
        alarm = 2 * alarms > count
        return {
            "prediction": "damaged" if alarm else "healthy",
            "alarm": alarm,
            "score": float(evidence["ratios"]) / count,
            "agreement": (alarms if alarm else count - alarms) / count,
            "windows": count,
        }


def counted(ratios: Array) -> Arrays:
    """The evidence in some windows' scores, each over the level that raises an alarm."""
    return {"ratios": ratios.sum(), "alarms": (ratios > 1).sum()}


def alarm_level(healthy: Array, rate: float) -> float:
    """The level that a fresh healthy score passes at that rate, from held-out ones.

    It is their quantile where they are enough. Past them, the tail is taken as exponential, which errs toward silence.
    """
    ranked, count = np.sort(healthy)[::-1], len(healthy)
    if rate * (count + 1) >= 4:
        return float(np.interp(rate * (count + 1) - 1, np.arange(count), ranked))
    tail = min(max(count // 6, 5), count - 1)
    excess = (ranked[:tail] - ranked[tail]).sum()
    return float(ranked[tail] + excess * (((tail + 1) / (rate * (count + 1))) ** (1 / tail) - 1))
