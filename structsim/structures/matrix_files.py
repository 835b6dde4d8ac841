"""A structure's matrices in files: finding them among a file's variables, lining up their rows, and saving them."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.errors import InputError, within
from structsim.model.frame import COMPONENTS
from structsim.model.structure import Structure
from structsim.output.files import check_output, replacing
from structsim.readers.matrices import ENTRIES, VERSION, read_variables
from structsim.readers.matrix_text import NodalEntries, NumberedEntries
from structsim.settings import checked, in_folder

MEMBER = "K_"  # what the name of a member's matrix starts with
HAS_MODAL_DAMPING = "has_modal_damping"  # a stored flag: C already holds a ratio for each mode
_SYSTEM = ("M", "C", "K")
_ROW_LABELS = ("nodes", "directions", "coordinates")
_OTHER_NAMES = {"m": "M", "mass": "M", "c": "C", "damping": "C", "k": "K", "stiffness": "K"}
_SUPPORT_STIFFNESS = 1e36  # what Abaqus writes on K's diagonal for a DOF that a boundary condition holds
_BALANCED = 1e-6  # a sum of forces that is this small beside its terms is rounding


def stored_variables(path: Path) -> dict[str, Any]:
    """A file's variables, with those such as `mass` or `k` also under the names that `matrices` uses.

    A workspace holds more than its matrices: beside them, a scalar c or a list k of storey stiffnesses is not one.
    """
    with within(path):
        variables = read_variables(path)
    system = [value for name, value in variables.items() if name.lower() in _OTHER_NAMES]
    one_dof = not any(map(_is_matrix, system))
    found = {}
    for name, value in variables.items():
        may_be_matrix = one_dof or _is_matrix(value)
        if name.startswith(MEMBER) and not may_be_matrix:
            continue
        found[name] = value
        if name.lower() in _ROW_LABELS:
            proper = name.lower()
        elif name.lower() in _OTHER_NAMES and may_be_matrix:
            proper = _OTHER_NAMES[name.lower()]
        else:
            continue
        if proper in variables:
            continue
        if proper in found:
            raise InputError(f"{path} holds two variables that could be {proper}; name the right one {proper}")
        found[proper] = value
    return found


def _is_matrix(value: Any) -> bool:
    shape = getattr(value, "shape", ())
    return len(shape) == 2 and min(shape) > 1


def with_files_read(found: dict[str, Any]) -> dict[str, Any]:
    """The arguments of `matrices`, with each matrix that is a file read, and with the same rows in all."""
    system = {name: _matrix(name, value) for name, value in found.items() if name in _SYSTEM or name.startswith(MEMBER)}
    labels = {name: value for name, value in found.items() if name not in system}
    if any(isinstance(matrix, NodalEntries) for matrix in system.values()):
        if "nodes" in labels or "directions" in labels:
            raise InputError("Abaqus's files name the node and direction of each row; leave out nodes and directions")
        system, row_labels = _lined_up_by_node(system)
        labels |= row_labels
    elif any(isinstance(matrix, NumberedEntries) for matrix in system.values()):
        system = _padded(system)
    else:
        return labels | system
    return _without_supports(system, labels)


def _matrix(name: str, value: Any) -> Any:
    """A matrix as it was given, or from its own file."""
    if not isinstance(value, str | os.PathLike):
        return value
    path = in_folder(Path(value))
    stored = stored_variables(path)
    if name in stored:
        return stored[name]
    names = [key for key in stored if not key.startswith("__")]
    if len(names) != 1:
        raise InputError(f"{path} holds no {name}, only {', '.join(names) or 'nothing'}")
    return stored[names[0]]


def _lined_up_by_node(system: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Array]]:
    """The matrices on every row that any of them names, in order of node and DOF, and those rows' labels."""
    if any(isinstance(matrix, NumberedEntries) for matrix in system.values()):
        raise InputError("one file lists its entries by node, and another by row number; export them in one format")
    nodal = {name: matrix for name, matrix in system.items() if isinstance(matrix, NodalEntries)}
    every_label = np.unique(np.vstack([matrix.labels for matrix in nodal.values()]), axis=0)
    row_of = {(node, dof): row for row, (node, dof) in enumerate(every_label.tolist())}
    lined_up = {}
    for name, (matrix, labels) in nodal.items():
        rows = np.array([row_of[node, dof] for node, dof in labels.tolist()])
        entries = matrix.tocoo()
        places = rows[entries.row], rows[entries.col]
        lined_up[name] = sparse.csr_array((entries.data, places), shape=(len(row_of), len(row_of)))
    return system | lined_up, _row_labels(every_label, lined_up.get("K"))


