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
from structsim.dataset.stored_study import StoredStudy, write_study
from structsim.errors import InputError
from structsim.kernels.checksum import fletcher32

COMMIT_EVERY = 0.5  # s; the work that a kill can lose, against the cost of flushing
STATUS_ARRAYS = "status", "status_kind"  # in every file, and filled by the writer itself
_CHUNK = 1 << 13  # values in a chunk of an array that is not a signal; each commit rewrites the chunks that it touches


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
    custom: Mapping[str, Variable] = field(default_factory=dict)  # arrays that VARIABLES lacks or describes otherwise
    study: StoredStudy | None = None  # a measured dataset has none

    def variable(self, name: str) -> Variable:
        return self.custom.get(name) or VARIABLES[name]

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(len(self.known[axis]) for axis in self.variable(name).axes)

    @property
    def names(self) -> tuple[str, ...]:
        """Of every array in the file."""
        return (*self.known, *STATUS_ARRAYS, *self.results)

    @cached_property
    def signals(self) -> tuple[str, ...]:
        return tuple(name for name in self.results if self.variable(name).is_signal)

    @cached_property
    def run_bytes(self) -> int:
        """What one run adds to the file."""
        return sum(
            math.prod(shape) * np.dtype(self.variable(name).dtype).itemsize for name, shape in self._row_shapes.items()
        )

    def row(self, index: int, status: Status | str, values: Mapping[str, Any]) -> Row:
        """Get a run ready for the writer. Workers call this, so that they share the checksums' cost.

        A plain text for the status is "ok", or a refusal. Values that the file has no array for are left out, and one
        that does not fit its array raises InputError.
        """
        if isinstance(status, str):
            status = Status(StatusKind.OK if status == OK else StatusKind.REFUSED, status)
        stored = {}
        for name, shape in self._row_shapes.items():
            value = values.get(name)
            if value is None:
                continue
            if shape and len(value) != shape[0]:
                axis = self.variable(name).axes[1]
                raise InputError(f"it has {len(value)} {axis}s, and all runs of this dataset have {shape[0]}")
            stored[name] = _chunk(value, shape) if name in self.signals else value
        return Row(index, status, stored)

    @cached_property
    def _row_shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: self.shape(name)[1:] for name in self.results}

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
    pending = [PENDING] * len(layout.known["run"])
    contents = {**layout.known, **dict.fromkeys(STATUS_ARRAYS, pending)}
    path.touch(exist_ok=False)
    with Journaled(path) as disk, h5py.File(disk, "w") as file:
        file.attrs.update(format=FORMAT, format_version=VERSION, complete=np.int8(0), **layout.attributes)
        for name in layout.names:
            _create_array(file, name, layout.variable(name), layout.shape(name), contents.get(name))
        _name_axes(file, layout)
        if layout.study:
            write_study(file, layout.study)


def _create_array(file: h5py.File, name: str, variable: Variable, shape: tuple[int, ...], values: Any) -> None:
    is_flag = variable.dtype is np.bool_
    is_text = variable.dtype == TEXT
    chunk_rows = 1 if variable.is_signal else min(max(_CHUNK // math.prod(shape[1:]), 1), shape[0])
    array = file.create_dataset(
        name,
        shape,
        np.int8 if is_flag else variable.dtype,
        data=None if values is None else np.asarray(values, variable.dtype),
        chunks=(chunk_rows, *shape[1:]),
        maxshape=(None, *shape[1:]) if variable.axes[0] == "run" else None,
        fletcher32=not is_text,
        fillvalue=np.nan if np.dtype(variable.dtype).kind == "f" else None,
    )
    array.attrs.update(units=variable.units, long_name=variable.meaning)
    if is_flag:
        array.attrs["dtype"] = "bool"  # netCDF has no Boolean type, and xarray reads this in its place
    if is_text and values is not None and name not in STATUS_ARRAYS:
        array.attrs["crc32"] = text_checksum(values)


def _name_axes(file: h5py.File, layout: Layout) -> None:
    """Attach the dimension scales, and list the labels that xarray shows with each array."""
    scales = [name for name in file if layout.variable(name).axes == (name,)]
    for name in scales:
        file[name].make_scale(name)
    for name, array in file.items():
        if name in scales:
            continue
        axes = layout.variable(name).axes
        for dimension, axis in zip(array.dims, axes, strict=True):
            dimension.attach_scale(file[axis])
        labels = [label for label in LABELS if label in layout.known and VARIABLES[label].axes[0] in axes]
        if labels and name not in LABELS:
            array.attrs["coordinates"] = " ".join(labels)


class Writer:
    """Fills a created file. Whatever stops it, the file stays as it was at a commit."""

    def __init__(self, path: Path, layout: Layout) -> None:
        self._disk = Journaled(path)
        self._file = h5py.File(self._disk, "r+")
        self._signals = {name: self._file[name].id for name in layout.signals}
        self._texts = [*STATUS_ARRAYS, *(name for name in layout.results if layout.variable(name).dtype == TEXT)]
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
            others = {name: value for name, value in values.items() if name not in self._signals}
            self._waiting.append(Row(index, status, others))
        if self._waiting and time.monotonic() - self._committed > COMMIT_EVERY:
            self._store_waiting()
            self._file.flush()
            self._disk.commit()
            self._committed = time.monotonic()

    def _store_waiting(self) -> None:
        rows = sorted(self._waiting, key=lambda row: row.index)
        for name in {name for row in rows for name in row.values}:
            self._put(name, {row.index: row.values[name] for row in rows if name in row.values})
        self._put("status", {row.index: row.status.text for row in rows})
        self._put("status_kind", {row.index: row.status.kind.value for row in rows})
        self._waiting = []

    def _put(self, name: str, values: dict[int, Any]) -> None:
        if values:
            array = self._file[name]
            put_rows(array, np.array(list(values)), np.array(list(values.values()), array.dtype))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        if error:  # it may have come in the middle of a change, so nothing more is committed
            self._file.close()
            self._disk.close()
            return
        with self._disk, self._file:
            self._store_waiting()
            self._file.attrs.modify("complete", np.int8(PENDING not in self._file["status"].asstr()[:]))
            for name in self._texts:
                self._file[name].attrs["crc32"] = text_checksum(self._file[name].asstr()[:])


def put_rows(array: h5py.Dataset, rows: Array, content: Array) -> None:
    """Write rows in unbroken stretches: HDF5 is slow at scattered ones."""
    breaks = np.flatnonzero(np.diff(rows) != 1) + 1
    for stretch, part in zip(np.split(rows, breaks), np.split(content, breaks), strict=True):
        array[stretch[0] : stretch[-1] + 1] = part
