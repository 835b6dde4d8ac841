"""Three synthetic records, for use where no real one is at hand. They come from stochastic models, with fixed seeds.

Each is a sum of wave trains: noise with the Clough-Penzien spectrum, under a gamma-shaped envelope. The near-fault
one adds the velocity pulse of Mavroeidis and Papageorgiou. The parameters are ours, and stand for no real earthquake.
"""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import unknown
from structsim.excitation.baseline import BaselineCorrection
from structsim.excitation.record import Record

_DT = 0.01  # s
_HIGH_PASS_DAMPING = 0.6  # of Clough and Penzien's second filter
_TOP = 20  # Hz: the corner of a fourth-order low-pass, well under the Nyquist frequency
_PULSE_CENTRE = 6.0  # s: when the near-fault record's shaking is strongest
_PULSE_PERIOD = 3.0  # s
_PULSE_CYCLES = 2.0


class _Train(NamedTuple):
    """One train of waves: its envelope, and its spectrum."""

    rms: float  # at its strongest, relative to the others
    start: float  # s
    rise: float  # s, from its start to its strongest
    sharpness: float  # the envelope's exponent
    frequency: float  # Hz, of the ground
    damping: float  # of the ground
    corner: float  # Hz, of the high-pass


class _Earthquake(NamedTuple):
    """The parameters of one record."""

    duration: float  # s
    pga: float  # m/s2, before any pulse
    trains: tuple[_Train, ...]
    pulse: float = 0.0  # m/s


_EARTHQUAKES = {
    "synthetic-ordinary": _Earthquake(
        duration=40,
        pga=3.0,
        trains=(
            _Train(rms=0.4, start=0.5, rise=2.5, sharpness=2, frequency=6, damping=0.5, corner=1),
            _Train(rms=1, start=2, rise=5, sharpness=2, frequency=2.5, damping=0.6, corner=0.25),
            _Train(rms=0.3, start=6, rise=10, sharpness=3, frequency=1, damping=0.4, corner=0.2),
        ),
    ),
    "synthetic-near-fault": _Earthquake(
        duration=30,
        pga=3.5,
        trains=(
            _Train(rms=0.35, start=0.5, rise=2, sharpness=2, frequency=6, damping=0.5, corner=1),
            _Train(rms=1, start=2, rise=4, sharpness=2, frequency=2.5, damping=0.6, corner=0.4),
        ),
        pulse=0.9,
    ),
    "synthetic-long-period": _Earthquake(
        duration=100,
        pga=0.8,
        trains=(
            _Train(rms=0.7, start=1, rise=16, sharpness=2, frequency=1.2, damping=0.4, corner=0.3),
            _Train(rms=1, start=12, rise=33, sharpness=6, frequency=0.25, damping=0.1, corner=0.1),
        ),
    ),
}
NAMES = tuple(_EARTHQUAKES)


def record(name: str, component: object = 1) -> Record:
    """Component 2 is an independent one at right angles, without the pulse."""
    if str(component) not in ("1", "2"):
        raise unknown("channel", component, [1, 2])
    earthquake = _EARTHQUAKES[name]
    first = str(component) == "1"
    rng = np.random.Generator(np.random.PCG64([NAMES.index(name), first]))
    time = np.arange(round(earthquake.duration / _DT)) * _DT
    motion = np.sum([_wave_train(train, time, rng) for train in earthquake.trains], axis=0)
    motion *= earthquake.pga / np.abs(motion).max()
    if first:
        motion += np.gradient(earthquake.pulse * _pulse(time - _PULSE_CENTRE), _DT)
    return Record(BaselineCorrection(len(time), _DT)(motion), _DT, name if first else f"{name}:2")


def _wave_train(train: _Train, time: Array, rng: np.random.Generator) -> Array:
    """Noise of random phases and the train's spectrum, under its envelope."""
    f = np.fft.rfftfreq(len(time), _DT)
    soil = f / train.frequency
    low = f / train.corner
    kanai_tajimi = (1 + 2j * train.damping * soil) / (1 - soil**2 + 2j * train.damping * soil)
    clough_penzien = kanai_tajimi * low**2 / (1 - low**2 + 2j * _HIGH_PASS_DAMPING * low)
    amplitude = np.abs(clough_penzien) / np.sqrt(1 + (f / _TOP) ** 8)
    noise = np.fft.irfft(amplitude * np.exp(2j * np.pi * rng.random(len(f))), len(time))
    age = np.maximum(time - train.start, 0) / train.rise
    envelope = train.rms * (age * np.exp(1 - age)) ** train.sharpness
    return envelope * noise / noise.std()


def _pulse(time: Array) -> Array:
    """A velocity around time zero: a sine under a raised cosine of height 1."""
    phase = 2 * np.pi * time / _PULSE_PERIOD
    envelope = (1 + np.cos(phase / _PULSE_CYCLES)) / 2
    return np.where(np.abs(phase) < np.pi * _PULSE_CYCLES, envelope * np.sin(phase), 0.0)
