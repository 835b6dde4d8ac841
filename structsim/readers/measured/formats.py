"""Which reader a measured file needs."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from structsim import units
from structsim.errors import InputError
from structsim.readers.columns import Column
from structsim.readers.measured import binary, labview, tdms, text
from structsim.readers.measured.contents import Contents
from structsim.readers.measured.options import Options
from structsim.readers.records import files as records
from structsim.readers.records.channel import RecordChannel
from structsim.readers.signatures import UnreadFormatError, refuse_other_formats

TEXT_SUFFIXES = ".csv", ".tsv", ".txt", ".dat", ".asc"
_RECORD_SUFFIXES = ".txt", ".dat", ".asc"  # that agencies use too
# By suffix. A record in an agency's format is told from its content.
READERS: dict[str, Callable[[Path, Options], list[Contents]]] = {
    **dict.fromkeys(TEXT_SUFFIXES, text.read_delimited),
    ".lvm": labview.read_lvm,
    ".tdms": tdms.read_tdms,
    **dict.fromkeys((".xlsx", ".xlsm"), text.read_excel),
    **dict.fromkeys((".uff", ".unv"), binary.read_uff),
    ".mat": binary.read_mat,
    ".npy": binary.read_npy,
}


def is_record(path: Path) -> bool:
    """Whether a file is in an agency's format."""
    suffix = path.suffix.lower()
    return (suffix in _RECORD_SUFFIXES or suffix not in READERS) and records.is_agency_record(path)


def is_known_format(path: Path) -> bool:
    """Whether a file in a folder is to be read. Text under any other suffix is read only when it is named itself."""
    return path.suffix.lower() in READERS or (path.is_file() and is_record(path))


def read_file(path: Path, options: Options) -> list[Contents]:
    if is_record(path):
        channels = records.agency_channels(path, options.inventory, has_units=bool(options.units))
        return [_from_record(channel, number) for number, channel in enumerate(channels, 1)]
    if path.suffix.lower() in READERS:
        return READERS[path.suffix.lower()](path, options)
    refuse_other_formats(path)
    try:
        return text.read_delimited(path, options)
    except UnreadFormatError:
        raise UnreadFormatError(
            f"its format is not read here. Measured files are columns of text, end in {', '.join(READERS)}, "
            f"or are records in the formats {records.FORMATS}"
        ) from None


def _from_record(channel: RecordChannel, number: int) -> Contents:
    if not len(channel.values):
        raise InputError("it has no samples")
    if channel.units:
        channel.check_peak(channel.units)
    name = channel.sensor or channel.name
    component = "" if channel.name in name else channel.name
    column = Column(
        number=channel.number or number,
        heading=name,
        name=name,
        unit=channel.units,
        quantity=units.kind(channel.units) or units.ACCELERATION,
        direction=channel.direction,
        remark=", ".join(filter(None, [component, channel.location])),
    )
    rate = float(f"{1 / channel.dt:.7g}") if channel.dt else None  # SAC keeps its step in single precision
    contents = binary.from_arrays({column: channel.values})
    return contents._replace(rate=rate, start=channel.start, corrected=channel.corrected, site=channel.site)


@contextmanager
def library_errors(suffix: str) -> Iterator[None]:
    """Turn whatever a format's library raises into an InputError."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except ImportError as error:
        raise InputError(f'it needs {error.name}; in the checkout, run: pip install ".[formats]"') from None
    except Exception as error:  # each library raises its own kinds
        raise InputError(f"it cannot be read as a {suffix} file: {error}") from None
