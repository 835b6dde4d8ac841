"""Write a dataset, run by run."""

import math
import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Any, NamedTuple, Self

import h5py
import numpy as np

from structsim.arrays import Array
from structsim.dataset.format import FORMAT, LABELS, OK, PENDING, TEXT, VARIABLES, VERSION, Variable, text_checksum
from structsim.dataset.journal import Journaled
from structsim.dataset.status import Status, StatusKind
from structsim.kernels.checksum import fletcher32

COMMIT_EVERY = 0.5  # s
_STATUSES = "status", "status_kind"
_CHUNK = 1 << 13  # values in a chunk of an array that is not a signal


class Row(NamedTuple):
    """A finished run. Its signals are already in the form in which they are stored."""

    index: int  # type: ignore[assignment]
    status: Status
    values: Mapping[str, Any]


@dataclass(frozen=True)
class Layout:
    """What a file holds: arrays known beforehand, and the names of those that runs fill in."""

    known: Mapping[str, Any]
    results: tuple[str, ...]
    attributes: Mapping[str, Any]
    custom: Mapping[str, Variable] = field(default_factory=dict)

    def variable(self, name: str) -> Variable:
        return self.custom.get(name) or VARIABLES[name]

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self.known[axis]) for axis in self.variable(name).axes)

    @cached_property
    def run_bytes(self) -> int:
        return sum(math.prod(self.shape(n)[1:]) * np.dtype(self.variable(n).dtype).itemsize for n in self.results)

    def row(self, index: int, status: Status | str, values: Mapping[str, Any]) -> Row:
        """Get a run ready for the writer. Workers call this, so that they share the checksums' cost.

        Values that the file has no array for are left out, and a list that is too short is filled with NaN.
        """
        if isinstance(status, str):
            status = Status(StatusKind.OK if status == OK else StatusKind.REFUSED, status)
        stored = {}
        for name, (shape, is_signal) in self._shapes.items():
            if (value := values.get(name)) is not None:
                if not is_signal and shape and len(value) != shape[0]:
                    value = np.append(value, np.full(shape, np.nan))[: shape[0]]
                stored[name] = _chunk(value, shape) if is_signal else value
        return Row(index, status, stored)

    @cached_property
    def _shapes(self) -> dict[str, tuple[tuple[int, ...], bool]]:
        return {name: (self.shape(name)[1:], self.variable(name).is_signal) for name in self.results}

    def for_rows(self) -> "Layout":
        """All that `row` needs, without the arrays by run."""
        axes = {axis for name in self.results for axis in self.variable(name).axes}
        return Layout({axis: range(len(self.known[axis])) for axis in axes}, self.results, {}, self.custom)


def _chunk(signal: Array, shape: tuple[int, ...]) -> Array:
    """A run's chunk as HDF5 stores it: the samples, NaN past their end, then the checksum."""
    chunk = np.empty(math.prod(shape) + 1, "<u4")
    samples = chunk[:-1].view("<f4").reshape(shape)
    samples[:, : signal.shape[1]] = signal
    samples[:, signal.shape[1] :] = np.nan
    chunk[-1] = fletcher32(chunk[:-1].view("<u2"))
    return chunk


def create(path: Path, layout: Layout) -> None:
    """Make a file in which every run is pending."""
    known = {**layout.known, **dict.fromkeys(_STATUSES, [PENDING] * len(layout.known["run"]))}
    path.touch(exist_ok=False)
    with Journaled(path) as disk, h5py.File(disk, "w") as file:
        file.attrs.update(format=FORMAT, format_version=VERSION, complete=np.int8(0), **layout.attributes)
        for name in (*known, *layout.results):
            _create_array(file, name, layout.variable(name), layout.shape(name), known.get(name))
        for name, array in file.items():
            axes = layout.variable(name).axes
            if axes == (name,):
                array.make_scale(name)
        for name, array in file.items():
            axes = layout.variable(name).axes
            if axes == (name,):
                continue
            for dimension, axis in zip(array.dims, axes, strict=True):
                dimension.attach_scale(file[axis])
            labels = [label for label in LABELS if label in known and VARIABLES[label].axes[0] in axes]
            if labels and name not in LABELS:
                array.attrs["coordinates"] = " ".join(labels)


def _create_array(file: h5py.File, name: str, variable: Variable, shape: tuple[int, ...], values: Any) -> None:
    flag, text = variable.dtype is np.bool_, variable.dtype == TEXT
    rows = 1 if variable.is_signal else min(max(_CHUNK // math.prod(shape[1:]), 1), shape[0])
    array = file.create_dataset(
        name,
        shape,
        np.int8 if flag else variable.dtype,  # netCDF has no Boolean type; xarray reads the attribute set below
        data=None if values is None else np.asarray(values, variable.dtype),
        chunks=(rows, *shape[1:]),
        maxshape=(None, *shape[1:]) if variable.axes[0] == "run" else None,
        fletcher32=not text,
        fillvalue=np.nan if np.dtype(variable.dtype).kind == "f" else None,
    )
    array.attrs.update(units=variable.units, long_name=variable.meaning, **({"dtype": "bool"} if flag else {}))
    if text and values is not None and name not in _STATUSES:
        array.attrs["crc32"] = text_checksum(values)


class Writer:
    """Fills a created file. Whatever stops it, the file stays as it was at a commit."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self._disk = Journaled(path)
        self._file = h5py.File(self._disk, "r+")
        self._signals = {name: self._file[name].id for name in layout.results if layout.variable(name).is_signal}
        self._texts = [*_STATUSES, *(name for name in layout.results if layout.variable(name).dtype == TEXT)]
        self._waiting: list[Row] = []
        self._committed = time.monotonic()
        self._file.attrs.modify("complete", np.int8(0))
        for name in self._texts:
            self._file[name].attrs.pop("crc32", None)

    def write(self, rows: Iterable[Row]) -> None:
        """Call it now and then even without rows, so that the last ones are committed."""
        for index, status, values in rows:
            for name in self._signals.keys() & values.keys():
                self._signals[name].write_direct_chunk((index, 0, 0), values[name])
            self._disk.check()
            self._waiting.append(Row(index, status, {k: v for k, v in values.items() if k not in self._signals}))
        if self._waiting and time.monotonic() - self._committed > COMMIT_EVERY:
            self._store()
            self._file.flush()
            self._disk.commit()
            self._committed = time.monotonic()

    def _store(self) -> None:
        rows = sorted(self._waiting, key=lambda row: row.index)
        for name in {name for row in rows for name in row.values}:
            self._put(name, {row.index: row.values[name] for row in rows if name in row.values})
        self._put("status", {row.index: row.status.text for row in rows})
        self._put("status_kind", {row.index: row.status.kind.value for row in rows})
        self._waiting = []

    def _put(self, name: str, values: dict[int, Any]) -> None:
        """Write rows in unbroken stretches: HDF5 is slow at scattered ones."""
        if values:
            array, indices = self._file[name], np.array(list(values))
            breaks = np.flatnonzero(np.diff(indices) > 1) + 1
            content = np.array(list(values.values()), array.dtype)
            for stretch, part in zip(np.split(indices, breaks), np.split(content, breaks), strict=True):
                array[stretch[0] : stretch[-1] + 1] = part

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error:  # it may have come in the middle of a change, so nothing more is committed
            self._file.close()
            self._disk.close()
            return
        with self._disk, self._file:
            self._store()
            self._file.attrs.modify("complete", np.int8(PENDING not in self._file["status"].asstr()[:]))
            for name in self._texts:
                self._file[name].attrs["crc32"] = text_checksum(self._file[name].asstr()[:])
