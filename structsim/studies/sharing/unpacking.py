"""From a dataset's archive back to a study."""

import hashlib
import io
import json
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.settings import Folder, note_input, relative_to
from structsim.studies.sharing.decoding import Decoder
from structsim.studies.sharing.files import NamedRecord, find_records, inside
from structsim.studies.sharing.packing import ARRAY_ENTRY, FILES_FOLDER, SETTINGS_ENTRY
from structsim.studies.sharing.records import RecordRecipe
from structsim.studies.study import texts_in
from structsim.studies.sweep import Labelled

_SIZE_LIMIT = 4 << 30  # bytes, unpacked. A few megabytes of an archive could otherwise fill the memory or the disk
_SYMPTOMS = (
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    ArithmeticError,
    AttributeError,
    LookupError,
    MemoryError,
    RuntimeError,
    TypeError,
    ValueError,
)


@contextmanager
def as_damage() -> Iterator[None]:
    """Whatever an edited archive makes the code stumble over, the user is told the same thing."""
    try:
        yield
    except InputError:
        raise
    except _SYMPTOMS as error:
        symptom = " ".join(f"{type(error).__name__}: {error}".split())
        raise InputError(f"its stored study is damaged or was edited ({symptom}); get a sound copy") from None


@cache
def _scratch() -> tempfile.TemporaryDirectory[str]:
    """It lasts as long as the process, since any part of a study may read its file again."""
    return tempfile.TemporaryDirectory(prefix="structsim-")


def sealed_folder(content: bytes) -> Folder:
    """A folder for the files of one stored study, which can read no others."""
    return Folder(Path(_scratch().name, hashlib.sha256(content).hexdigest()[:16]), {}, sealed=True)


class Archive:
    """Use it within `as_damage`."""

    def __init__(self, content: bytes, dataset: Path, records: Path | None) -> None:
        self._zipped = zipfile.ZipFile(io.BytesIO(content))
        if sum(entry.file_size for entry in self._zipped.infolist()) > _SIZE_LIMIT:
            raise InputError(f"its stored study is past the limit of {_SIZE_LIMIT >> 30} GB")
        self._content = json.loads(self._zipped.read(SETTINGS_ENTRY))
        self._dataset = dataset
        self._records = records
        self.folder = sealed_folder(content)
        for entry in self._zipped.namelist():
            if entry.startswith(FILES_FOLDER):
                self._put(entry.removeprefix(FILES_FOLDER), self._zipped.read(entry))

    def keys(self, *, without: tuple[str, ...] = ()) -> dict[str, Any]:
        """As a study file's, but for the objects among them."""
        decoder = Decoder(self._content["shared"], self._array)
        with relative_to(self.folder):
            return {key: decoder(data) for key, data in self._content["study"].items() if key not in without}

    def _array(self, number: int) -> Array:
        return np.asarray(np.load(io.BytesIO(self._zipped.read(ARRAY_ENTRY.format(number))), allow_pickle=False))

    def with_records(self, keys: dict[str, Any], folder: Folder) -> dict[str, Any]:
        """Its keys, which may have been changed, with the records in place. They are sought only if any is named."""
        records = [NamedRecord(**record) for record in self._content["records"]]
        names = {str(path) for record in records for path in (record.name, PurePosixPath(record.name).parent)}
        loads = [keys.get(key) for key in ("excitation", "stages", "sweep")]
        if names.intersection(texts_in(loads)) - folder.elsewhere.keys():
            for name, path in find_records(records, self._dataset, self._records).items():
                note_input(path)
                self._put(name, path.read_bytes())  # a record's name, and its direction, come from its file's
        return dict(_with_records(keys))

    def _put(self, name: str, content: bytes) -> None:
        path = self.folder.path / inside(name)
        if not (path.is_file() and path.read_bytes() == content):  # an earlier load's study still counts on its time
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _with_records(value: Any) -> Any:
    """Nested settings, with a record in the place of each recipe."""
    if isinstance(value, RecordRecipe):
        return value.made()
    if isinstance(value, Labelled):
        return value._replace(value=_with_records(value.value))
    if isinstance(value, dict):
        return {key: _with_records(item) for key, item in value.items()}
    return type(value)(_with_records(item) for item in value) if type(value) in (list, tuple) else value
