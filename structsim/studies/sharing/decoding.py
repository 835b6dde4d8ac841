"""The inverse of `encoding`. It builds only the listed classes, each with its checks."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.errors import InputError, within
from structsim.excitation.record import Record
from structsim.studies.sharing.classes import PARTS, SETTINGS, users_class
from structsim.studies.sharing.encoding import TAG
from structsim.studies.sharing.records import RecordRecipe
from structsim.studies.sharing.structures import part_from, structure_from
from structsim.studies.sweep import Labelled


class Decoder:
    def __init__(self, shared: list[Any], array: Callable[[int], Array]) -> None:
        self._shared = shared
        self._built: dict[int, Any] = {}
        self._read_array = array
        self._makers: dict[str, Callable[..., Any]] = {
            "float": lambda value: float(value),
            "tuple": lambda items: tuple(items),
            "dict": lambda keys, values: dict(zip(keys, values, strict=True)),
            "array": self._array,
            "objects": lambda shape, items: np.fromiter(items, object).reshape(shape),
            "csr": _csr,
            "coo": lambda shape, data, row, column: sparse.coo_array((data, (row, column)), shape=tuple(shape)),
            "shared": self._shared_settings,
            "own": lambda name, module, keys: users_class(name, module)(**keys),
            "Labelled": Labelled,
            "Record": Record,
            "RecordRecipe": RecordRecipe,  # `unpacking` makes the record, once it has found the file
            "Structure": lambda **data: structure_from(data),
        }

    def __call__(self, data: Any) -> Any:
        if isinstance(data, list):
            return list(map(self, data))
        if not isinstance(data, dict):
            return data
        fields = {key: self(item) for key, item in data.items() if key != TAG}
        return self._made(data[TAG], fields) if TAG in data else fields

    def _made(self, name: str, fields: dict[str, Any]) -> Any:
        if name in self._makers:
            return self._makers[name](**fields)
        if name in PARTS:
            return part_from(PARTS[name], fields)
        if name not in SETTINGS:
            raise InputError(f"it holds a {name!r}, which this release cannot build; a later one may have made it")
        with within(name):
            return SETTINGS[name](**fields)

    def _shared_settings(self, number: int) -> Any:
        if number not in self._built:
            self._built[number] = self(self._shared[number])
        return self._built[number]

    def _array(self, number: int, writeable: bool) -> Array:
        array = self._read_array(number)
        array.flags.writeable = writeable
        return array


def _csr(shape: list[int], data: Array, indices: Array, indptr: Array) -> Sparse:
    matrix = sparse.csr_array((data, indices, indptr), shape=tuple(shape))
    matrix.check_format(full_check=True)  # SciPy's compiled loops trust the indices
    return matrix
