"""What a user may say about measured files."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from structsim.errors import InputError
from structsim.readers.measured.mapping import ChannelMap, channel_map
from structsim.settings import NonNegative, Number, Positive, Settings, listed

Rate = Annotated[Number, Field(ge=0.01, le=1e7)]  # Hz


def _names(value: Any) -> Any:
    """Channels as a list, as numbers, or as one text with commas. None of them means all."""
    if value is None:
        return None
    names = [name.strip() for item in listed(value) for name in str(item).split(",")]
    return [name for name in names if name] or None


class Options(Settings):
    """How to read measured files.

    rate: Hz, for files without times, or whose times state no unit.
    units: for columns that do not state them, or "unknown".
    map: a TOML file or a dict that ties columns to channels.
    variable: the sheet, variable or TDMS group, where there are several.
    channels: those to take, by name, by pattern or by number. The default is every acceleration.
    start, end: the part to take, in seconds from the first sample.
    inventory: the StationXML file for miniSEED or SAC counts, unless it lies beside them.
    """

    rate: Rate | None = None
    units: str | None = None
    map: Path | Mapping[str, Any] | None = None
    variable: str | None = None
    channels: Annotated[tuple[str, ...] | None, BeforeValidator(_names)] = None
    start: NonNegative | None = None
    end: Positive | None = None
    inventory: Path | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.start and self.end and self.end <= self.start:
            raise InputError(f"end ({self.end:g} s) should come after start ({self.start:g} s)")
        return self

    @cached_property
    def ties(self) -> ChannelMap | None:
        return None if self.map is None else channel_map(self.map)

    @property
    def files(self) -> tuple[Path, ...]:
        """The files that the options name, which no output may replace."""
        return tuple(path for path in (self.map, self.inventory) if isinstance(path, Path))
