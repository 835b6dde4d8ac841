"""Lower the rate of a stream, through the same filter that simulated sensors have."""

from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers.measured.reading import RATE_TOLERANCE
from structsim.sensors.antialias import antialias_taps

_LARGEST = 2000  # term of the ratio of two rates


def resampled(blocks: Iterator[Array], rate: float, wanted: float) -> Iterator[Array]:
    """Blocks of (channel, time), less a constant. Past its two ends the recording counts as that constant."""
    if abs(rate / wanted - 1) <= RATE_TOLERANCE:
        return blocks
    if not wanted < rate <= _LARGEST * wanted:
        cause = "a lower rate lacks what it listens to" if rate < wanted else "that is too far to resample"
        raise InputError(f"it is sampled at {rate:g} Hz, and the detector expects {wanted:g} Hz; {cause}")
    return _decimated(blocks, Fraction(wanted / rate).limit_denominator(_LARGEST))


def _decimated(blocks: Iterator[Array], ratio: Fraction) -> Iterator[Array]:
    from scipy.signal import resample_poly

    up, down, taps = ratio.numerator, ratio.denominator, antialias_taps(ratio.denominator)
    margin = -(-(len(taps) // 2 // up + 1) // down) * down  # samples that the filter reaches, in whole cycles
    first = next(blocks)
    offset = first.mean(axis=1, keepdims=True)
    held = np.pad(first - offset, ((0, 0), (margin, 0)))
    for block in blocks:
        if (ready := (held.shape[1] - 2 * margin) // down * down) > 0:
            yield resample_poly(held, up, down, axis=1, window=taps)[
                :, margin // down * up : (margin + ready) // down * up
            ]
            held = held[:, ready:]
        held = np.hstack([held, block - offset])
    yield resample_poly(held, up, down, axis=1, window=taps)[:, margin // down * up :]
