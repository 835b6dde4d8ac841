"""A file that HDF5 can change without ever leaving it half-changed.

New data goes straight to the end, where nothing yet points to it. Changes to what the file already held wait in memory.
A commit writes them to a journal and only then to the file, so a crash leaves either the old state or the journal.
"""

import io
import os
import struct
import zlib
from pathlib import Path
from typing import Any

_PAGE = 4096
_HEAD = struct.Struct("<IQ")  # the checksum of the rest, and the file's inode
_PLACE = struct.Struct("<Q")  # before each page


def journal_of(path: Path) -> Path:
    return path.with_name(f".{path.name[:100]}.journal")


def recover(path: Path) -> None:
    """Finish a commit that was cut short. A journal that was itself cut short has changed nothing."""
    journal = journal_of(path)
    if not journal.exists():
        return
    content = journal.read_bytes()
    if path.exists() and content[: _HEAD.size] == _HEAD.pack(zlib.crc32(content[_HEAD.size :]), path.stat().st_ino):
        with path.open("r+b") as file:
            for start in range(_HEAD.size, len(content), _PLACE.size + _PAGE):
                file.seek(_PLACE.unpack_from(content, start)[0] * _PAGE)
                file.write(content[start + _PLACE.size : start + _PLACE.size + _PAGE])
    journal.unlink()


class Journaled(io.RawIOBase):
    """HDF5 does not recover from a failed write, so the error is kept for `check`, and writing goes on in memory."""

    def __init__(self, path: Path) -> None:
        recover(path)
        self._path, self._file = path, path.open("r+b", buffering=0)
        status = os.fstat(self._file.fileno())
        self._size, self._kept, self._inode = status.st_size, status.st_size, status.st_ino
        self._position, self._cursor = 0, -1  # where HDF5 is, and where the last write left the real file
        self._error: OSError | None = None
        self._pages: dict[int, bytearray] = {}

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def truncate(self, size: int | None = None) -> int:
        if size and size > self._size:
            self.seek(size - 1)
            self.write(b"\0")
        return self._size

    def readinto(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self._position
        view[:] = self._stored(start, len(view))
        for page, inside, outside in _spans(start, len(view)):
            if page in self._pages:
                view[outside] = self._pages[page][inside]
        self._position += len(view)
        return len(view)

    def _stored(self, start: int, length: int) -> bytes:
        self._file.seek(start)
        self._cursor = -1
        return self._file.read(length).ljust(length, b"\0")

    def write(self, buffer: Any) -> int:
        view, start = memoryview(buffer).cast("B"), self._position
        held = len(view) if self._error else min(max(-(-self._kept // _PAGE) * _PAGE - start, 0), len(view))
        try:
            rest = view[held:]
            if rest and self._cursor != start + held:  # each call to the system means waiting for the interpreter again
                self._file.seek(start + held)
            while rest:
                rest = rest[self._file.write(rest) :]
                self._cursor = start + len(view) - len(rest)
        except OSError as error:
            self._error, held = OSError(error.errno, error.strerror, str(self._path)), len(view)
        for page, inside, outside in _spans(start, held):
            if page not in self._pages:
                self._pages[page] = bytearray(self._stored(page * _PAGE, _PAGE))
            self._pages[page][inside] = view[outside]
        self._position += len(view)
        self._size = max(self._size, self._position)
        return len(view)

    def check(self) -> None:
        if self._error:
            raise self._error

    def commit(self) -> None:
        self.check()
        content = b"".join(_PLACE.pack(page) + data for page, data in self._pages.items())
        try:
            journal_of(self._path).write_bytes(_HEAD.pack(zlib.crc32(content), self._inode) + content)
            recover(self._path)
        except OSError as error:
            self._error = OSError(error.errno, error.strerror, str(self._path))
            raise self._error from None
        self._pages, self._kept = {}, self._size

    def close(self) -> None:
        """Drops what is not committed."""
        if hasattr(self, "_file"):
            self._file.close()

    def __exit__(self, kind: object, *_: object) -> None:
        """Commits, unless the block ended in an error and may have left HDF5 in the middle of a change."""
        with self._file:
            if not kind:
                self.commit()


def _spans(start: int, length: int) -> list[tuple[int, slice, slice]]:
    """For each page that a stretch of bytes touches: its number, and the overlap in the page and in the stretch."""
    spans = []
    for page in range(start // _PAGE, -(-(start + length) // _PAGE) if length else 0):
        low, high = max(start, page * _PAGE), min(start + length, (page + 1) * _PAGE)
        spans.append((page, slice(low - page * _PAGE, high - page * _PAGE), slice(low - start, high - start)))
    return spans
