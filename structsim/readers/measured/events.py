"""One event in several files: a folder, or a zip file, with a file for each sensor."""

import re
import zipfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from structsim.errors import InputError
from structsim.readers.clocks import seconds_since_1970
from structsim.readers.columns import named_quantity
from structsim.readers.measured.contents import Contents
from structsim.readers.measured.formats import TEXT_SUFFIXES, is_known_format, is_record, library_errors, read_file
from structsim.readers.measured.options import Options
from structsim.readers.records.channel import NotAccelerationError, RecordChannel
from structsim.readers.records.files import agency_channels
from structsim.readers.signatures import UnreadFormatError
from structsim.units import TIME

FILE_LIMIT = 10_000  # in one event
UNPACKED_LIMIT = 1_000_000_000  # bytes in a zip file. An agency's event has under 100 MB
NOTE = "a note or a hidden file"
UNREAD = "a format that is not read"
_NOTES = re.compile(
    r"(readme|licen[cs]e|notes?|thumbs|desktop)(\.\w+)?$|[.~]|__|.*\.(md|toml|json|xml|pdf|png|jpe?g|tdms_index)$",
    re.IGNORECASE,
)
_SAME_EVENT = 300.0  # s between the starts of two sensors' records, at most


class LeftOut(NamedTuple):
    """A file that is not read."""

    name: str
    reason: str


class FilePart(NamedTuple):
    """Columns that were sampled together, and the file that they are in."""

    file: Path  # relative to the event's folder
    contents: Contents


def is_note(path: Path) -> bool:
    """Whether a file's name shows that it holds no samples."""
    return bool(_NOTES.match(path.name))


def is_zip(path: Path) -> bool:
    return path.suffix.lower() == ".zip" and path.is_file()


def natural_order(path: Path) -> list[str | int]:
    """A key that puts "2.csv" before "10.csv"."""
    parts = re.split(r"(\d+)", path.as_posix().lower())
    return [int(part) if place % 2 else part for place, part in enumerate(parts)]


def unpack(path: Path, folder: Path) -> None:
    """Extract a zip file within the limits. `zipfile` keeps each member inside the folder and to its stated size."""
    with library_errors(".zip"), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        if len(members) > FILE_LIMIT:
            raise InputError(f"its {len(members):,} files are past the limit of {FILE_LIMIT:,} for one event")
        size = sum(member.file_size for member in members)
        if size > UNPACKED_LIMIT:
            raise InputError(
                f"it unpacks to {size / 1e6:,.0f} MB, past the limit of {UNPACKED_LIMIT / 1e6:,.0f} MB; "
                "unpack it yourself, and give the folder"
            )
        if len({archive.extract(member, folder) for member in members}) < len(members):
            raise InputError("it holds two files of one name; pack it again")


def read_event(folder: Path, options: Options) -> tuple[list[FilePart], list[LeftOut]]:
    """The contents of a folder's files, with a name of its own for each column, and the files that are not read."""
    names = sorted((path.relative_to(folder) for path in folder.rglob("*") if path.is_file()), key=natural_order)
    if len(names) > FILE_LIMIT:
        raise InputError(f"its {len(names):,} files are past the limit of {FILE_LIMIT:,} for one event")
    notes = {name for name in names if any(is_note(Path(part)) for part in name.parts)}
    records = {name for name in names if name not in notes and is_record(folder / name)}
    if records:  # the text files in an agency's download are its notes
        notes |= {name for name in names if name not in records and name.suffix.lower() in TEXT_SUFFIXES}
    parts: list[FilePart] = []
    left_out: list[LeftOut] = []
    for name in names:
        outcome = NOTE if name in notes else _contents_or_reason(folder, name, options)
        if isinstance(outcome, str):
            left_out.append(LeftOut(name.as_posix(), outcome))
        else:
            parts += [FilePart(name, contents) for contents in outcome]
    if not parts:
        found = "; ".join(f"{name} ({reason})" for name, reason in left_out[:5]) or "nothing"
        raise InputError(f"it holds no file of accelerations, only {found}")
    sites = list(dict.fromkeys(part.contents.site for part in parts if part.contents.site))
    if len(sites) > 1:
        raise InputError(f"it holds records of {sites[0]} and of {sites[1]}; give each event a folder of its own")
    parts, raw = _without_raw_copies(parts)
    return _named_apart(parts), [*left_out, *raw]


