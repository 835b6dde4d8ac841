"""What makes two studies the same one: all that decides a run's content, and nothing of where or how it was written."""

import dataclasses
import hashlib
import json
from collections.abc import Iterator, Mapping
from enum import Enum
from functools import cached_property
from pathlib import PurePath
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy import sparse

from structsim.arrays import Array
from structsim.excitation.base import Excitation
from structsim.excitation.stages import Stages
from structsim.model.structure import Structure
from structsim.solvers.step_choice import FINE
from structsim.studies.keys import CONDITIONS, part_of_study, split_key
from structsim.studies.study import without_folders
from structsim.studies.variants import Variants

# Numbers are rounded, so that the last digits of another machine's arithmetic do not count.
_GIVEN_BITS = 40  # of what the user gave: twelve digits
_ASSEMBLED_BITS = 24  # of a frame's matrices, which have many more entries that could round the other way
_DIGITS = 16  # hexadecimal, in a digest
_NUMBERS = float, int, np.floating, np.integer, np.bool_

Digests = dict[str, str]


def structure_digest(structure: Structure) -> str:
    """Of all its data but its name. A field that is added to a structure, or to any part of one, counts by itself."""
    sparse_bits = _ASSEMBLED_BITS if structure.frame else _GIVEN_BITS
    return _Digester(sparse_bits).digest(dataclasses.replace(structure, name=""))


def excitation_digest(excitation: Excitation | Stages) -> str:
    """Of all its settings, and of the records or forces that they point to."""
    return _Digester().digest([excitation.model_dump(mode="json", exclude_none=True), excitation.digest()])


class _Digester:
    """Walks any data. Lists and tuples count alike, as do 1 and 1.0, and a field that is None counts as absent."""

    def __init__(self, sparse_bits: int = _GIVEN_BITS) -> None:
        self._sparse_bits = sparse_bits
        # Thousands of members share a few sections. Each is kept here with its result, so that no id is used twice.
        self._walked: dict[int, tuple[Any, Any]] = {}

    def digest(self, value: Any) -> str:
        return hashlib.sha256(repr(self._plain(value)).encode()).hexdigest()[:_DIGITS]

    def _plain(self, value: Any) -> Any:
        """The value as nested lists of text."""
        if value is None:
            return None
        if isinstance(value, str):
            return str(value)
        if isinstance(value, _NUMBERS):
            return format(float(value) + 0.0, ".12g")  # adding zero turns -0.0 into 0.0
        if id(value) not in self._walked:
            self._walked[id(value)] = value, self._compound(value)
        return self._walked[id(value)][1]

    def _compound(self, value: Any) -> Any:
        if isinstance(value, bytes):
            return value.hex()
        if isinstance(value, np.ndarray):
            return self._array(value, _GIVEN_BITS)
        if isinstance(value, list | tuple | range) and not hasattr(value, "_fields"):
            return [self._plain(item) for item in value]
        if isinstance(value, Mapping):
            return [[self._plain(key), self._plain(item)] for key, item in value.items()]
        if isinstance(value, set | frozenset):
            return sorted(map(self.digest, value))
        if isinstance(value, Enum | PurePath):
            return value.name
        if sparse.issparse(value):
            return self._matrix(value)
        fields = _fields(value)
        return [[name, self._plain(fields[name])] for name in sorted(fields) if fields[name] is not None]

    def _array(self, array: Array, bits: int) -> Any:
        if array.dtype.kind not in "fiub":
            return self._plain(array.tolist())
        mantissas, exponents = np.frexp(array.astype(np.float64))
        rounded = np.ldexp(np.round(np.ldexp(mantissas, bits)), exponents - bits) + 0.0
        return [array.shape, hashlib.sha256(rounded.astype("<f8").tobytes()).hexdigest()]

    def _matrix(self, matrix: Any) -> Any:
        tidy = sparse.csr_array(matrix, copy=True)
        tidy.sum_duplicates()
        tidy.eliminate_zeros()
        places = [self._array(part, _GIVEN_BITS) for part in (tidy.indptr, tidy.indices)]
        return [self._plain(tidy.shape), places, self._array(tidy.data, self._sparse_bits)]


def _fields(value: Any) -> Mapping[str, Any]:
    """An object's data, without what it has worked out and cached."""
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields}
    if isinstance(value, tuple):
        return value._asdict()  # type: ignore[attr-defined]
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    cached = {name for name in vars(value) if isinstance(getattr(type(value), name, None), cached_property)}
    return {name: item for name, item in vars(value).items() if name not in cached}


