"""From bytes to text."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from structsim.errors import InputError
from structsim.readers.signatures import UnreadFormatError, refuse_other_formats

if TYPE_CHECKING:
    from charset_normalizer import CharsetMatch

SIZE_LIMIT = 100_000_000  # bytes of a file that is held whole
SAVE_AS = "save it as CSV UTF-8"
_NOT_TEXT = f"its format is not read here: it is not text in UTF-8, UTF-16 or Windows-1252; if it is a table, {SAVE_AS}"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # those that Excel saves
# The library favours prose, and a table is none. With these, an encoding is judged by whether it decodes every byte.
_ANY_TEXT: dict[str, Any] = {"steps": 1, "chunk_size": 1, "threshold": 100.0, "preemptive_behaviour": False}


def decoded(content: bytes) -> "CharsetMatch":
    """The library's reading of some bytes. Its `str` is their text."""
    from charset_normalizer import from_bytes

    match = from_bytes(content, cp_isolation=_ENCODINGS, **_ANY_TEXT).best()
    if match is None:
        raise UnreadFormatError(_NOT_TEXT)
    return match


def without_padding(text: str) -> str:
    """Loggers fill a file's last block with zeros. Anywhere else, a zero shows that the file is binary."""
    text = text.rstrip("\0\x1a")
    if "\0" in text:
        raise UnreadFormatError(_NOT_TEXT)
    return text


def read_text(path: Path) -> str:
    """A whole file, with its lines ended by "\\n"."""
    if path.stat().st_size > SIZE_LIMIT:
        raise InputError(f"it is past the limit of {SIZE_LIMIT // 10**6} MB for a text file")
    refuse_other_formats(path)
    text = str(decoded(path.read_bytes()))
    return without_padding(text.replace("\r\n", "\n").replace("\r", "\n"))
