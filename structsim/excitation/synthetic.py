"""Three synthetic records, for use where no real one is at hand. They come from stochastic models, with fixed seeds.

Each is a sum of wave trains: noise with the Clough-Penzien spectrum, under a gamma-shaped envelope. The near-fault
one adds the velocity pulse of Mavroeidis and Papageorgiou. The parameters are ours, and stand for no real earthquake.
"""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import unknown
from structsim.excitation.baseline import Baseline
from structsim.excitation.record import Record

_DT = 0.01  # s


class _Train(NamedTuple):
    rms: float  # at its strongest, relative to the others
    start: float  # s
    rise: float  # s, from its start to its strongest
    sharpness: float
    frequency: float  # Hz, of the ground
    damping: float  # of the ground
    corner: float  # Hz, of the high-pass


class _Model(NamedTuple):
    duration: float  # s
    pga: float  # m/s2, before any pulse
    trains: tuple[_Train, ...]
    pulse: float = 0.0  # m/s


_MODELS = {
    "synthetic-ordinary": _Model(
        40,
        3.0,
        (_Train(0.4, 0.5, 2.5, 2, 6, 0.5, 1), _Train(1, 2, 5, 2, 2.5, 0.6, 0.25), _Train(0.3, 6, 10, 3, 1, 0.4, 0.2)),
    ),
    "synthetic-near-fault": _Model(
        30, 3.5, (_Train(0.35, 0.5, 2, 2, 6, 0.5, 1), _Train(1, 2, 4, 2, 2.5, 0.6, 0.4)), 0.9
    ),
    "synthetic-long-period": _Model(
        100, 0.8, (_Train(0.7, 1, 16, 2, 1.2, 0.4, 0.3), _Train(1, 12, 33, 6, 0.25, 0.1, 0.1))
    ),
}
NAMES = tuple(_MODELS)


def record(name: str, component: object = 1) -> Record:
    """Component 2 is an independent one at right angles, without the pulse."""
    if str(component) not in ("1", "2"):
        raise unknown("channel", component, [1, 2])
    model, first = _MODELS[name], str(component) == "1"
    rng = np.random.Generator(np.random.PCG64([NAMES.index(name), first]))
    time = np.arange(round(model.duration / _DT)) * _DT
    motion = np.sum([_wave_train(train, time, rng) for train in model.trains], axis=0)
    motion *= model.pga / np.abs(motion).max()
    if first:
        motion += np.gradient(model.pulse * _pulse(time - 6.0, period=3.0, cycles=2.0), _DT)
    return Record(Baseline(len(time), _DT)(motion), _DT, name if first else f"{name}:2")


def _wave_train(train: _Train, time: Array, rng: np.random.Generator) -> Array:
    f = np.fft.rfftfreq(len(time), _DT)
    soil, low = f / train.frequency, f / train.corner
    ground = (1 + 2j * train.damping * soil) / (1 - soil**2 + 2j * train.damping * soil)
    amplitude = np.abs(ground * low**2 / (1 - low**2 + 1.2j * low)) / np.sqrt(1 + (f / 20) ** 8)
    noise = np.fft.irfft(amplitude * np.exp(2j * np.pi * rng.random(len(f))), len(time))
    age = np.maximum(time - train.start, 0) / train.rise
    return train.rms * (age * np.exp(1 - age)) ** train.sharpness * noise / noise.std()


def _pulse(time: Array, period: float, cycles: float) -> Array:
    phase = 2 * np.pi * time / period
    return np.where(np.abs(phase) < np.pi * cycles, (1 + np.cos(phase / cycles)) / 2 * np.sin(phase), 0.0)
