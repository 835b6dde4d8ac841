"""Matrices as other programs save them. Nothing in a file is unpickled."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from structsim.errors import InputError
from structsim.readers.decoding import read_text
from structsim.readers.matlab import read_matlab
from structsim.readers.matrix_text import parse_matrix

VERSION = 1  # of the .npz files that `save_matrices` writes
ENTRIES = ".entries"  # ends the name of an array whose rows are a sparse matrix's (row, column, value)
NAMELESS = ""  # the name of the one matrix in a file that has no names
_GIGABYTES_LIMIT = 4  # unpacked; a small archive must not fill the memory

_FORMATS = (
    "Save the matrix as Matrix Market, Harwell-Boeing, Abaqus's FORMAT=MATRIX INPUT, plain rows of numbers, "
    ".mat, .npy or .npz"
)
_WORKBOOK = "a workbook"
_NASTRAN = "Nastran's output"
_NOT_READ = {
    ".xls": _WORKBOOK,
    ".xlsx": _WORKBOOK,
    ".ods": _WORKBOOK,
    ".full": "Ansys's binary .full format",
    ".sub": "Ansys's binary .sub format",
    ".sim": "Abaqus's binary .sim format",
    ".odb": "Abaqus's binary .odb format",
    ".op2": _NASTRAN,
    ".op4": _NASTRAN,
    ".pch": _NASTRAN,
    ".h5": "HDF5",
    ".hdf5": "HDF5",
    ".pkl": "a pickle",
    ".gz": "a compressed archive",
    ".zip": "a compressed archive",
}


def read_variables(path: Path) -> dict[str, Any]:
    """What a file holds, by name. Text is told by its content, since .mtx and .txt each stand for several formats."""
    suffix = path.suffix.lower()
    if suffix in _NOT_READ:
        raise InputError(f"it is {_NOT_READ[suffix]}, from which structsim does not read matrices. {_FORMATS}")
    path.open("rb").close()  # for the system's own words on a missing file
    binary_readers = {".npz": _read_npz, ".npy": _read_npy, ".mat": read_matlab}
    if suffix not in binary_readers:
        return {NAMELESS: parse_matrix(read_text(path), _FORMATS)}
    try:
        return binary_readers[suffix](path)
    except InputError:
        raise
    except Exception as error:  # each library raises its own kinds
        raise InputError(f"it cannot be read as a {path.suffix} file: {error}") from None


def _read_npy(path: Path) -> dict[str, Any]:
    return {NAMELESS: np.load(path)}


def _read_npz(path: Path) -> dict[str, Any]:
    """NumPy's named arrays, SciPy's one sparse matrix, or what `save_matrices` wrote."""
    with zipfile.ZipFile(path) as archive:
        unpacked = sum(entry.file_size for entry in archive.infolist())
    if unpacked > _GIGABYTES_LIMIT * 2**30:
        raise InputError(f"it unpacks to over {_GIGABYTES_LIMIT} GB; save the matrices as sparse ones")
    with np.load(path) as file:
        if {"format", "data", "shape"} <= set(file):
            return {NAMELESS: sparse.load_npz(path)}
        stored = dict(file)
    if stored.pop("format_version", 0) > VERSION:
        raise InputError("a newer release wrote it; upgrade structsim")
    for name in [name for name in stored if name.endswith(ENTRIES)]:
        row, column, value = stored.pop(name).T
        size = len(stored["nodes"])
        places = row.astype(int), column.astype(int)
        stored[name.removesuffix(ENTRIES)] = sparse.coo_array((value, places), shape=(size, size))
    return stored
