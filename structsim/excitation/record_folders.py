"""The records in a folder that a study names."""

import logging
from pathlib import Path

from structsim.errors import InputError, within
from structsim.excitation.reading import RecordFile
from structsim.excitation.record import Record
from structsim.readers.directions import VERTICAL, direction_of_file
from structsim.readers.records.channel import NotAccelerationError

_BESIDE_RECORDS = (".xml", ".md", ".pdf")  # files that come in a download, and are not records

_log = logging.getLogger(__name__)


def files_in(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=lambda path: path.name)


def records_in(folder: RecordFile, *, vertical: bool, units: str | None, dt: float | None) -> list[Record]:
    """A folder's horizontal records, or else its vertical ones. Every other file is named in a warning.

    A record whose file tells no direction counts as horizontal, unless verticals are wanted and none says that it is.
    """
    records: dict[str, Record] = {}
    reasons: dict[str, str] = {}
    for path in files_in(folder.path):
        if path.name.startswith((".", "_")) or path.suffix.lower() in _BESIDE_RECORDS or not path.is_file():
            reasons[path.name] = "not a record"
        elif not vertical and direction_of_file(path.name) == VERTICAL:
            reasons[path.name] = VERTICAL
        else:
            file = folder.model_copy(update={"path": path})
            with within(path):
                try:
                    records[path.name] = file.record_of(file.stored_channel(), units=units, dt=dt)
                except NotAccelerationError as error:
                    reasons[path.name] = error.quantity
    upright = {name for name, record in records.items() if record.direction == VERTICAL}
    if not vertical:
        reasons |= dict.fromkeys(upright, VERTICAL)
    elif upright:
        reasons |= dict.fromkeys(records.keys() - upright, "not vertical")
    passed_over = ", ".join(f"{name} ({reason})" for name, reason in sorted(reasons.items()))
    kept = [record for name, record in records.items() if name not in reasons]
    if not kept:
        only = f", only {passed_over}" if reasons else ""
        raise InputError(f"{folder.path}: the folder holds no records{only}")
    if reasons:
        _log.warning("%s: passed over %s", folder.path, passed_over)
    return kept
