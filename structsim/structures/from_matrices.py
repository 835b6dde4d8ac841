"""A structure from another program's M, C and K."""

import os
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse, finite_array
from structsim.errors import InputError, unknown, within
from structsim.linalg.cholesky import definite_factor
from structsim.linalg.matrices import symmetric_matrix, system_matrices
from structsim.model.assembly import Assembly, MemberSum
from structsim.model.damping import Damping
from structsim.model.frame import COMPONENTS, Floor
from structsim.model.places import NodeName
from structsim.model.structure import Structure
from structsim.settings import InputPath, OneOrMore, Whole, checked, in_folder
from structsim.structures.matrix_files import MEMBER, read_variables

_NAMES = {"m": "M", "mass": "M", "c": "C", "damping": "C", "k": "K", "stiffness": "K"}
_LABELS = ("nodes", "directions", "coordinates")
_WHOLE = "all"  # the one member of a structure that names none


@checked
def matrices(
    M: Any = None,
    C: Any = None,
    K: Any = None,
    *,
    file: InputPath | None = None,
    members: dict[str, Any] | None = None,
    nodes: Any = None,
    directions: Any = None,
    coordinates: Any = None,
    floors: dict[Whole, OneOrMore[NodeName]] | None = None,
    damping: Damping | None = None,
) -> Structure:
    """M, C and K in SI units, with the supports' rows removed. Each is an array, or a file that holds it.

    file: one .npz or .mat file with M, K and perhaps C, K_<member>, nodes, directions and coordinates.
    members: each member's part of K, which a loss then scales. Without any, the one member is "all".
    nodes, directions, coordinates: of each row. Rows are otherwise nodes "1" on, in x. Ground shaking needs directions.
    damping: added to C. Without either, it is 0.02 in every mode.
    """
    if isinstance(M, str | os.PathLike) and K is None and file is None:
        M, file = None, in_folder(Path(M))
    stored = _stored(file) if file else {}
    given = {"M": M, "C": C, "K": K, "nodes": nodes, "directions": directions, "coordinates": coordinates}
    given |= {MEMBER + name: matrix for name, matrix in (members or {}).items()}
    found = stored | {name: value for name, value in given.items() if value is not None}
    for name in ("M", "K"):
        if name not in found:
            raise InputError(f"{file} holds no {name}" if file else f"give {name}, or a file that holds it")
    M, C, K = map(sparse.csr_array, system_matrices(*(_matrix(name, found.get(name)) for name in "MCK")))
    for name, matrix in (("M", M), ("C", C)):
        filled = np.flatnonzero(abs(matrix).sum(axis=0))
        part = matrix[filled][:, filled]
        if len(filled) and definite_factor(part + 1e-5 * sparse.diags_array(part.diagonal())) is None:
            raise InputError(f"{name} is not positive semi-definite")
    size = M.shape[0]
    parts = {
        name.removeprefix(MEMBER): sparse.coo_array(symmetric_matrix(name, _matrix(name, value), size))
        for name, value in found.items()
        if name.startswith(MEMBER)
    } or {_WHOLE: K.tocoo()}
    for name in (name for name, part in parts.items() if (part.data[part.row == part.col] < 0).any()):
        raise InputError(f"the matrix of member {name!r} has negative stiffness on its diagonal; check its sign")

    labels = _labels("nodes", found.get("nodes", range(1, size + 1)), size)
    names = {name: number for number, name in enumerate(dict.fromkeys(labels))}
    dofs = _dofs([names[label] for label in labels], _labels("directions", found.get("directions", "x"), size), labels)
    for node in (node for level in (floors or {}).values() for node in level if node not in names):
        raise InputError(f"floors: {unknown('node', node, names)}")
    assembly = Assembly(
        nodes=tuple(names),
        coordinates=_coordinates(found["coordinates"], dofs) if "coordinates" in found else None,
        floors={
            number: Floor(tuple(names[node] for node in level)) for number, level in sorted((floors or {}).items())
        },
        members=tuple(parts),
        dofs=dofs,
        motion=sparse.csr_array((np.ones(size), (dofs, np.arange(size))), shape=(6 * len(names), size)),
        mass=M,
        stiffness=_member_sum(K, list(parts.values())),
        damping=C if C.count_nonzero() else None,
        oriented="directions" in found,
        partial=True,
    )
    default = 0.02 if assembly.damping is None else 0.0
    return Structure.healthy(file.name if file else "matrices", assembly, None, default if damping is None else damping)


