"""Sensors that misbehave."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.arrays import Array
from structsim.distributions import Distribution, highest, lowest, value_of
from structsim.errors import InputError, within
from structsim.model.names import Names
from structsim.settings import Number, OneOrMore, PlainOr, Positive, SettingError, Settings

KINDS = "delay", "gain", "bias", "drift", "clip", "resolution", "dropout", "dead"  # in the order in which they act
_LONGEST_DELAY = 60.0  # s
Share = Annotated[Number, Field(ge=0, le=1)]


class Fault(Settings):
    """What is wrong with some channels. The faults act on the acceleration, in the order of this list.

    Each size may be a `Distribution`, from which each channel draws its own in each run.

    Attributes:
        channels: Their names, or patterns such as "floor-2/*". The default is all.
        probability: That each of them has the fault, in each run.
        delay: How late its clock runs, in s. A negative one is early.
        gain: The error of its gain, so that 0.05 reads 5% high.
        bias: A constant offset, in m/s².
        drift: The growth of that offset, in m/s² a second.
        clip: The largest size that it can read, in m/s².
        resolution: The step of its converter, in m/s².
        dropout: The share of its samples that are lost, and read as zero.
        dead: True for a channel that reads zero.

    Example:
        ```python
        import structsim as ss

        fault = ss.Fault(channels="floor-4/*", gain=ss.Distribution(normal=(0, 0.05)))
        run = ss.simulate(ss.structures.asce(), recording=ss.Recording(faults=fault))
        print(run.results["sensor_gain"])
        ```
    """

    channels: OneOrMore[str] = ("*",)
    probability: Share = 1.0
    delay: PlainOr[Number, Distribution] | None = None
    gain: PlainOr[Number, Distribution] | None = None
    bias: PlainOr[Number, Distribution] | None = None
    drift: PlainOr[Number, Distribution] | None = None
    clip: PlainOr[Positive, Distribution] | None = None
    resolution: PlainOr[Positive, Distribution] | None = None
    dropout: PlainOr[Share, Distribution] | None = None
    dead: bool = False

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not self.kinds:
            raise InputError(f"give at least one of {', '.join(KINDS)}")
        for kind in ("clip", "resolution", "dropout"):
            value = getattr(self, kind)
            highest = 1 if kind == "dropout" else np.inf
            if isinstance(value, Distribution) and (value.quantile(0) < 0 or value.bulk[1] > highest):
                raise SettingError("could be drawn outside its range", kind)
        if self.longest_delay > _LONGEST_DELAY:
            raise SettingError(f"is past the limit of {_LONGEST_DELAY:g} s; give it in seconds", "delay")
        return self

    @property
    def longest_delay(self) -> float:
        """The most by which its clock can be late or early, in s."""
        return max(-lowest(self.delay), highest(self.delay)) if self.delay else 0.0

    @property
    def kinds(self) -> list[str]:
        """The names of the faults that it gives."""
        return [kind for kind in KINDS if getattr(self, kind) is not None and getattr(self, kind) is not False]


class Faults:
    """Faults on a set of channels. Where two give a channel the same kind, the later one holds."""

    def __init__(self, faults: Sequence[Fault], channels: Sequence[str], rate: float) -> None:
        self._rate = rate
        self._channels = len(channels)
        self.longest_delay = max((fault.longest_delay for fault in faults), default=0.0)
        with within("recording.faults"):
            self._faults = [(fault, Names(channels, {}, "channel").select(fault.channels)) for fault in faults]
        self.results = tuple(f"sensor_{kind}" for kind in KINDS if any(kind in fault.kinds for fault in faults))

    def draw(self, rng: np.random.Generator) -> dict[str, Array]:
        """One run's values for each channel, under the names that they are stored by."""
        values = {f"sensor_{kind}": np.zeros(self._channels) for kind in KINDS}
        for fault, channels in self._faults:
            settings = {f"sensor_{kind}": getattr(fault, kind) for kind in fault.kinds}
            for channel in channels[rng.random(len(channels)) < fault.probability]:
                for name, setting in settings.items():
                    values[name][channel] = value_of(setting, rng)
        return values

    def apply(self, signals: Array, drawn: dict[str, Array], rng: np.random.Generator) -> None:
        """Spoil (channel, time) in place, by all but the delay, which needs the motion around the recording."""
        values = np.array([drawn[f"sensor_{kind}"] for kind in KINDS if kind != "delay"])
        loses_samples = drawn["sensor_dropout"].any()
        for channel in np.flatnonzero(values.any(axis=0)):
            gain, bias, drift, clip, resolution, dropout, dead = values[:, channel]
            read = signals[channel] * (1 + gain)
            if bias or drift:
                read = read + bias + drift * np.arange(len(read)) / self._rate
            if clip:
                read = read.clip(-clip, clip)
            if resolution:
                read = np.round(read / resolution) * resolution
            if loses_samples:
                read[rng.random(len(read)) < dropout] = 0.0
            signals[channel] = 0.0 if dead else read
