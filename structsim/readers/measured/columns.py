"""What every reader of measured files gives."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from structsim.arrays import Array


class Block(NamedTuple):
    """Consecutive samples."""

    values: Array  # (column, time)
    times: Array | None  # s
    lines: Array | None  # of a text file


class Columns(NamedTuple):
    """A file's columns of samples, without any of times or row numbers."""

    headings: list[str]  # as written, with any unit; empty where there is none
    numbers: list[int]  # in the file, counted from 1
    units: str | None  # that the file states for all of them
    rate: float | None  # that it states
    blocks: Callable[[Sequence[int]], Iterator[Block]]  # of the columns at these places in `headings`
