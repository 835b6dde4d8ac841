"""From a study's values to JSON data and arrays. What JSON has no form for is an object whose key "$" names it."""

import math
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.excitation import synthetic
from structsim.excitation.base import Excitation
from structsim.excitation.combined import Combined
from structsim.excitation.kinds import KINDS
from structsim.excitation.reading import RecordFile
from structsim.excitation.record import Record
from structsim.excitation.stages import Stage, Stages
from structsim.excitation.targets import SpectrumTable
from structsim.model.structure import Structure
from structsim.settings import Settings
from structsim.studies.sharing.classes import PARTS, SETTINGS, is_users
from structsim.studies.sharing.files import StudyFiles
from structsim.studies.sharing.records import RecordRecipe
from structsim.studies.sharing.structures import fields_of, structure_data
from structsim.studies.sweep import Labelled

TAG = "$"


class Encoder:
    """InputError says what cannot be stored."""

    def __init__(self, files: StudyFiles) -> None:
        self._files = files
        self.arrays: list[Array] = []
        self.shared: list[Any] = []  # each set of settings once, since thousands of members have a few sections
        self._places: dict[int, tuple[Any, int]] = {}  # in `shared`. The value is kept so that no id is used twice

    def table(self, value: Any) -> Any:
        """Settings as the user wrote them, in which any text may name a file."""
        if isinstance(value, str):
            return value and (self._files.name(Path(value)) or value)
        if isinstance(value, Labelled):
            return {TAG: "Labelled", "value": self.table(value.value), "label": self(value.label)}
        if isinstance(value, dict) and (kind := KINDS.get(str(value.get("kind")).lower())) and is_users(kind):
            return self._users(kind, {key: item for key, item in value.items() if key != "kind"})
        return self._collection(value, self.table) if type(value) in (dict, list, tuple) else self(value)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {TAG: "float", "value": str(value)}
        if value is None or isinstance(value, str | int | float):
            return value
        name = type(value).__name__
        if PARTS.get(name) is type(value):
            return self._tagged(name, fields_of(value))
        if isinstance(value, Settings):
            return self._settings(value)
        if isinstance(value, Mapping | list | tuple | range):
            return self._collection(value, self)
        if isinstance(value, np.ndarray):
            return self._array(value)
        if sparse.issparse(value):
            return self._matrix(value)
        if isinstance(value, Structure):
            return self._tagged("Structure", structure_data(value))
        if isinstance(value, Record):
            return self._record(value)
        if isinstance(value, os.PathLike):
            return self._path(Path(value))
        return self._foreign(value)

    def _tagged(self, name: str, fields: Mapping[str, Any]) -> dict[str, Any]:
        return {TAG: name, **{key: self(item) for key, item in fields.items()}}

    @staticmethod
    def _collection(value: Any, encoded: Any) -> Any:
        if isinstance(value, list):
            return list(map(encoded, value))
        if not isinstance(value, Mapping):
            return {TAG: "tuple", "items": list(map(encoded, value))}
        if TAG not in value and all(isinstance(key, str) for key in value):
            return {key: encoded(item) for key, item in value.items()}
        keys = [key.item() if isinstance(key, np.generic) else key for key in value]
        if not all(isinstance(key, str | int | float) for key in keys):
            raise InputError("a table has keys that are neither text nor numbers")
        return {TAG: "dict", "keys": keys, "values": list(map(encoded, value.values()))}

    def _settings(self, value: Settings) -> Any:
        """Loads become the tables of a study file, so that --set treats them alike, and no record is read too soon."""
        kind = type(value)
        if is_users(kind):
            return self._users(kind, value.given)
        if isinstance(value, Combined):
            return self(list(value.loads))
        if isinstance(value, Stages):
            return self(list(value.stages))
        if isinstance(value, Excitation):
            return self({"kind": kind.model_fields["kind"].default, **value.given})
        if isinstance(value, Stage | RecordFile):
            return self(value.given)
        if SETTINGS.get(kind.__name__) is not kind:
            return self._foreign(value)
        if id(value) not in self._places:
            keys = value.given
            if isinstance(value, SpectrumTable):  # it already holds its file's values
                keys.pop("source", None)
            self.shared.append(self._tagged(kind.__name__, keys))
            self._places[id(value)] = value, len(self.shared) - 1
        return {TAG: "shared", "number": self._places[id(value)][1]}

    def _users(self, kind: type, keys: dict[str, Any]) -> Any:
        return self._tagged("own", {"name": kind.__name__, "module": kind.__module__, "keys": keys})

    def _array(self, array: Array) -> Any:
        if array.dtype.hasobject:  # NumPy would pickle it
            return self._tagged("objects", {"shape": list(array.shape), "items": array.ravel().tolist()})
        self.arrays.append(np.asarray(array))
        return {TAG: "array", "number": len(self.arrays) - 1, "writeable": array.flags.writeable}

    def _matrix(self, matrix: Sparse) -> Any:
        """Its entries keep their order, which decides the last bit of a sum."""
        if matrix.format == "csr":
            arrays = {"data": matrix.data, "indices": matrix.indices, "indptr": matrix.indptr}
            return self._tagged("csr", {"shape": list(matrix.shape), **arrays})
        entries = matrix.tocoo()
        arrays = {"data": entries.data, "row": entries.row, "column": entries.col}
        return self._tagged("coo", {"shape": list(matrix.shape), **arrays})

    def _record(self, record: Record) -> Any:
        if record.files:
            return self._tagged("RecordRecipe", RecordRecipe.of(record)._asdict())
        fields = fields_of(record)
        del fields["files"], fields["steps"]
        return self._tagged("Record", fields)

    def _path(self, path: Path) -> str:
        if name := self._files.name(path):
            return name
        if path.name not in synthetic.NAMES:
            raise InputError(f"it names {path.name}, which is not among the files that it has read")
        return path.name

    def _foreign(self, value: Any) -> Any:
        import pandas as pd

        if value is pd.NA:
            return None
        if isinstance(value, pd.DataFrame):
            return self(value.to_dict("records"))
        if hasattr(value, "__array__"):  # a Series or a tensor, which the study reads as an array
            return self._array(np.asarray(value))
        raise InputError(f"it holds a {type(value).__name__}, which has no stored form; give plain numbers or arrays")
