"""The samples of columns that were recorded together: their rate, and the checks on them as they stream past."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from itertools import chain

import numpy as np

from structsim import units
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.readers import clocks
from structsim.readers.columns import Column
from structsim.readers.measured.contents import Contents, SampleBlock, joined
from structsim.readers.measured.mapping import Wire

RATE_TOLERANCE = 0.002  # between two loggers' clocks
_CHECKED_TOGETHER = 1 << 16  # samples; the more, the better rounded times give the rate
_OVERLAP = 4096  # samples of the block before, so that a gap between two blocks shows
_LARGEST_VALUE = 1e30  # single precision holds little more, and loggers mark missing samples so
_FEWEST_IN_BLOCK = 4  # columns, for a row to be taken as a block of samples
_LARGEST_TERM = 2000  # of the ratio of two rates; the filter's length grows with it


def same_rate(first: float, second: float) -> bool:
    return abs(first / second - 1) <= RATE_TOLERANCE


class SampleStream:
    """Some columns of one set of contents, as channels at a known rate. `blocks` gives their samples, once."""

    def __init__(
        self, contents: Contents, columns: Sequence[Column], wires: Sequence[Wire], rate: float | None
    ) -> None:
        """`rate` is the user's, which the file must not contradict."""
        self.channels = [wire.channel for wire in wires]
        self._scales = np.array([wire.scale for wire in wires])[:, None]
        if contents.rate is not None and not 0 < contents.rate < math.inf:
            raise InputError(f"it states a rate of {contents.rate:g} Hz")
        if contents.rate and rate and not same_rate(contents.rate, rate):
            raise InputError(
                f"it states {contents.rate:g} Hz, not {rate:g} Hz; leave out --rate, which is not for resampling"
            )
        rate = rate or contents.rate
        blocks = _gathered(contents.blocks(columns))
        first = next(blocks, None)
        if first is None:
            raise InputError("it has no samples")
        self._blocks = chain([first], blocks)
        self.start = contents.start
        self.first_time: float | None = None  # s, on the file's own clock
        self.time_unit = ""
        _refuse_rows_of_samples(columns, first)
        if contents.clock and first.times is not None:
            self._time_scale = clocks.time_scale(_finite(first.times), contents.clock.unit, rate)
            self.time_unit = next((name for name, scale in units.TIMES.items() if scale == self._time_scale), "ticks")
            self.first_time = float(first.times[0] * self._time_scale)
            self.start = self.start or clocks.epoch_moment(self.first_time)
            rate = self._even_rate(first, rate)
        if not rate:
            raise InputError("it has no column of times; give --rate")
        self.rate: float = rate

    def _even_rate(self, block: SampleBlock, stated: float | None) -> float:
        assert block.times is not None
        seconds = (_finite(block.times) - block.times[0]) * self._time_scale
        return clocks.even_rate(seconds, block.lines, stated)

    def blocks(self) -> Iterator[Array]:
        """(channel, time), scaled."""
        done = 0
        before: SampleBlock | None = None
        for block in self._blocks:
            values = block.values * self._scales
            is_bad = ~(np.abs(values) < _LARGEST_VALUE)
            if is_bad.any():
                sample, row = np.argwhere(is_bad.T)[0]
                raise InputError(f"{self.channels[row]} is {values[row, sample]:g} at sample {done + sample + 1}")
            if before and block.times is not None:
                self._even_rate(joined([before, block]), self.rate)
            done += values.shape[1]
            before = block.last(_OVERLAP)
            yield values


def _finite(times: Array) -> Array:
    if not np.isfinite(times).all():
        raise InputError("its times hold NaN")
    return times


def _gathered(blocks: Iterable[SampleBlock]) -> Iterator[SampleBlock]:
    waiting: list[SampleBlock] = []
    count = 0
    for block in blocks:
        waiting.append(block)
        count += block.values.shape[1]
        if count >= _CHECKED_TOGETHER:
            yield joined(waiting)
            waiting = []
            count = 0
    if waiting:
        yield joined(waiting)


def _refuse_rows_of_samples(columns: Sequence[Column], block: SampleBlock) -> None:
    """Some loggers send a packet a row. The headings show that, or else that each row runs on into the next."""
    if len(columns) < _FEWEST_IN_BLOCK or block.values.shape[1] < 2:
        return
    are_numbered = all(re.fullmatch(r"sample[\W_]*\d+", column.name, re.IGNORECASE) for column in columns)
    values = block.values[:, :_OVERLAP]
    step_down = np.abs(np.diff(values, axis=1)).mean()
    step_across = np.abs(np.diff(values, axis=0)).mean()
    step_to_next_row = np.abs(values[0, 1:] - values[-1, :-1]).mean()
    runs_on = max(step_across, step_to_next_row) < step_down / 3  # between channels, no step is smaller than that down
    if are_numbered or runs_on:
        raise InputError(
            f"each row is a block of {len(columns)} samples, and not one sample of {len(columns)} channels; "
            "save one sample a line"
        )


def _rate_ratio(rate: float, wanted: float) -> Fraction:
    if same_rate(rate, wanted):
        return Fraction(1)
    if not wanted < rate <= _LARGEST_TERM * wanted:
        cause = "a higher rate would add nothing" if rate < wanted else "that is too far"
        raise InputError(f"it is sampled at {rate:g} Hz, and cannot be resampled to {wanted:g} Hz: {cause}")
    return Fraction(wanted / rate).limit_denominator(_LARGEST_TERM)


def lowered_length(length: int, rate: float, wanted: float) -> int:
    """How many samples `at_lower_rate` gives."""
    return math.ceil(length * _rate_ratio(rate, wanted))


def at_lower_rate(values: Array, rate: float, wanted: float) -> Array:
    """(channel, time) through a filter like a simulated sensor's: flat to 0.4 of the new rate, 80 dB down from 0.5."""
    up, down = _rate_ratio(rate, wanted).as_integer_ratio()
    if up == down:
        return values
    from scipy import signal

    count, beta = signal.kaiserord(82, 0.2 / down)
    taps = signal.firwin(count // 2 * 2 + 1, 0.9 / down, window=("kaiser", beta))  # an odd count has no delay
    return np.asarray(signal.resample_poly(values, up, down, axis=1, window=taps, padtype="mean"))


def between(blocks: Iterable[Array], first: int, end: int | None) -> Iterator[Array]:
    """The samples from number `first` up to `end`, counted from 0. Nothing is read past the end."""
    done = 0
    for block in blocks:
        part = block[:, max(first - done, 0) : None if end is None else end - done]
        if part.shape[1]:
            yield part
        done += block.shape[1]
        if end is not None and done >= end:
            return
