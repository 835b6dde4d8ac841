"""Text that may be too long to hold whole."""

from collections.abc import Iterator
from pathlib import Path

from structsim.errors import InputError
from structsim.readers.decoding import SAVE_AS, decoded, without_padding
from structsim.readers.signatures import refuse_other_formats

_SAMPLE = 1 << 20  # bytes that give the file's encoding
_LONGEST_LINE = 1 << 22  # characters
_BYTE_ORDER_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"


def text_chunks(path: Path, first_size: int, size: int) -> Iterator[str]:
    """A file of any length, in chunks of whole lines that have about so many characters."""
    refuse_other_formats(path)
    with path.open("rb") as file:
        sample = file.read(_SAMPLE + 1)
    encoding = decoded(_whole_characters(sample)).encoding
    with path.open(encoding=encoding) as file:
        wanted = first_size
        try:
            while text := file.read(wanted):
                rest_of_line = file.readline(_LONGEST_LINE)
                if len(rest_of_line) == _LONGEST_LINE:
                    raise InputError("a line is too long to be a row of samples; save one sample a line")
                yield without_padding((text + rest_of_line).removeprefix(_BYTE_ORDER_MARK))
                wanted = size
        except UnicodeDecodeError:
            raise InputError(f"it starts as {encoding} text, but does not go on so; {SAVE_AS}") from None


def _whole_characters(sample: bytes) -> bytes:
    """A longer file's start, cut before an ASCII byte at an even place, where no encoding is within a character."""
    if len(sample) <= _SAMPLE:
        return sample
    end = next((place for place in range(_SAMPLE, 0, -2) if sample[place] < 0x80), _SAMPLE)
    return sample[:end]
