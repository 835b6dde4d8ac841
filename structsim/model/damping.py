"""Classical damping: one ratio in every mode, or Rayleigh's."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.settings import Count, Number, PlainOr, Positive, Settings

Ratio = Annotated[Number, Field(ge=0, lt=1)]  # of critical damping: 2% is 0.02


class Rayleigh(Settings):
    """C = a M + b K, which gives `ratio` at two frequencies (Hz) or in two modes (counted from 1)."""

    ratio: Ratio
    frequencies: tuple[Positive, Positive] | None = None
    modes: tuple[Count, Count] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        self.one_of("frequencies", "modes")
        return self

    def coefficients(self, first: float, second: float) -> tuple[float, float]:
        """a and b, for two frequencies in Hz."""
        low, high = 2 * np.pi * first, 2 * np.pi * second
        return 2 * self.ratio * low * high / (low + high), 2 * self.ratio / (low + high)


Damping = PlainOr[Ratio, Rayleigh]
