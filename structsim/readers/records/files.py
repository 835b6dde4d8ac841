"""A record's file: its format, told from its content, and its channels."""

from pathlib import Path
from types import ModuleType

from structsim.errors import InputError, unknown
from structsim.readers.decoding import SIZE_LIMIT, read_text
from structsim.readers.directions import VERTICAL, direction_of, direction_of_file
from structsim.readers.records import cosmos, csmip, esm, geonet, peer, seismic, smc, text
from structsim.readers.records.channel import RecordChannel, not_acceleration
from structsim.readers.tables import number_table
from structsim.readers.text_stream import text_chunks

FORMATS = "AT2, SMC, CSMIP, COSMOS, ESM, GeoNet, K-NET, miniSEED and SAC"
# Each has `recognises(lines)` and `read(lines)`. GeoNet's files open with CSMIP's words, so it is asked first.
_TEXT_FORMATS = smc, cosmos, geonet, csmip, esm, peer
_OTHER_SUFFIXES = {".vt2": "velocity", ".dt2": "displacement"}
_HEAD = 1 << 14  # characters, which hold any of these formats' text headers


def _lines(content: str) -> list[str]:
    return content.replace("\N{NO-BREAK SPACE}", " ").lstrip("\n").splitlines() or [""]


def _text_format(lines: list[str]) -> ModuleType | None:
    return next((module for module in _TEXT_FORMATS if module.recognises(lines)), None)


def is_agency_record(path: Path) -> bool:
    """Whether a file is in one of the FORMATS. Only its start is read."""
    if seismic.format_of(path):
        return True
    try:
        head = next(text_chunks(path, _HEAD, _HEAD), "")
    except InputError:
        return False
    return _text_format(_lines(head)) is not None


def agency_channels(path: Path, inventory: Path | None, *, has_units: bool) -> list[RecordChannel]:
    """All the accelerations in a file of one of the FORMATS."""
    if path.stat().st_size > SIZE_LIMIT:
        raise InputError(f"it is past the limit of {SIZE_LIMIT // 10**6} MB for a record")
    kind = seismic.format_of(path)
    if kind:
        channels = seismic.read(path, kind, inventory, has_units=has_units)
    else:
        lines = _lines(read_text(path))
        module = _text_format(lines)
        assert module
        channels = module.read(lines)
    return [_directed(channel, path) for channel in channels]


def _directed(channel: RecordChannel, path: Path) -> RecordChannel:
    return channel._replace(direction=channel.direction or direction_of(channel.name) or direction_of_file(path.name))


def read_channel(
    path: Path, *, channel: object, column: int | str | None, inventory: Path | None, has_units: bool, dt: float | None
) -> RecordChannel:
    """One channel of a file in one of the FORMATS, or one column of plain text. The default is the first horizontal."""
    if path.suffix.lower() in _OTHER_SUFFIXES:
        raise not_acceleration(_OTHER_SUFFIXES[path.suffix.lower()])
    if is_agency_record(path):
        channels = agency_channels(path, inventory, has_units=has_units)
        return _choose(channels, column if channel is None else channel)
    content = read_text(path)
    if not content.strip():
        raise InputError("it is empty")
    try:
        table = number_table(content)
    except InputError as error:
        raise InputError(
            f"{error}. It was taken as plain columns, since the only other formats read are {FORMATS}"
        ) from None
    if channel is not None:
        raise InputError("plain text has columns, not channels; choose a column")
    found = text.read(table, column, dt)
    return found._replace(direction=found.direction or direction_of_file(path.name))


def _choose(channels: list[RecordChannel], wanted: object) -> RecordChannel:
    if wanted is None:
        return min(channels, key=lambda channel: channel.direction == VERTICAL)
    for number, channel in enumerate(channels, 1):
        if str(wanted).lower() in (str(number), channel.name.lower(), channel.sensor.lower()):
            return channel
    choices = (f"{number} ({one.name})" if one.name else number for number, one in enumerate(channels, 1))
    raise unknown("channel", wanted, choices)