def _row_labels(labels: Array, stiffness: Sparse | None) -> dict[str, Array]:
    """The node and direction of each row.

    Abaqus gives elements' inner nodes negative numbers. Some have DOFs that are strains, and that stay at zero when
    the structure moves as a whole. These are labelled as rotations, so that the ground does not carry them along.
    """
    numbers, dofs = labels.T
    nodes = numbers.astype(str).astype(object)
    directions = np.array(COMPONENTS)[dofs - 1]
    if stiffness is not None:
        translations = ((dofs[:, None] == [1, 2, 3]) & (numbers[:, None] > 0)).astype(float)
        unbalanced = np.abs(stiffness @ translations).max(axis=1) > _BALANCED * stiffness.diagonal()
        for row in np.flatnonzero((numbers < 0) & ~unbalanced):
            nodes[row] = f"{numbers[row]}.{dofs[row]}"
            directions[row] = "rx"
    return {"nodes": nodes, "directions": directions}


def _padded(system: dict[str, Any]) -> dict[str, Any]:
    """The matrices, with the lists of entries grown to the size of the largest."""
    listed = {name: value.matrix for name, value in system.items() if isinstance(value, NumberedEntries)}
    size = max(_row_count(matrix) for matrix in (system | listed).values())
    for matrix in listed.values():
        matrix.resize((size, size))
    return system | listed


def _row_count(matrix: Any) -> int:
    if sparse.issparse(matrix):
        return int(matrix.shape[0])
    return len(matrix) if isinstance(matrix, list | tuple) or np.ndim(matrix) else 1


def _without_supports(system: dict[str, Any], labels: dict[str, Any]) -> dict[str, Any]:
    """Leave out the rows that Abaqus marks as held. Whatever was given without them stays as it is."""
    stiffness = system["K"]
    if not sparse.issparse(stiffness):
        return labels | system
    size = stiffness.shape[0]
    free = np.flatnonzero(stiffness.diagonal() < _SUPPORT_STIFFNESS)
    if len(free) == size:
        return labels | system
    kept = labels | system
    for name, matrix in system.items():
        if _row_count(matrix) == size:
            kept[name] = sparse.csr_array(matrix)[free][:, free]
    for name in _ROW_LABELS:
        values = np.asarray(labels.get(name, ()), object)
        if name == "nodes" and name not in labels:
            values = np.arange(1, size + 1)
        if name == "directions" and values.size and size % values.size == 0:
            values = np.resize(values, size)
        if _row_count(values) == size:
            kept[name] = values[free].tolist()
    return kept


@checked
def save_matrices(structure: Structure, path: Path, *, force: bool = False) -> None:
    """Write a structure in the form that `matrices` reads, with its nodes and a matrix for each member.

    A damping ratio is not a matrix, and is not written: give it again on reading, and the floors too.

    Args:
        structure: Its elastic matrices are written, in SI units.
        path: A file that ends in .npz.
        force: Whether to replace a file that exists.
    """
    check_matrix_output(path, force=force)
    write_arrays(path, matrix_arrays(structure))


def check_matrix_output(path: Path, *, force: bool) -> None:
    if path.suffix.lower() != ".npz":
        raise InputError(f"{path} should end in .npz")
    check_output(path, force=force)


def matrix_arrays(structure: Structure) -> dict[str, Any]:
    """The arrays of a structure's file, by name."""
    assembly = structure.assembly
    matrices: dict[str, Sparse] = {"M": assembly.mass, "K": structure.stiffness_matrix()}
    if structure.own_damping is not None:
        matrices["C"] = structure.own_damping
    for name, matrix in zip(structure.members, assembly.stiffness.parts(structure.moduli), strict=False):
        matrices[MEMBER + name] = matrix
    arrays: dict[str, Any] = {}
    for name, matrix in matrices.items():
        entries = sparse.coo_array(matrix)
        arrays[name + ENTRIES] = np.column_stack([*entries.coords, entries.data])
    nodes, directions = np.array(structure.dofs).T
    arrays["nodes"] = nodes
    if assembly.oriented:
        arrays["directions"] = directions
    if assembly.coordinates is not None:
        arrays["coordinates"] = assembly.coordinates[assembly.dofs // 6]
    ground_level = _ground_level(structure)
    if ground_level is not None:
        arrays["ground_level"] = ground_level
    return arrays


def _ground_level(structure: Structure) -> float | None:
    """The foot of storey 1, which the file must state because it holds no supported node."""
    assembly = structure.assembly
    if structure.frame is None or assembly.ground_level is not None:
        return assembly.ground_level
    heights = structure.frame.coordinates[:, assembly.up]
    if 0 in assembly.floors:
        return float(heights[list(assembly.floors[0].nodes)].mean())
    return float(heights.min())


def write_arrays(path: Path, arrays: dict[str, Any]) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez_compressed(file, format_version=VERSION, **arrays)
