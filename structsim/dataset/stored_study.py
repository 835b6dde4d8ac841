"""The group in which a dataset keeps its whole study, as one archive. `studies/sharing` makes and reads that."""

import zlib
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from structsim.dataset.journal import Journaled
from structsim.dataset.reader import open_hdf5
from structsim.errors import InputError

GROUP = "stored_study"
_FORMAT = "structsim study"
_VERSION = 1  # of the archive's content. Raise it when an earlier release would misread that
_CHUNK = 1 << 20  # bytes
_AXIS_ONLY = "This is a netCDF dimension but not a netCDF variable."  # netCDF's own mark for an axis without labels


class StoredStudy(NamedTuple):
    """A study's archive, or the reason why it has none."""

    archive: bytes = b""
    lacks: str = ""


def holds_study(file: h5py.File) -> bool:
    """Whether it has our group, and not only something of the user's by that name."""
    group = file.get(GROUP)
    return isinstance(group, h5py.Group) and str(group.attrs.get("format")) == _FORMAT


def write_study(file: h5py.File, stored: StoredStudy) -> None:
    """Into a file that already has its attributes."""
    group = file.create_group(GROUP)
    group.attrs.update(format=_FORMAT, format_version=_VERSION, study_crc32=_checksum_of_settings(file))
    if stored.lacks:
        group.attrs["lacks"] = stored.lacks
        return
    content = np.frombuffer(stored.archive, np.uint8)
    axis = group.create_dataset("byte", content.shape, np.uint8)  # never written, so it takes no room
    axis.make_scale(f"{_AXIS_ONLY}{len(content):10}")
    archive = group.create_dataset("archive", data=content, chunks=(min(len(content), _CHUNK),), fletcher32=True)
    archive.dims[0].attach_scale(axis)


def read_study(path: Path) -> StoredStudy | None:
    """None for a dataset of a release that stored none."""
    try:
        with open_hdf5(path) as file:
            return _read(file) if holds_study(file) else None
    except (OSError, KeyError, RuntimeError, TypeError) as error:
        raise InputError(f"its stored study is damaged ({error}); get a sound copy of the file") from None


def _read(file: h5py.File) -> StoredStudy:
    group = file[GROUP]
    if (version := group.attrs["format_version"]) > _VERSION:
        raise InputError(
            f"its stored study has version {version}, and this release reads up to {_VERSION}; upgrade structsim"
        )
    if group.attrs["study_crc32"] != _checksum_of_settings(file):
        raise InputError(
            "its attribute `study` was edited, or an earlier release extended the file, so the stored study may be "
            "another. Repeat the generate command that made it; to change a setting, use --set"
        )
    if "lacks" in group.attrs:
        return StoredStudy(lacks=str(group.attrs["lacks"]))
    return StoredStudy(group["archive"][()].tobytes())


def _checksum_of_settings(file: h5py.File) -> int:
    """Ties the archive to the file, since earlier releases carry it into an extension as if it were the user's."""
    return zlib.crc32(str(file.attrs["study"]).encode())


def restore_study(path: Path, stored: StoredStudy) -> None:
    """Give a dataset its study if it has no sound one. Its runs, and anything of the user's, stay as they are."""
    with suppress(InputError):
        found = read_study(path)
        if found and (found.archive or stored.lacks):
            return
    with Journaled(path) as disk, h5py.File(disk, "r+") as file:
        if holds_study(file):
            del file[GROUP]
        if GROUP not in file:
            write_study(file, stored)
