"""A file that HDF5 can change without ever leaving it half-changed.

New data goes straight to the end, where nothing yet points to it. Changes to what the file already held wait in memory.
A commit writes them to a journal and only then to the file, so a crash leaves either the old state or the journal.

The journal holds each page as it was and as it will be. It is replayed only into a file that has the length and the
pages which the commit found, so it never harms another file that has taken the name, such as a backup.
"""

import io
import math
import os
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from structsim.output.files import beside

_PAGE = 4096  # bytes
_WITNESSES = 16  # pages, spread over the file, that a journal holds only to recognise it
_CHECKSUM = struct.Struct("<I")  # of the rest of the journal
_LENGTH = struct.Struct("<Q")  # of the file, when the commit began
_CHANGE = struct.Struct(f"<Q{_PAGE}s{_PAGE}s")


class _PageChange(NamedTuple):
    page: int
    before: bytes
    after: bytes


class _Overlap(NamedTuple):
    """The part of a stretch of bytes that lies in one page."""

    page: int
    in_page: slice
    in_stretch: slice


def journal_of(path: Path) -> Path:
    return beside(path, "journal")


def recover(path: Path) -> None:
    """Finish a commit that was cut short. A journal that was itself cut short has changed nothing."""
    if changes := _journaled_changes(path):
        with path.open("r+b") as file:
            for change in changes:
                file.seek(change.page * _PAGE)
                file.write(change.after)
    journal_of(path).unlink(missing_ok=True)


def is_mid_commit(path: Path) -> bool:
    """Whether a commit has begun on this very file, and has not ended."""
    return bool(_journaled_changes(path))


def _journaled_changes(path: Path) -> list[_PageChange]:
    """The changes in the file's journal. There are none if it is missing, cut short or another file's."""
    try:
        content = journal_of(path).read_bytes()
        length_now = path.stat().st_size
    except FileNotFoundError:
        return []
    body = content[_CHECKSUM.size :]
    whole = content.startswith(_CHECKSUM.pack(zlib.crc32(body))) and len(body) % _CHANGE.size == _LENGTH.size
    if not whole:
        return []
    (length,) = _LENGTH.unpack_from(body)
    pages = [_PageChange(*fields) for fields in _CHANGE.iter_unpack(body[_LENGTH.size :])]
    changes = [change for change in pages if change.after != change.before]
    longest = max([length, *((change.page + 1) * _PAGE for change in changes)])  # a replay writes whole pages
    if not length <= length_now <= longest:
        return []
    with path.open("rb") as file:
        ours = all(_is_between(_read(file, change.page * _PAGE, _PAGE), change) for change in pages)
    return changes if ours else []


def _is_between(found: bytes, change: _PageChange) -> bool:
    """Whether a page is as before, as after, or partly each, as a write that was cut short leaves it."""
    if found in (change.before, change.after):
        return True
    now, before, after = (np.frombuffer(page, np.uint8) for page in (found, change.before, change.after))
    return bool(((now == before) | (now == after)).all())


def _read(file: Any, start: int, length: int) -> bytes:
    """With zeros past the end of the file."""
    file.seek(start)
    return bytes(file.read(length)).ljust(length, b"\0")


class Journaled(io.RawIOBase):
    """The file object to hand to h5py.

    HDF5 does not recover from a failed write, so the error is kept for `check`, and writing goes on in memory.
    """

    def __init__(self, path: Path) -> None:
        recover(path)
        self._path = path
        self._file = path.open("r+b", buffering=0)
        self._size = os.fstat(self._file.fileno()).st_size  # as HDF5 sees it
        self._committed_size = self._size
        self._position = 0  # where HDF5 is
        self._cursor: int | None = None  # where the last write left the real file
        self._error: OSError | None = None
        self._pages: dict[int, bytearray] = {}  # changed since the last commit

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}
        self._position = origins[whence] + offset
        return self._position

    def truncate(self, size: int | None = None) -> int:
        """It only ever grows the file, since the committed state may still need the end."""
        if size and size > self._size:
            self.seek(size - 1)
            self.write(b"\0")
        return self._size

    def readinto(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        view[:] = self._stored(self._position, len(view))
        for page, in_page, in_stretch in _overlaps(self._position, len(view)):
            if page in self._pages:
                view[in_stretch] = self._pages[page][in_page]
        self._position += len(view)
        return len(view)

    def _stored(self, start: int, length: int) -> bytes:
        self._cursor = None
        return _read(self._file, start, length)

    def write(self, buffer: Any) -> int:
        view = memoryview(buffer).cast("B")
        start = self._position
        committed_end = math.ceil(self._committed_size / _PAGE) * _PAGE
        held = min(max(committed_end - start, 0), len(view))  # bytes that wait in memory
        if held < len(view) and not self._error:
            self._write_through(start + held, view[held:])
        if self._error:
            held = len(view)
        for page, in_page, in_stretch in _overlaps(start, held):
            if page not in self._pages:
                self._pages[page] = bytearray(self._stored(page * _PAGE, _PAGE))
            self._pages[page][in_page] = view[in_stretch]
        self._position += len(view)
        self._size = max(self._size, self._position)
        return len(view)

    def _write_through(self, start: int, rest: memoryview) -> None:
        end = start + len(rest)
        try:
            if self._cursor != start:  # each call to the system means waiting for the interpreter again
                self._file.seek(start)
            while rest:
                rest = rest[self._file.write(rest) :]
            self._cursor = end
        except OSError as error:
            self._error = OSError(error.errno, error.strerror, str(self._path))

    def check(self) -> None:
        """Raise the error of any write that failed."""
        if self._error:
            raise self._error

    def commit(self) -> None:
        """Make every change so far part of the file."""
        self.check()
        try:
            journal_of(self._path).write_bytes(self._journal())
            recover(self._path)
        except OSError as error:
            self._error = OSError(error.errno, error.strerror, str(self._path))
            raise self._error from None
        self._pages = {}
        self._committed_size = self._size

    def _journal(self) -> bytes:
        length = os.fstat(self._file.fileno()).st_size
        witnesses = np.linspace(0, length // _PAGE, _WITNESSES).astype(int).tolist()
        parts = [_LENGTH.pack(length)]
        for page in sorted({*self._pages, *witnesses}):
            before = self._stored(page * _PAGE, _PAGE)
            parts.append(_CHANGE.pack(page, before, self._pages.get(page, before)))
        body = b"".join(parts)
        return _CHECKSUM.pack(zlib.crc32(body)) + body

    def close(self) -> None:
        """Drops what is not committed."""
        if hasattr(self, "_file"):
            self._file.close()

    def __exit__(self, kind: object, *_: object) -> None:
        """Commits, unless the block ended in an error and may have left HDF5 in the middle of a change."""
        with self._file:
            if not kind:
                self.commit()


def _overlaps(start: int, length: int) -> Iterator[_Overlap]:
    """For each page that a stretch of bytes touches."""
    if not length:
        return
    end = start + length
    for page in range(start // _PAGE, math.ceil(end / _PAGE)):
        page_start = page * _PAGE
        low = max(start, page_start)
        high = min(end, page_start + _PAGE)
        yield _Overlap(page, slice(low - page_start, high - page_start), slice(low - start, high - start))