def _contents_or_reason(folder: Path, name: Path, options: Options) -> list[Contents] | str:
    """A file's contents, or why a sound file is of no use. A damaged one is refused."""
    if not is_known_format(folder / name):
        return UNREAD
    if not (folder / name).stat().st_size:
        return "empty"
    try:
        with library_errors(name.suffix):
            return [_with_file_quantity(contents, name) for contents in read_file(folder / name, options)]
    except NotAccelerationError as error:
        return f"{error.quantity}, not acceleration"
    except UnreadFormatError:
        return UNREAD
    except InputError as error:
        raise InputError(f"{name}: {error}") from None


def _with_file_quantity(contents: Contents, file: Path) -> Contents:
    """A phone's "Gyroscope.csv" has the same headings as its "Accelerometer.csv". Only the file's name tells."""
    quantity = named_quantity(file.stem)
    if quantity in (None, TIME):
        return contents
    columns = [column if column.quantity else replace(column, quantity=quantity) for column in contents.columns]
    return contents._replace(columns=columns)


def _without_raw_copies(parts: list[FilePart]) -> tuple[list[FilePart], list[LeftOut]]:
    """An agency gives a channel both raw and corrected. The corrected one is taken."""
    corrected = {part.contents.columns[0].name for part in parts if part.contents.corrected}
    kept = [part for part in parts if part.contents.corrected or part.contents.columns[0].name not in corrected]
    used = {part.file for part in kept}
    unused = dict.fromkeys(part.file for part in parts if part.file not in used)
    return kept, [LeftOut(file.as_posix(), "uncorrected, and there is a corrected copy") for file in unused]


def _named_apart(parts: list[FilePart]) -> list[FilePart]:
    """A column without a name, or with one that another file uses too, is named for its file."""
    if len({part.file for part in parts}) == 1:
        return parts
    uses = Counter(column.name for part in parts for column in part.contents.columns if column.is_signal)
    renamed = []
    for file, contents in parts:
        stem = file.with_suffix("").as_posix()
        is_alone = sum(column.is_signal for column in contents.columns) == 1
        columns = []
        for column in contents.columns:
            if column.is_signal and (not column.name or uses[column.name] > 1):
                name = stem if is_alone else f"{stem}/{column.name or column.number}"
                column = replace(column, name=name)
            columns.append(column)
        renamed.append(FilePart(file, contents._replace(columns=columns)))
    return renamed


def holds_one_event(paths: list[Path]) -> bool:
    """Whether a folder's files are agency records from the sensors of one event, and not each a run of its own."""
    if any(path.is_dir() or is_zip(path) for path in paths):
        return False
    channels = (channel for path in paths for channel in _first_channel(path))
    first = next(channels, None)
    if first is None:
        return False
    has_other_sensor = False
    for channel in channels:
        if not _are_one_event(first, channel):
            return False
        has_other_sensor = has_other_sensor or channel.sensor != first.sensor
        if has_other_sensor and first.start:
            break  # the event's reader compares the other starts
    return has_other_sensor


def _first_channel(path: Path) -> list[RecordChannel]:
    """Empty unless the file is a record of accelerations. Any fault in it is named when it is read in earnest."""
    try:
        with library_errors(path.suffix):
            return agency_channels(path, None, has_units=True)[:1] if is_record(path) else []
    except InputError:
        return []


def _are_one_event(first: RecordChannel, second: RecordChannel) -> bool:
    if first.start and second.start:
        return abs(seconds_since_1970(first.start) - seconds_since_1970(second.start)) <= _SAME_EVENT
    return first.site == second.site
