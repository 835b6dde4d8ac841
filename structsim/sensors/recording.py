"""What is recorded, how fast, for how long and how cleanly."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from structsim.errors import InputError
from structsim.settings import NonNegative, Number, Positive, Settings, Word, listed

Signal = Literal["acceleration", "velocity", "displacement", "drift", "excitation"]


class SensorNoise(Settings):
    noise: Annotated[NonNegative, Field(le=4)] = 0.0  # a share of the largest channel's RMS: 20% is 0.2
    snr: Annotated[Number, Field(ge=-40, le=200)] | None = None  # dB, of each channel

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if self.noise and self.snr is not None:
            raise InputError("give only one of noise and snr")
        return self


class Recording(SensorNoise):
    """Without a duration, a run lasts as long as its excitation: 40 s for white noise."""

    rate: Annotated[Number, Field(ge=0.01, le=1e7)] = 250.0  # Hz
    duration: Annotated[Positive, Field(le=1e9)] | None = None  # s
    store: Annotated[tuple[Word[Signal], ...], BeforeValidator(listed)] = ("acceleration",)
