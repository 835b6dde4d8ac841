"""Matrices in .npz, .mat and Matrix Market files. Nothing in them is unpickled."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from structsim.errors import InputError
from structsim.model.structure import Structure
from structsim.output.files import check_output, replacing
from structsim.readers.matlab import read_matlab
from structsim.settings import checked

VERSION = 1
MEMBER = "K_"  # what the name of a member's matrix starts with
_BYTES_LIMIT = 4 << 30  # unpacked
_ROWS_LIMIT = 1_000_000


def read_variables(path: Path) -> dict[str, Any]:
    """What a file holds, by name. A file of one nameless matrix gives it under ""."""
    readers = {".npz": _npz, ".npy": _npy, ".mat": read_matlab, ".mtx": _market, ".mm": _market}
    if path.suffix.lower() not in readers:
        raise InputError(f"matrices come in files that end in {', '.join(readers)}")
    path.open("rb").close()
    try:
        return readers[path.suffix.lower()](path)
    except InputError:
        raise
    except Exception as error:  # each library raises its own kinds
        raise InputError(f"it cannot be read as a {path.suffix} file: {error}") from None


def _npy(path: Path) -> dict[str, Any]:
    return {"": np.load(path)}


def _npz(path: Path) -> dict[str, Any]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _BYTES_LIMIT:
            raise InputError(f"it unpacks to over {_BYTES_LIMIT >> 30} GB; save the matrices as sparse ones")
    with np.load(path) as file:
        if {"format", "data", "shape"} <= set(file):
            return {"": sparse.load_npz(path)}
        stored = dict(file)
    if stored.pop("format_version", 0) > VERSION:
        raise InputError("a newer release wrote it; upgrade structsim")
    for name in [name.removesuffix(".entries") for name in stored if name.endswith(".entries")]:
        row, column, value = stored.pop(f"{name}.entries").T
        stored[name] = sparse.coo_array(
            (value, (row.astype(int), column.astype(int))), shape=(len(stored["nodes"]),) * 2
        )
    return stored


def _market(path: Path) -> dict[str, Any]:
    import scipy.io

    rows, columns, entries, *_ = scipy.io.mminfo(path)
    if max(rows, columns) > _ROWS_LIMIT or entries > 2 * path.stat().st_size:
        raise InputError(f"its header promises {rows:,} rows and {entries:,} entries, more than it can hold")
    return {"": scipy.io.mmread(path, spmatrix=False)}


@checked
def save_matrices(structure: Structure, path: Path, *, force: bool = False) -> None:
    """Write a structure in the .npz form that `matrices` reads, with its nodes and a matrix for each member.

    A damping ratio is not a matrix, and is not written: give it again on reading.
    """
    if path.suffix.lower() != ".npz":
        raise InputError(f"{path} should end in .npz")
    check_output(path, force=force)
    assembly = structure.assembly
    matrices = {"M": assembly.mass, "K": structure.stiffness_matrix(), "C": assembly.damping}
    members = assembly.stiffness.parts(structure.moduli)
    matrices |= {MEMBER + name: matrix for name, matrix in zip(structure.members, members, strict=False)}
    entries = {name: sparse.coo_array(matrix) for name, matrix in matrices.items() if matrix is not None}
    arrays: dict[str, Any] = {f"{name}.entries": np.column_stack([*m.coords, m.data]) for name, m in entries.items()}
    arrays["nodes"], directions = np.array(structure.dofs).T
    if assembly.oriented:
        arrays["directions"] = directions
    if assembly.coordinates is not None:
        arrays["coordinates"] = assembly.coordinates[assembly.dofs // 6]
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format_version=VERSION, **arrays)
