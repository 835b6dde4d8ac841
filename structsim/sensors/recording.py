"""What is recorded, how fast, for how long and how cleanly."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from structsim.distributions import NonNegativeDraw, highest
from structsim.errors import InputError
from structsim.model.strain import StrainGauge
from structsim.sensors.faults import Fault
from structsim.sensors.noise import LOUDEST_NOISE, SensorNoise
from structsim.settings import NonNegative, Number, OneOrMore, Positive, SettingError, Word, listed

Motion = Literal["acceleration", "velocity", "displacement", "drift", "strain", "base_shear", "force", "deformation"]
Signal = Literal[Motion, "excitation"]


class Recording(SensorNoise):
    """Without a duration, a run lasts as long as its excitation: 40 s for white noise.

    noise: its RMS, as a share of the largest channel's; or a Distribution, from which each run draws it.
    noise_spread: the deviation of the logarithm of the noise, from one sensor to the next.
    noise_corner: the frequency, in Hz, under which the noise's density rises as 1/f.
    hum: the RMS of the mains' hum, as a share of the largest channel's; each channel draws its own from a Distribution.
    gauges: strain gauges, whose signal is then stored unless `store` says otherwise.
    members: the members and links whose "force" and "deformation" can be stored.
    """

    noise: NonNegativeDraw = 0.0  # type: ignore[assignment]
    noise_spread: Annotated[NonNegative, Field(le=3)] | None = None
    noise_corner: Positive | None = None
    hum: NonNegativeDraw | None = None
    mains: Positive | None = None  # Hz; 50 by default
    rate: Annotated[Number, Field(ge=0.01, le=1e7)] = 250.0  # Hz
    duration: Annotated[Positive, Field(le=1e9)] | None = None  # s
    store: Annotated[tuple[Word[Signal], ...], BeforeValidator(listed)] = ("acceleration",)
    measure: Annotated[tuple[Word[Motion], ...], BeforeValidator(listed)] | None = None  # RMS and peak, if not stored
    faults: OneOrMore[Fault] | None = None
    gauges: OneOrMore[StrainGauge] | None = None
    members: OneOrMore[str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _store_strain(cls, values: Any) -> Any:
        if isinstance(values, dict) and values.get("gauges"):
            return {"store": ("acceleration", "strain")} | values
        return values

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key in ("noise", "hum"):
            if highest(getattr(self, key) or 0.0) > LOUDEST_NOISE:
                raise SettingError(f"should be less than or equal to {LOUDEST_NOISE}; 20% is 0.2", key)
        if "strain" in self.measured and not self.gauges:
            raise InputError('strain needs gauges, such as gauges = [{ members = "storey-1/braces" }]')
        if bool({"force", "deformation"} & set(self.measured)) != bool(self.members):
            raise InputError('members goes with force or deformation, such as store = ["force"], members = "hinges"')
        return self

    def samples(self, natural: float) -> int:
        """In a run whose excitation lasts `natural` seconds."""
        return max(round((self.duration or natural) * self.rate), 1)

    @property
    def measured(self) -> tuple[str, ...]:
        """The signals whose RMS and peak are kept."""
        return tuple(name for name in get_args(Motion) if name in (*self.store, *(self.measure or ())))
