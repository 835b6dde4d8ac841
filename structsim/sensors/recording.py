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
    """What is recorded, how fast, for how long and how cleanly.

    Attributes:
        rate: Samples a second, in Hz.
        duration: In s. The default is as long as the excitation, or 40 s for one that has no end.
        store: The signals to keep: "acceleration", "velocity", "displacement", "drift", "strain", "base_shear",
            "force", "deformation" and "excitation".
        measure: Further signals, of which only the RMS and the peak are kept.
        noise: The RMS of the sensors' noise, as a share of the largest channel's: 20% is 0.2. It may be a
            `Distribution`, from which each run draws it.
        snr: In place of `noise`, each channel's own signal-to-noise ratio in dB.
        noise_spread: The deviation of the logarithm of the noise, from one sensor to the next.
        noise_corner: The frequency, in Hz, under which the noise's density rises as 1/f.
        hum: The RMS of the mains' hum, as a share of the largest channel's. From a `Distribution`, each channel draws
            its own.
        mains: The hum's frequency, in Hz. The default is 50.
        faults: One `Fault`, or a list of them.
        gauges: One `StrainGauge` or a list, whose signal is then stored unless `store` says otherwise.
        members: The members and links whose "force" and "deformation" are stored or measured.

    Example:
        ```python
        import structsim as ss

        recording = ss.Recording(rate=100, duration=10, noise=0.05, store=["acceleration", "drift"])
        run = ss.simulate(ss.structures.asce(), recording=recording)
        print(run.acceleration.shape, run.drift.shape)
        ```
    """

    noise: NonNegativeDraw = 0.0  # type: ignore[assignment]
    noise_spread: Annotated[NonNegative, Field(le=3)] | None = None
    noise_corner: Positive | None = None
    hum: NonNegativeDraw | None = None
    mains: Positive | None = None
    rate: Annotated[Number, Field(ge=0.01, le=1e7)] = 250.0
    duration: Annotated[Positive, Field(le=1e9)] | None = None
    store: Annotated[tuple[Word[Signal], ...], BeforeValidator(listed)] = ("acceleration",)
    measure: Annotated[tuple[Word[Motion], ...], BeforeValidator(listed)] | None = None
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
