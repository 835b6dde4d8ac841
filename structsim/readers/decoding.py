"""From bytes to text, and the names of formats that are not text."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from structsim.errors import InputError

SIZE_LIMIT = 100_000_000  # bytes of a file that is held whole
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that Excel saves
# The library favours prose, and a table is none. With these, an encoding is judged by whether it decodes every byte.
_ANY_TEXT: dict[str, Any] = {"steps": 1, "chunk_size": 1, "threshold": 100.0, "preemptive_behaviour": False}
_SAMPLE = 1 << 20  # bytes that give a streamed file's encoding
_LONGEST_LINE = 1 << 22  # characters
_SAVE_AS = "save it as CSV UTF-8"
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


def _encoding(content: bytes) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=_ENCODINGS, **_ANY_TEXT).best()
    if match is None:
        raise _not_text()
    return match.encoding


def _not_text() -> UnreadFormatError:
    return UnreadFormatError(
        f"its format is not read here: it is not text in UTF-8, UTF-16 or Windows-1252; if it is a table, {_SAVE_AS}"
    )


def refuse_other_formats(path: Path) -> None:
    """Call a file by its name if it is of a well-known kind that is not read."""
    with path.open("rb") as file:
        start = file.read(max(map(len, _SIGNATURES)))
    for signature, name in _SIGNATURES.items():
        if start.startswith(signature):
            raise UnreadFormatError(f"it is {name}, and that format is not read here")


def _plain(text: str) -> str:
    """Text without the marks and the padding at a file's ends."""
    text = text.removeprefix("\N{ZERO WIDTH NO-BREAK SPACE}").rstrip("\0\x1a")
    if "\0" in text:
        raise _not_text()
    return text


def read_text(path: Path) -> str:
    """A whole file, with its lines ended by "\\n"."""
    if path.stat().st_size > SIZE_LIMIT:
        raise InputError(f"it is past the limit of {SIZE_LIMIT // 10**6} MB for a text file")
    refuse_other_formats(path)
    content = path.read_bytes()
    return _plain(io.TextIOWrapper(io.BytesIO(content), _encoding(content)).read())


def text_chunks(path: Path, first_size: int, size: int) -> Iterator[str]:
    """A file of any length, in chunks of whole lines that have about so many characters."""
    refuse_other_formats(path)
    with path.open("rb") as file:
        sample = file.read(_SAMPLE + 1)
    encoding = _encoding(_whole_characters(sample))
    with path.open(encoding=encoding) as file:
        wanted = first_size
        try:
            while text := file.read(wanted):
                rest_of_line = file.readline(_LONGEST_LINE)
                if len(rest_of_line) == _LONGEST_LINE:
                    raise InputError("a line is too long to be a row of samples; save one sample a line")
                yield _plain(text + rest_of_line)
                wanted = size
        except UnicodeDecodeError:
            raise InputError(f"it starts as {encoding} text, but does not go on so; {_SAVE_AS}") from None


def _whole_characters(sample: bytes) -> bytes:
    """A longer file's start, cut before an ASCII byte at an even place, where no encoding is within a character."""
    if len(sample) <= _SAMPLE:
        return sample
    end = next((place for place in range(_SAMPLE, 0, -2) if sample[place] < 0x80), _SAMPLE)
    return sample[:end]
