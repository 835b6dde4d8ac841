"""One measured file, checked as it streams past."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.errors import InputError, within
from structsim.readers.clocks import even_rate
from structsim.readers.measured import binary, text
from structsim.readers.measured.columns import Block
from structsim.readers.measured.mapping import ChannelMap, channel_map, wiring
from structsim.settings import Number, Settings

READERS = {
    **dict.fromkeys((".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm"), text.text_columns),
    **dict.fromkeys((".xlsx", ".xlsm"), text.excel_columns),
    **dict.fromkeys((".uff", ".unv"), binary.uff_columns),
    ".mat": binary.matlab_columns,
    ".npy": binary.npy_columns,
}
RATE_TOLERANCE = 0.002  # between two loggers' clocks
_CHANNEL_LIMIT = 4096
_BLOCK = 1 << 16  # samples whose times are checked together


class Options(Settings):
    """rate: Hz, for files without times.  units: for files that do not state them, or "unknown".

    map: a TOML file or a dict that ties columns to channels.  variable: the sheet or variable, where there are several.
    """

    rate: Annotated[Number, Field(ge=0.01, le=1e7)] | None = None
    units: str | None = None
    map: Path | Mapping[str, Any] | None = None
    variable: str | None = None

    @cached_property
    def ties(self) -> ChannelMap | None:
        return None if self.map is None else channel_map(self.map)


class Measurement:
    """A file's channels, rate and units. `blocks` then gives its samples, once."""

    def __init__(self, path: Path, options: Options) -> None:
        self.path, ties = path, options.ties
        path.open("rb").close()  # for the system's own words
        with self._reading():
            if path.suffix.lower() not in READERS:
                raise InputError(
                    f"measured files end in {', '.join(READERS)}"
                    + "; save it as .xlsx" * (path.suffix.lower() == ".xls")
                )
            columns = READERS[path.suffix.lower()](path, options.variable)
            if len(columns.headings) > _CHANNEL_LIMIT:
                raise InputError(
                    f"{len(columns.headings):,} columns are past the limit of {_CHANNEL_LIMIT:,}; save one sample a "
                    "line"
                )
            places, self.channels, self._scales, self.units = wiring(columns, ties, options.units)
            blocks = _gathered(columns.blocks(places))
            first, rate = next(blocks), options.rate or columns.rate
            if columns.rate is not None and not abs(columns.rate / (rate or np.nan) - 1) <= RATE_TOLERANCE:
                raise InputError(
                    f"it states {columns.rate:g} Hz" + (f", not {options.rate:g} Hz" if options.rate else "")
                )
            if first.times is None and not (rate and 0 < rate < np.inf):
                raise InputError("it has no column of times; give --rate")
            self.rate: float = rate if first.times is None else even_rate(_finite_times(first), first.lines, rate)  # type: ignore[assignment]
            self._blocks = chain([first], blocks)

    def blocks(self) -> Iterator[Array]:
        """(channel, time), in `units`."""
        done, last = 0, None
        with self._reading():
            for block in self._blocks:
                values = block.values * np.array(self._scales)[:, None]
                if (bad := ~(np.abs(values) < 1e30)).any():
                    sample, channel = np.argwhere(bad.T)[0]
                    raise InputError(
                        f"{self.channels[channel]} is {values[channel, sample]:g} at sample {done + sample + 1}"
                    )
                if last and block.times is not None:
                    joined = _joined([last, block])
                    even_rate(_finite_times(joined), joined.lines, self.rate)
                done, last = done + values.shape[1], Block(*(None if x is None else x[..., -4096:] for x in block))  # type: ignore[arg-type]
                yield values

    @contextmanager
    def _reading(self) -> Iterator[None]:
        with within(self.path):
            try:
                yield
            except (InputError, MemoryError):
                raise
            except ImportError as error:
                raise InputError(f'it needs {error.name}; in the checkout, run: pip install ".[formats]"') from None
            except Exception as error:  # each library raises its own kinds
                raise InputError(f"it cannot be read as a {self.path.suffix} file: {error}") from None


def _finite_times(block: Block) -> Array:
    assert block.times is not None
    if not np.isfinite(block.times).all():
        raise InputError("its times hold NaN")
    return block.times


def _joined(blocks: list[Block]) -> Block:
    return Block(*(None if parts[0] is None else np.concatenate(parts, axis=-1) for parts in zip(*blocks, strict=True)))  # type: ignore[arg-type]


def _gathered(blocks: Iterator[Block]) -> Iterator[Block]:
    waiting: list[Block] = []
    for block in blocks:
        waiting.append(block)
        if sum(one.values.shape[1] for one in waiting) >= _BLOCK:
            yield _joined(waiting)
            waiting = []
    if waiting:
        yield _joined(waiting)
