"""What every reader of measured files gives."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.readers.columns import Column

BLOCK = 1 << 17  # samples taken at a time from an array: few enough to stay in the cache, enough to hide the overhead


class SampleBlock(NamedTuple):
    """Consecutive samples."""

    values: Array  # (column, time)
    times: Array | None = None  # in the unit of their column
    lines: Array | None = None  # of a text file

    def last(self, count: int) -> "SampleBlock":
        times = None if self.times is None else self.times[-count:]
        lines = None if self.lines is None else self.lines[-count:]
        return SampleBlock(self.values[:, -count:], times, lines)


def joined(blocks: Sequence[SampleBlock]) -> SampleBlock:
    times = [block.times for block in blocks if block.times is not None]
    lines = [block.lines for block in blocks if block.lines is not None]
    return SampleBlock(
        np.concatenate([block.values for block in blocks], axis=1),
        np.concatenate(times) if times else None,
        np.concatenate(lines) if lines else None,
    )


class Contents(NamedTuple):
    """Columns that were sampled together. Most files are one such set; each channel of a record is its own."""

    columns: list[Column]  # all of them, with any of times
    blocks: Callable[[Sequence[Column]], Iterator[SampleBlock]]  # the samples of some of them
    clock: Column | None = None  # the column that gives the blocks' times
    rate: float | None = None  # Hz, if the file states it
    start: datetime | None = None  # of the first sample, if the file states it
    corrected: bool = True  # False for an agency's raw volume
    site: str = ""  # the earthquake and the station, of a record that names them in place of a start
