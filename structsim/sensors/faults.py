"""Sensors that misbehave."""

from collections.abc import Sequence
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.arrays import Array
from structsim.distributions import Distribution, value_of
from structsim.errors import InputError, within
from structsim.model.names import Names
from structsim.settings import Number, OneOrMore, PlainOr, Positive, SettingError, Settings

KINDS = "gain", "bias", "drift", "clip", "resolution", "dropout", "dead"  # in the order in which they act
Share = Annotated[Number, Field(ge=0, le=1)]


class Fault(Settings):
    """What is wrong with some channels. In each run, each of them has it with `probability`, and draws its own values.

    gain: the error, so that 0.05 reads 5% high.  bias: m/s2.  drift: m/s2 a second.  clip: the range, in m/s2.
    resolution: the step of the converter, in m/s2.  dropout: the share of samples that are lost, and read as zero.
    dead: the channel reads zero.
    """

    channels: OneOrMore[str] = ("*",)
    probability: Share = 1.0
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
        return self

    @property
    def kinds(self) -> list[str]:
        return [kind for kind in KINDS if getattr(self, kind) is not None and getattr(self, kind) is not False]


class Faults:
    """Faults on a set of channels. Where two give a channel the same kind, the later one holds."""

    def __init__(self, faults: Sequence[Fault], channels: Sequence[str], rate: float) -> None:
        self._rate = rate
        with within("recording.faults"):
            self._faults = [(fault, Names(channels, {}, "channel").select(fault.channels)) for fault in faults]
        self.results = tuple(f"sensor_{kind}" for kind in KINDS if any(kind in fault.kinds for fault in faults))

    def apply(self, signals: Array, rng: np.random.Generator) -> dict[str, Array]:
        """Spoil (channel, time) in place, and return each channel's values."""
        values = np.zeros((len(KINDS), len(signals)))
        for fault, channels in self._faults:
            for channel in channels[rng.random(len(channels)) < fault.probability]:
                for kind in fault.kinds:
                    values[KINDS.index(kind), channel] = value_of(getattr(fault, kind), rng)
        for channel in np.flatnonzero(values.any(axis=0)):
            gain, bias, drift, clip, resolution, dropout, dead = values[:, channel]
            read = signals[channel] * (1 + gain) + bias + drift * np.arange(signals.shape[1]) / self._rate
            if clip:
                read = read.clip(-clip, clip)
            if resolution:
                read = np.round(read / resolution) * resolution
            lost = rng.random(len(read)) < max(dropout, dead)
            signals[channel] = np.where(lost, 0.0, read)
        return {name: values[KINDS.index(name.removeprefix("sensor_"))] for name in self.results}
