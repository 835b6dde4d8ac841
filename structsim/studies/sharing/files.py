"""The files that a stored study reads: its own are copied, and earthquake records are only named, with their hashes."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Annotated

from pydantic import AfterValidator

from structsim.errors import InputError
from structsim.settings import Folder, Settings, Whole, files_at, noted_inputs, was_input

_LISTED = 20  # records in a message; the archive lists them all


def inside(name: str) -> str:
    """A stored file's name, which must not lead out of the folder that it counts from, on any system."""
    path = PureWindowsPath(name)  # it takes both kinds of slash
    if path.anchor or ".." in path.parts:
        raise InputError(f"the name {name!r} leads out of its folder")
    return name


class NamedRecord(Settings):
    """A file of other people's."""

    name: Annotated[str, AfterValidator(inside)]
    size: Whole  # bytes
    sha256: str

    def is_at(self, path: Path) -> bool:
        """Only a file of the right size is opened."""
        with suppress(OSError):
            return path.is_file() and path.stat().st_size == self.size and _sha256(path) == self.sha256
        return False


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class StudyFiles:
    """Gathers a study's files under names that show nothing of the machine above the study's folder."""

    def __init__(self, folder: Folder, records: Iterable[Path]) -> None:
        self._folder = folder
        self._unchanged = set(noted_inputs())
        self._folder_names: dict[Path, PurePosixPath] = {}
        self._records = dict.fromkeys(records)
        self._record_folders = {path.parent for path in self._records}
        self.copied: dict[str, bytes] = {}

    def name(self, written: Path) -> str | None:
        """The stored name of a file or a folder as the study gives it, or None if the study has read nothing there."""
        path = self._folder.path_of(written).absolute()
        if path in self._record_folders:
            return self._folder_name(path).as_posix()
        if not was_input(path):
            return None
        name = self._name(path)
        if path not in self._records:
            self.copied[name] = path.read_bytes()
        return name

    @property
    def records(self) -> list[NamedRecord]:
        return [
            NamedRecord(name=self._name(path), size=path.stat().st_size, sha256=_sha256(path)) for path in self._records
        ]

    def _name(self, path: Path) -> str:
        if was_input(path) and path not in self._unchanged:
            raise InputError(f"{path.name} was changed or removed after it was read")
        return inside((self._folder_name(path.parent) / path.name).as_posix())

    def _folder_name(self, folder: Path) -> PurePosixPath:
        if folder not in self._folder_names:
            name = self._path_below(folder)
            number = 0
            while name is None or name in self._folder_names.values():
                number += 1
                name = PurePosixPath(f"elsewhere-{number}")
            self._folder_names[folder] = name
        return self._folder_names[folder]

    def _path_below(self, folder: Path) -> PurePosixPath | None:
        """From the study's folder, without any steps up."""
        if not folder.is_relative_to(self._folder.path):
            return None
        return PurePosixPath(*(part for part in folder.relative_to(self._folder.path).parts if part != ".."))


def find_records(records: Sequence[NamedRecord], dataset: Path, folder: Path | None) -> dict[str, Path]:
    """Each record's file, by its stored name. InputError lists those that are nowhere."""
    if folder and not folder.is_dir():
        raise InputError(f"the records' folder {folder} is not a folder")
    home = dataset.absolute().parent
    by_size: dict[int, list[Path]] = {}
    for path in (*_files_under(folder), *files_at(home)):
        with suppress(OSError):
            by_size.setdefault(path.stat().st_size, []).append(path)
    hashes: dict[Path, str] = {}
    found = {}
    faults = []
    for record in records:
        places = home / record.name, Path(record.name)
        if match := next(filter(record.is_at, places), None) or _renamed(record, by_size, hashes):
            found[record.name] = match
        else:
            nearby = (path for paths in by_size.values() for path in paths)
            faults.append(_fault(record, [*places, *nearby]))
    if faults:
        more = [f"and {len(faults) - _LISTED} more"] if len(faults) > _LISTED else []
        summary = f"a dataset names its earthquake records and does not hold them. Of its {len(records)} files:"
        advice = "Put them beside the dataset, or name their folder with generate's --records (records= in Python)"
        raise InputError("\n  ".join([summary, *faults[:_LISTED], *more]) + f"\n{advice}")
    return found


def _files_under(folder: Path | None) -> Iterator[Path]:
    for parent, _, names in os.walk(folder) if folder else ():
        yield from filter(Path.is_file, (Path(parent, name) for name in sorted(names)))


def _renamed(record: NamedRecord, by_size: dict[int, list[Path]], hashes: dict[Path, str]) -> Path | None:
    """A file of any name that has its content. Many records may be of one size, so `hashes` keeps those found."""
    for path in by_size.get(record.size, ()):
        with suppress(OSError):
            if path not in hashes:
                hashes[path] = _sha256(path)
            if hashes[path] == record.sha256:
                return path
    return None


def _fault(record: NamedRecord, paths: Iterable[Path]) -> str:
    name = PurePosixPath(record.name).name
    namesake = next((path for path in paths if path.name == name and path.is_file()), None)
    state = f"differs from {namesake}" if namesake else "is missing"
    return f"{record.name} {state} (it has {record.size:,} bytes, and the SHA-256 {record.sha256})"