def _stored(path: Path) -> dict[str, Any]:
    with within(path):
        variables = read_variables(path)
    known = _NAMES | {label: label for label in _LABELS}
    names = Counter(known[name.lower()] for name in variables if name.lower() in known and name not in "MCK")
    if twice := [name for name, count in names.items() if count > 1 and name not in variables]:
        raise InputError(f"{path} holds two variables that could be {twice[0]}; name the right one {twice[0]}")
    # The exact name wins: a workspace often holds both K and a scalar k.
    return {known.get(name.lower(), name): value for name, value in variables.items()} | variables


def _matrix(name: str, value: Any) -> Any:
    if not isinstance(value, str | os.PathLike):
        return value
    stored = _stored(path := in_folder(Path(value)))
    own = [key for key in stored if not key.startswith("__")]
    if name not in stored and len(own) != 1:
        raise InputError(f"{path} holds no {name}, only {', '.join(own) or 'nothing'}")
    return stored[name if name in stored else own[0]]


def _labels(name: str, values: Any, size: int) -> list[str]:
    items = np.asarray(values, object).ravel().tolist()
    labels = [str(int(item) if isinstance(item, float) and item.is_integer() else item).strip() for item in items]
    if name == "directions" and labels and size % len(labels) == 0:  # "x", or a node's pattern such as x, y, rz
        labels *= size // len(labels)
    if len(labels) != size:
        raise InputError(f"{name} has {len(labels)} items; it needs {size}, one for each row of M")
    return labels


def _dofs(nodes: list[int], directions: list[str], labels: list[str]) -> Array:
    for direction in (direction for direction in directions if direction.lower() not in COMPONENTS):
        raise unknown("direction", direction, COMPONENTS)
    dofs = 6 * np.array(nodes) + [COMPONENTS.index(direction.lower()) for direction in directions]
    if len(repeated := np.setdiff1d(range(len(dofs)), np.unique(dofs, return_index=True)[1])):
        raise InputError(f"two rows are both node {labels[repeated[0]]!r} in {directions[repeated[0]]}")
    return dofs


def _coordinates(values: Any, dofs: Array) -> Array:
    points = finite_array("coordinates", values)
    if points.shape != (len(dofs), 3):
        raise InputError(f"coordinates has shape {points.shape}; it needs x, y and z for each of {len(dofs)} rows")
    return points[np.unique(dofs // 6, return_index=True)[1]]


def _member_sum(stiffness: Sparse, parts: list[Sparse]) -> MemberSum:
    """K, as the members' parts and a rest that no damage reaches."""
    whole = stiffness.tocoo()
    member = np.repeat(np.arange(len(parts)), [part.nnz for part in parts])
    row, column, value = (np.concatenate(pieces) for pieces in zip(*((*p.coords, p.data) for p in parts), strict=True))
    rest = (stiffness - sparse.coo_array((value, (row, column)), shape=whole.shape)).tocoo()
    if len(excess := np.flatnonzero(rest.diagonal() < -1e-6 * np.abs(whole.diagonal()))):
        raise InputError(f"the members' matrices add up to more than K, in row {excess[0]}; check their units")
    # What is left of an entry that the members fill is rounding. Kept, it would hide a mechanism.
    scale = np.sqrt(np.abs(whole.diagonal()))
    real = np.abs(rest.data) > 1e-12 * scale[rest.row] * scale[rest.col]
    more = np.full(real.sum(), len(parts)), rest.row[real], rest.col[real], rest.data[real]
    return MemberSum(whole.shape[0], len(parts), *map(np.append, (member, row, column, value), more))
