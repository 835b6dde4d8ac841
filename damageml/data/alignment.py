"""How an aligned detector fared on the healthy recordings that it was given."""

from typing import Annotated

from pydantic import Field

from structsim.output.words import counted
from structsim.settings import Settings

ENOUGH_RECORDINGS = 20  # without a false alarm, these show with 95% confidence that the rate is under about 15%
_TOLERABLE = 0.05  # a rate of false alarms. One that is surely higher makes a detector's alarms worthless

Rate = Annotated[float, Field(ge=0, le=1)]


class AlignmentCheck(Settings):
    """Each recording was judged by a copy of the detector that was aligned without it."""

    measured: bool  # whether the recordings were
    recordings: int
    held_out: int = 0  # recordings that were judged, or pieces of them. None is, if the others are too few to align on
    in_pieces: bool = False  # whether the recordings were so few that pieces of them were held out
    false_alarms: int = 0  # of those held out, how many were called damaged
    unknown: int = 0  # and how many unknown
    interval: tuple[Rate, Rate] = (0.0, 1.0)  # 95%, of the rate of false alarms
    condemned: int = 0  # recordings that the final detector calls damaged, although it was aligned on them
    noticed_shift: float | None = None  # the smallest fall of all frequencies that it notices, as a share

    @property
    def too_few(self) -> bool:
        return self.recordings < ENOUGH_RECORDINGS or not self.held_out

    @property
    def failed(self) -> bool:
        """One recording that is condemned may be a false alarm at the rate that was asked for."""
        return self.interval[0] > _TOLERABLE or self.condemned > max(_TOLERABLE * self.recordings, 1)

    @property
    def caution(self) -> str | None:
        """What goes with every verdict on measured data."""
        if not self.too_few:
            return None
        return f"its baseline of {counted(self.recordings, 'healthy recording')} is too small to show how often it errs"
