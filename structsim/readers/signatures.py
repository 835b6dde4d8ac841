"""Well-known formats that are not read, told by their first bytes."""

from pathlib import Path

from structsim.errors import InputError

_SIGNATURES = {
    b"\xd0\xcf\x11\xe0": "an old Excel workbook (save it as .xlsx)",
    b"PK\x03\x04": "a zip file or a workbook",
    b"\x1f\x8b": "a gzip file (unpack it)",
    b"%PDF": "a PDF document",
    b"\x89HDF": "an HDF5 file",
    b"RIFF": "a WAV file",
    b"KMI": "a Kinemetrics EVT file",
    b'"TOB': "one of Campbell's binary files (convert it to TOA5)",
}


class UnreadFormatError(InputError):
    """A file that may well be sound, but is of a kind that is not read."""


def refuse_other_formats(path: Path) -> None:
    """Call a file by its name if it is of a well-known kind that is not read."""
    with path.open("rb") as file:
        start = file.read(max(map(len, _SIGNATURES)))
    for signature, name in _SIGNATURES.items():
        if start.startswith(signature):
            raise UnreadFormatError(f"it is {name}, and that format is not read here")
