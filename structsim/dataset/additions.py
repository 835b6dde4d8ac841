"""What users have added to a dataset, and its passage into a file that takes the dataset's place."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from structsim.arrays import Array
from structsim.dataset.format import ATTRIBUTES, VARIABLES
from structsim.dataset.journal import Journaled
from structsim.dataset.reader import Dataset, axes_of, open_hdf5
from structsim.dataset.stored_study import GROUP, holds_study
from structsim.dataset.writer import put_rows
from structsim.errors import InputError

DROPPED = -1  # the place of a row that the new file does not have
_BLOCK_BYTES = 1 << 24  # copied at a time
# What makes an array a dimension scale, or ties it to one. These are made anew, since they point into their own file.
_SCALE_ATTRIBUTES = "CLASS", "NAME", "DIMENSION_LIST", "REFERENCE_LIST", "_Netcdf4Dimid", "_Netcdf4Coordinates"
_OURS_ON_ARRAYS = "units", "long_name", "crc32"


def own_arrays(data: Dataset) -> set[str]:
    """The names of the arrays that structsim wrote. A user's array may have a name that we also use."""

    def is_ours(array: Any) -> bool:
        described = isinstance(array, h5py.Dataset) and "units" in array.attrs and "long_name" in array.attrs
        return described and (array.fletcher32 or array.dtype.kind == "O")

    candidates = {*VARIABLES, *data.swept, *data.varied}
    with open_hdf5(data.path) as file:
        # One that does not even open is damaged, and is made anew.
        return {name for name in candidates & set(data.names) if file.get(name) is None or is_ours(file[name])}


def copy_additions(old: Dataset, path: Path, rows: Sequence[int]) -> None:
    """Give the dataset at `path` all that users added to an old one. `rows` are the old runs' places in it."""
    ours = own_arrays(old)
    with open_hdf5(old.path) as source, Journaled(path) as disk, h5py.File(disk, "r+") as target:
        added = [name for name in source if name not in ours and not (name == GROUP and holds_study(source))]
        with _carrying(old, "its attributes"):
            _copy_attributes(source, target, skip=ATTRIBUTES)
            for name in ours & set(target):
                if source.get(name) is not None:
                    _copy_attributes(source[name], target[name], skip=(*_OURS_ON_ARRAYS, *_SCALE_ATTRIBUTES))
        copier = _Copier(source, target, ours, rows)
        for name in added:
            with _carrying(old, repr(name)):
                copier.copy(name)
        with _carrying(old, "its dimension scales"):
            copier.attach_scales()


@contextmanager
def _carrying(old: Dataset, what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, KeyError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"{old.path}: {what} cannot be carried into the new file ({error}); remove it, or choose another output"
        ) from None


def _refuse_references(dtype: np.dtype) -> None:
    """A reference is an address in its own file, so a copy of it would point at something else."""
    if h5py.check_ref_dtype(dtype):
        raise ValueError("HDF5 references do not survive a copy, though soft links do")


def _copy_attributes(source: Any, target: Any, *, skip: Sequence[str] = ()) -> None:
    for name in source.attrs:
        if name not in skip:
            _refuse_references(source.attrs.get_id(name).dtype)
            target.attrs.create(name, source.attrs[name], dtype=source.attrs.get_id(name).dtype)


class _Copier:
    """Copies groups, links and arrays. Along the runs, and our other axes that grew, values keep their labels."""

    def __init__(self, source: h5py.File, target: h5py.File, ours: set[str], rows: Sequence[int]) -> None:
        self._source = source
        self._target = target
        self._ours = ours
        self._rows = np.array(rows)
        self._arrays: list[str] = []  # copied so far

    def copy(self, path: str) -> None:
        if self._target.get(path, getlink=True) is not None:  # from a command that was stopped after this step
            del self._target[path]
        link = self._source.get(path, getlink=True)
        if not isinstance(link, h5py.HardLink):
            self._target[path] = link
            return
        item = self._source[path]
        if isinstance(item, h5py.Dataset):
            _refuse_references(item.dtype)
        if isinstance(item, h5py.Group):
            self._target.create_group(path)
            for name in item:
                self.copy(f"{path}/{name}")
        elif isinstance(item, h5py.Dataset) and (places := self._new_places(item)):
            self._copy_spread(item, path, places)
        else:
            self._target.copy(item, path, without_attrs=True)
        if not isinstance(item, h5py.Dataset):
            _copy_attributes(item, self._target[path])
            return
        if item.is_scale:
            self._target[path].make_scale(h5py.h5ds.get_scale_name(item.id))
        has_scales = item.is_scale or any(map(len, item.dims))
        _copy_attributes(item, self._target[path], skip=_SCALE_ATTRIBUTES if has_scales else ())
        self._arrays.append(path)

    def attach_scales(self) -> None:
        """Call it last, since a scale may itself be an addition."""
        for path in self._arrays:
            for old, new in zip(self._source[path].dims, self._target[path].dims, strict=True):
                for scale in old.values():
                    if scale.name in self._target:
                        new.attach_scale(self._target[scale.name])

    def _new_places(self, array: h5py.Dataset) -> dict[int, tuple[Array, int]]:
        """For each dimension that changes: where its items go, and its new length."""
        changes = {}
        for dimension, axis in enumerate(axes_of(array, len(self._rows))):
            if axis not in self._ours or axis not in self._target or array.shape[dimension] != len(self._source[axis]):
                continue
            labels = self._target[axis][:].tolist()
            if axis == "run":
                places = self._rows
            else:
                place_of = {label: place for place, label in enumerate(labels)}
                places = np.array([place_of.get(label, DROPPED) for label in self._source[axis][:].tolist()])
            if not np.array_equal(places, np.arange(len(labels))):
                changes[dimension] = places, len(labels)
        return changes

    def _copy_spread(self, array: h5py.Dataset, path: str, changes: Mapping[int, tuple[Array, int]]) -> None:
        axes = [changes.get(dimension, (np.arange(size), size)) for dimension, size in enumerate(array.shape)]
        places = [place for place, _ in axes]
        shape = tuple(size for _, size in axes)
        blank = _blank(array)
        storage = {key: getattr(array, key) for key in ("compression", "compression_opts", "shuffle", "fletcher32")}
        fill = blank if array.dtype.kind in "fiuc" else None
        copy = self._target.create_dataset(path, shape, array.dtype, chunks=array.chunks, fillvalue=fill, **storage)
        if not array.size:
            return
        kept = [place != DROPPED for place in places]
        inner_places = [place[keep] for place, keep in zip(places[1:], kept[1:], strict=True)]
        step = max(_BLOCK_BYTES * len(copy) // copy.nbytes, 1)
        for first in range(0, len(array), step):
            rows = slice(first, first + step)
            block = array[rows][np.ix_(kept[0][rows], *kept[1:])]
            spread = np.full((len(block), *shape[1:]), blank, array.dtype)
            spread[np.ix_(np.arange(len(block)), *inner_places)] = block
            if len(block):
                put_rows(copy, places[0][rows][kept[0][rows]], spread)


def _blank(array: h5py.Dataset) -> Any:
    """What a user's array holds for a run that came after it."""
    if array.dtype.kind in "fiuc" and "_FillValue" in array.attrs:
        return np.ravel(array.attrs["_FillValue"])[0]
    if array.dtype.kind in "fc":
        return array.dtype.type(np.nan)
    return b"" if h5py.check_string_dtype(array.dtype) else array.fillvalue
