"""What the detectors of earlier formats share."""

from typing import Any, Self

from numpy.typing import ArrayLike

from damageml.data.windows import Windows
from damageml.detectors.alarms import AlarmDetector
from structsim.errors import InputError

_RETIRED = "this detector was saved by an earlier release, whose method can only judge; train it again"


class EarlierDetector(AlarmDetector):
    """It judges each window's autoregression of some `order`."""

    def __init__(self, false_alarms: float = 0.01, order: int | None = None, rate: float | None = None) -> None:
        super().__init__(false_alarms, rate)
        self.order = order

    def _learn(self, windows: Windows) -> None:
        raise InputError(_RETIRED)

    def align(self, X: ArrayLike, label: Any = "healthy") -> Self:
        raise InputError(_RETIRED)
