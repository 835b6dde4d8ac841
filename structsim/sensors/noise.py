"""Sensor noise."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.settings import NonNegative, Number, Settings

LOUDEST_NOISE = 4  # times the signal. A larger figure is surely a percentage


class SensorNoise(Settings):
    noise: Annotated[NonNegative, Field(le=LOUDEST_NOISE)] = 0.0  # a share of the largest channel's RMS: 20% is 0.2
    snr: Annotated[Number, Field(ge=-40, le=200)] | None = None  # dB, of each channel

    @model_validator(mode="after")
    def _one_measure(self) -> Self:
        if self.noise and self.snr is not None:
            raise InputError("give only one of noise and snr")
        return self


def add_noise(
    signals: Array, rng: np.random.Generator, *, share: float = 0.0, snr: float | None = None, rms: Array | None = None
) -> None:
    """Add independent Gaussian noise to (channel, time), in place.

    share: its RMS on every channel, as a share of the largest channel's RMS.
    snr: instead, each channel's own signal-to-noise ratio in dB.
    rms: each channel's, if it is already known.
    """
    if share or snr is not None:
        from structsim.kernels.gaussian import add_gaussian  # only now, since it loads numba
        from structsim.kernels.statistics import row_rms

        rms = row_rms(signals) if rms is None else rms
        deviations = np.full(len(rms), share * rms.max()) if snr is None else rms * 10 ** (-snr / 20)
        add_gaussian(rng, signals, deviations)