def digests(variants: Variants) -> Digests:
    """Of the study's structure and excitation, and of each swept value whose label does not say all about it."""
    study = variants.study
    found = {
        "structure": structure_digest(study.healthy),
        "excitation": excitation_digest(study.load.resolved(study.healthy)),
    }
    # A file may hold more than one setting takes from it, such as another column. So each combination counts.
    for name, point in _combinations(variants, "excitation"):
        found[name] = excitation_digest(variants.part("excitation", point))
    swept_files = bool(variants.choices(0, "structure") and study.structure_files)
    if swept_files:
        for name, point in _combinations(variants, "structure"):
            found[name] = structure_digest(variants.part("structure", point))
    for name, key, place in _values_in_words(variants):
        part = part_of_study(key)
        if part == "structure" and not swept_files:
            found[name] = structure_digest(variants.alone(part, key, place))
        elif part not in ("structure", "excitation", *CONDITIONS):
            found[name] = _Digester().digest(variants.lists[key][place])
    return found


def first_digests(variants: Variants) -> Digests:
    """The digests as files of results version 1 hold them. They leave out some data, such as the coordinates."""
    study = variants.study
    found = {"structure": study.healthy.digest(), "excitation": study.load.resolved(study.healthy).digest()}
    for name, key, place in _values_in_words(variants):
        if (part := split_key(key)[0]) in ("structure", "excitation"):
            found[name] = variants.alone(part, key, place).digest()
    return found


def _combinations(variants: Variants, part: str) -> Iterator[tuple[str, int]]:
    """Each combination of the swept values that bear on one part of the study: its name, and a point that has it."""
    sweep = variants.study.sweep
    if not sweep or not variants.choices(0, part):
        return
    points = {variants.choices(point, part): point for point in range(sweep.size)}
    for choices, point in points.items():
        yield sweep.name_of(choices), point


def _values_in_words(variants: Variants) -> Iterator[tuple[str, str, int]]:
    """The name, key and place of each swept value that is no number."""
    sweep = variants.study.sweep
    if not sweep:
        return
    for key, labels in sweep.labels.items():
        for place, label in enumerate(labels):
            if isinstance(label, str):
                yield f"{key} = {label}", key, place


@dataclasses.dataclass(frozen=True)
class Identity:
    """A study as its dataset's attributes describe it."""

    study: Mapping[str, Any]
    digests: Mapping[str, str]
    in_opensees: bool

    def difference_from(self, earlier: "Identity") -> str:
        """The first key that differs, or "" if this study has the earlier one's settings.

        It may have other numbers of runs, more scenarios, and other swept values.
        """
        before = earlier._settings()
        now = self._settings()
        now["scenarios"] = {name: value for name, value in now["scenarios"].items() if name in before["scenarios"]}
        if key := _first_difference(before, now):
            return key
        swept = (name for name, digest in self.digests.items() if earlier.digests.get(name, digest) != digest)
        return next(swept, "")

    def _settings(self) -> dict[str, Any]:
        settings = {"scenarios": {}, **self.study, "solver": "opensees" if self.in_opensees else "newmark"}
        settings.pop("runs", None)
        settings.setdefault("step", FINE)  # where a file states none, no run chose its own
        sweep = settings.get("sweep", {})
        changed = [split_key(key) for key in (*sweep, *settings.get("vary", ()))]
        # A structure counts by what it is, however it was written down. But a key of its table that does nothing as
        # the table stands may do something once another is swept or varied.
        if not any(key[0] == "structure" and len(key) > 1 for key in changed):
            settings["structure"] = {}
        for part in ("structure", "excitation"):
            settings[part] = {**without_folders(settings.get(part, {})), "": self.digests.get(part)}
        settings["sweep"] = {key: "swept" if isinstance(value, list) else value for key, value in sweep.items()} or None
        settings["the order of the swept keys"] = _overlapping(list(sweep))
        return settings


def _overlapping(keys: list[str]) -> str:
    """The pairs of keys of which one lies within the other, in their order. The later key overrides the earlier."""
    paths = [split_key(key) for key in keys]
    pairs = [(first, second) for place, first in enumerate(paths) for second in paths[place + 1 :]]
    return json.dumps(sorted((a, b) for a, b in pairs if a[: len(b)] == b[: len(a)]))


def _first_difference(before: Any, now: Any, key: str = "") -> str:
    if not (isinstance(before, dict) and isinstance(now, dict)):
        return "" if before == now else key.strip(".")
    for name in {**now, **before}:
        if difference := _first_difference(before.get(name), now.get(name), f"{key}.{name}"):
            return difference
    return ""
