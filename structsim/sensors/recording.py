"""What is recorded, how fast, for how long and how cleanly."""

from typing import Annotated, Literal, get_args

from pydantic import BeforeValidator, Field

from structsim.sensors.faults import Fault
from structsim.sensors.noise import SensorNoise
from structsim.settings import Number, OneOrMore, Positive, Word, listed

Motion = Literal["acceleration", "velocity", "displacement", "drift"]
Signal = Literal[Motion, "excitation"]


class Recording(SensorNoise):
    """Without a duration, a run lasts as long as its excitation: 40 s for white noise."""

    rate: Annotated[Number, Field(ge=0.01, le=1e7)] = 250.0  # Hz
    duration: Annotated[Positive, Field(le=1e9)] | None = None  # s
    store: Annotated[tuple[Word[Signal], ...], BeforeValidator(listed)] = ("acceleration",)
    measure: Annotated[tuple[Word[Motion], ...], BeforeValidator(listed)] | None = None  # RMS and peak, if not stored
    faults: OneOrMore[Fault] | None = None

    def samples(self, natural: float) -> int:
        """In a run whose excitation lasts `natural` seconds."""
        return max(round((self.duration or natural) * self.rate), 1)

    @property
    def measured(self) -> tuple[str, ...]:
        """The signals whose RMS and peak are kept."""
        return tuple(name for name in get_args(Motion) if name in (*self.store, *(self.measure or ())))
