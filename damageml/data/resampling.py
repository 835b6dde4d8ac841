"""Lower the rate of a stream, through the same filter that simulated sensors have."""

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers.measured.reading import RATE_TOLERANCE
from structsim.sensors.antialias import antialias_taps

_LARGEST_TERM = 2000  # of the ratio of two rates; the filter's length grows with it


def check_rate(rate: float, wanted: float) -> None:
    """Refuse a rate that cannot be brought to the wanted one."""
    if _agree(rate, wanted) or wanted < rate <= _LARGEST_TERM * wanted:
        return
    cause = "a lower rate lacks what it listens to" if rate < wanted else "that is too far to resample"
    raise InputError(f"it is sampled at {rate:g} Hz, and the detector expects {wanted:g} Hz; {cause}")


def resampled(blocks: Iterator[Array], rate: float, wanted: float) -> Iterator[Array]:
    """Blocks of (channel, time), less a constant. Past its two ends the recording counts as that constant."""
    check_rate(rate, wanted)
    if _agree(rate, wanted):
        return blocks
    return _decimated(blocks, Fraction(wanted / rate).limit_denominator(_LARGEST_TERM))


def _agree(rate: float, wanted: float) -> bool:
    return abs(rate / wanted - 1) <= RATE_TOLERANCE


def _decimated(blocks: Iterator[Array], ratio: Fraction) -> Iterator[Array]:
    """A cycle is `down` samples in and `up` samples out. Whole cycles pass once the filter's reach is all at hand."""
    from scipy.signal import resample_poly  # it is slow to import, and most recordings do not need it

    up, down = ratio.as_integer_ratio()
    taps = antialias_taps(down)
    margin = math.ceil((len(taps) // 2 // up + 1) / down)  # cycles that the filter reaches to each side
    first = next(blocks, None)
    if first is None:
        return
    offset = first.mean(axis=1, keepdims=True)
    held = np.pad(first - offset, ((0, 0), (margin * down, 0)))
    for block in blocks:
        ready = held.shape[1] // down - 2 * margin
        if ready > 0:
            yield resample_poly(held, up, down, axis=1, window=taps)[:, margin * up : (margin + ready) * up]
            held = held[:, ready * down :]
        held = np.hstack([held, block - offset])
    yield resample_poly(held, up, down, axis=1, window=taps)[:, margin * up :]
