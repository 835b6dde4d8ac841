"""Values that are drawn for each run."""

import math
from statistics import NormalDist
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from structsim.errors import InputError
from structsim.settings import NonNegative, Number, PlainOr, Positive, Settings

LOAD, NOISE, CONDITIONS, DAMAGE, FAULTS = range(5)
_TAIL = 1e-6  # the share that is cut off at each end, which is past 4.75 deviations


def random_stream(seed: int, stream: int) -> np.random.Generator:
    """One of a run's independent generators: LOAD, NOISE, CONDITIONS, DAMAGE or FAULTS."""
    words = np.frombuffer(seed.to_bytes(16, "little"), "<u4")  # NumPy is slow to split a long integer itself
    return np.random.Generator(np.random.SFC64(np.random.SeedSequence(words, spawn_key=[stream])))


class Distribution(Settings):
    """A value that each run draws for itself. Give one of the four keys, in the unit of the value.

    Attributes:
        uniform: (low, high).
        normal: (mean, deviation).
        lognormal: (median, deviation of the logarithm).
        choice: Values that are equally likely.

    Example:
        ```python
        import structsim as ss

        speed = ss.Distribution(uniform=(3, 12))
        wind = ss.Wind(speed=speed)
        print(speed.quantile(0.5))
        ```
    """

    uniform: tuple[Number, Number] | None = None
    normal: tuple[Number, NonNegative] | None = None
    lognormal: tuple[Positive, Annotated[NonNegative, Field(le=10)]] | None = None
    choice: Annotated[tuple[Number, ...], Field(min_length=1)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.one_of("uniform", "normal", "lognormal", "choice")
        if self.uniform and self.uniform[0] > self.uniform[1]:
            raise InputError("uniform takes [low, high], in that order")
        return self

    def quantile(self, share: float) -> float:
        """The value under which that share of draws falls. Normal tails stop at 4.75 deviations."""
        if self.uniform:
            low, high = self.uniform
            return low + share * (high - low)
        if self.choice:
            place = min(int(share * len(self.choice)), len(self.choice) - 1)
            return sorted(self.choice)[place]
        deviations = NormalDist().inv_cdf(min(max(share, _TAIL), 1 - _TAIL))
        if self.normal:
            mean, deviation = self.normal
            return mean + deviation * deviations
        assert self.lognormal
        median, log_deviation = self.lognormal
        return median * math.exp(log_deviation * deviations)

    def draw(self, rng: np.random.Generator) -> float:
        """One value, from a NumPy generator."""
        return self.quantile(rng.random())

    @property
    def bulk(self) -> tuple[float, float]:
        """The ends of a bounded distribution, or twice the middle of one with tails."""
        if self.uniform or self.choice:
            return self.quantile(0), self.quantile(1)
        median = self.quantile(0.5)
        return median, median


def value_of(setting: Any, rng: np.random.Generator) -> Any:
    """A draw, if the setting is a Distribution."""
    return setting.draw(rng) if isinstance(setting, Distribution) else setting


def lowest(setting: float | Distribution) -> float:
    """The least that a setting can be drawn as."""
    return setting.quantile(0) if isinstance(setting, Distribution) else setting


def highest(setting: float | Distribution) -> float:
    """The most that a setting can be drawn as."""
    return setting.quantile(1) if isinstance(setting, Distribution) else setting


def _above_zero(setting: Any) -> Any:
    if lowest(setting) <= 0:
        raise InputError("could be drawn as zero or less; use a positive range, or lognormal")
    return setting


def _not_negative(setting: Any) -> Any:
    if lowest(setting) < 0:
        raise InputError("could be drawn below zero; use a range from zero up, or lognormal")
    return setting


# A number, or a Distribution that each run draws it from.
PositiveDraw = Annotated[PlainOr[Positive, Distribution], AfterValidator(_above_zero)]
NonNegativeDraw = Annotated[PlainOr[NonNegative, Distribution], AfterValidator(_not_negative)]
