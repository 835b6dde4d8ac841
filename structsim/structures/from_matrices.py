"""A structure from another program's M, C and K."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse, finite_array
from structsim.errors import InputError, unknown
from structsim.linalg.cholesky import definite_factor
from structsim.linalg.matrices import symmetric_matrix, system_matrices
from structsim.model.assembly import Assembly, MemberSum
from structsim.model.damping import Damping, Rayleigh
from structsim.model.frame import COMPONENTS, Floor
from structsim.model.places import NodeName
from structsim.model.structure import Structure
from structsim.settings import InputPath, Number, OneOrMore, SettingError, Whole, checked, in_folder
from structsim.structures.matrix_files import HAS_MODAL_DAMPING, MEMBER, stored_variables, with_files_read

Floors = dict[Whole, OneOrMore[NodeName]]

_WHOLE = "all"  # the one member of a structure that names none
_DEFAULT_DAMPING = 0.02  # where neither C nor a ratio is given
_PRINTED = 1e-5  # the relative error that a matrix printed to a few digits may have
_MEMBERS_EXCESS = 1e-6  # by how much rounding may lift the members' sum above K's diagonal
_CANCELLED = 1e-12  # what is left, relative to K's diagonal, of an entry that the members fill
_SAME_FORCE = 1e-3  # relative; it allows for a C that was printed to a few digits
_JUDGED_MODES = 5  # Rayleigh damping has one ratio at only two frequencies, of which each may be repeated
_UNDAMPED = 1e-4  # a damping ratio that is only rounding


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
    floors: Floors | None = None,
    ground_level: Number | None = None,
    damping: Damping | None = None,
) -> Structure:
    """A linear structure from its matrices, in SI units and with the supports' rows removed.

    Args:
        M: The mass matrix, in kg. Each of the three is an array, or a file that holds it.
        C: The damping matrix, in N s/m, if there is one.
        K: The stiffness matrix, in N/m.
        file: One .npz or .mat file with M, K and perhaps C, `K_<member>`, nodes, directions, coordinates and
            ground_level.
        members: Each member's name with its part of K, which a loss then scales. Without any, the one member is "all".
        nodes: The node of each row. The default is "1" on.
        directions: That of each row, or a pattern that repeats. Ground shaking needs them.
        coordinates: The x, y and z of each row's node, in m.
        floors: Each floor's number with its nodes. Drift needs these, the coordinates and the ground level.
        ground_level: The height of the foot of storey 1, in m.
        damping: One ratio for every mode, or `Rayleigh` damping. It adds to C. Without either, it is 0.02.

    Example:
        ```python
        import numpy as np
        import structsim as ss

        M = np.diag([1000.0, 1000.0])
        K = 4e5 * np.array([[2, -1], [-1, 1]])
        print(ss.structures.matrices(M=M, K=K, directions="x").modes().frequencies)
        ```
    """
    if isinstance(M, str | os.PathLike) and K is None and file is None:
        file = in_folder(Path(M))
        M = None
    given = {"M": M, "C": C, "K": K, "nodes": nodes, "directions": directions, "coordinates": coordinates}
    given["ground_level"] = ground_level
    given |= {MEMBER + name: matrix for name, matrix in (members or {}).items()}
    found = stored_variables(file) if file else {}
    if C is not None:
        found.pop(HAS_MODAL_DAMPING, None)
    found |= {name: value for name, value in given.items() if value is not None}
    for name in ("M", "K"):
        if name not in found:
            raise InputError(f"{file} holds no {name}" if file else f"give {name}, or a file that holds it")
    return from_variables(file.name if file else "matrices", with_files_read(found), floors, damping)


def from_variables(name: str, variables: dict[str, Any], floors: Floors | None, damping: Damping | None) -> Structure:
    """The structure of some arrays, which are named as in a file."""
    assembly = _assembly(variables, floors or {})
    if damping is None:
        damping = _DEFAULT_DAMPING if assembly.damping is None else 0.0
    structure = Structure.healthy(name, assembly, None, damping)
    added_ratio = damping.ratio if isinstance(damping, Rayleigh) else damping
    if not added_ratio:
        return structure
    stated = variables.get(HAS_MODAL_DAMPING)
    is_modal = _has_modal_damping(structure) if stated is None else stated
    if is_modal:
        raise SettingError("C already holds modal damping, which would count twice; leave this key out", "damping")
    return structure


def _has_modal_damping(structure: Structure) -> bool:
    """Whether the structure's own C is not Rayleigh's, and gives its lowest modes one ratio without coupling them.

    Modal damping may stop after two of them. One alone could as well be a dashpot's.
    """
    damping = structure.assembly.damping
    if damping is None or structure.proportional is not None:
        return False
    modes = structure.modes(_JUDGED_MODES)
    omega = 2 * np.pi * modes.frequencies
    forces = damping @ modes.shapes
    ratios = (modes.shapes * forces).sum(axis=0) / (2 * omega)
    damped = ratios > _UNDAMPED
    if damped.sum() < 2 or not damped[0]:
        return False
    modal_forces = (structure.assembly.mass @ modes.shapes) * (2 * ratios[0] * omega)
    misfits = np.linalg.norm(forces - modal_forces, axis=0)
    return bool((misfits < _SAME_FORCE * np.linalg.norm(modal_forces, axis=0))[damped].all())


def _assembly(found: dict[str, Any], floors: Floors) -> Assembly:
    """Check the matrices and the labels of their rows, and put them together."""
    mass, damping, stiffness = map(sparse.csr_array, system_matrices(found["M"], found.get("C"), found["K"]))
    _check_semi_definite("M", mass)
    _check_semi_definite("C", damping)
    size = mass.shape[0]
    members = _member_matrices(found, size) or {_WHOLE: stiffness.tocoo()}
    row_nodes = _labels("nodes", found.get("nodes", range(1, size + 1)), size)
    row_directions = _labels("directions", found.get("directions", "x"), size)
    node_numbers = {name: number for number, name in enumerate(dict.fromkeys(row_nodes))}
    dofs = _dofs(row_nodes, row_directions, node_numbers)
    return Assembly(
        nodes=tuple(node_numbers),
        coordinates=_coordinates(found["coordinates"], dofs) if "coordinates" in found else None,
        floors={number: _floor(floors[number], node_numbers) for number in sorted(floors)},
        members=tuple(members),
        dofs=dofs,
        motion=sparse.csr_array((np.ones(size), (dofs, np.arange(size))), shape=(6 * len(node_numbers), size)),
        mass=mass,
        stiffness=_member_sum(stiffness, list(members.values())),
        damping=damping if damping.count_nonzero() else None,
        oriented="directions" in found,
        partial=True,
        ground_level=_ground_level(found.get("ground_level")),
    )


def _check_semi_definite(name: str, matrix: Sparse) -> None:
    filled = np.flatnonzero(abs(matrix).sum(axis=0))
    part = matrix[filled][:, filled]
    if len(filled) and definite_factor(part + _PRINTED * sparse.diags_array(part.diagonal())) is None:
        raise InputError(f"{name} is not positive semi-definite")


def _member_matrices(found: dict[str, Any], size: int) -> dict[str, Sparse]:
    members = {}
    for key, value in found.items():
        if not key.startswith(MEMBER):
            continue
        name = key.removeprefix(MEMBER)
        matrix = sparse.coo_array(symmetric_matrix(key, value, size))
        if (matrix.data[matrix.row == matrix.col] < 0).any():
            raise InputError(f"the matrix of member {name!r} has negative stiffness on its diagonal; check its sign")
        members[name] = matrix
    return members


def _labels(name: str, values: Any, size: int) -> list[str]:
    """One text for each row. MATLAB stores the number of a node as a float."""
    items = np.asarray(values, object).ravel().tolist()
    labels = [str(int(item) if isinstance(item, float) and item.is_integer() else item).strip() for item in items]
    if name == "directions" and labels and size % len(labels) == 0:  # "x", or a node's pattern such as x, y, rz
        labels *= size // len(labels)
    if len(labels) != size:
        raise InputError(f"{name} has {len(labels)} items; it needs {size}, one for each row of M")
    return labels


def _dofs(nodes: list[str], directions: list[str], node_numbers: dict[str, int]) -> Array:
    """The place of each row, as 6 node + component."""
    places: dict[int, None] = {}
    for node, direction in zip(nodes, directions, strict=True):
        if direction.lower() not in COMPONENTS:
            raise unknown("direction", direction, COMPONENTS)
        place = 6 * node_numbers[node] + COMPONENTS.index(direction.lower())
        if place in places:
            raise InputError(f"two rows are both node {node!r} in {direction}")
        places[place] = None
    return np.array(list(places))


def _floor(nodes: tuple[str, ...], node_numbers: dict[str, int]) -> Floor:
    for node in nodes:
        if node not in node_numbers:
            raise InputError(f"floors: {unknown('node', node, node_numbers)}")
    return Floor(tuple(node_numbers[node] for node in nodes))


def _coordinates(values: Any, dofs: Array) -> Array:
    """Each node's coordinates, from those of its first row."""
    points = finite_array("coordinates", values)
    if points.shape != (len(dofs), 3):
        raise InputError(f"coordinates has shape {points.shape}; it needs x, y and z for each of {len(dofs)} rows")
    _, first_rows = np.unique(dofs // 6, return_index=True)
    return points[first_rows]


def _ground_level(value: Any) -> float | None:
    if value is None:
        return None
    level = finite_array("ground_level", value)
    if level.size != 1:
        raise InputError(f"ground_level has {level.size} values; it is one height, in metres")
    return float(level.item())


def _member_sum(stiffness: Sparse, parts: list[Sparse]) -> MemberSum:
    """K, as the members' parts and a rest that no damage reaches."""
    member = np.repeat(np.arange(len(parts)), [part.nnz for part in parts])
    row = np.concatenate([part.row for part in parts])
    column = np.concatenate([part.col for part in parts])
    value = np.concatenate([part.data for part in parts])
    rest = (stiffness - sparse.coo_array((value, (row, column)), shape=stiffness.shape)).tocoo()
    diagonal = np.abs(stiffness.diagonal())
    excess = np.flatnonzero(rest.diagonal() < -_MEMBERS_EXCESS * diagonal)
    if len(excess):
        raise InputError(f"the members' matrices add up to more than K, in row {excess[0]}; check their units")
    # What is left of an entry that the members fill is rounding. Kept, it would hide a mechanism.
    scale = np.sqrt(diagonal)
    real = np.abs(rest.data) > _CANCELLED * scale[rest.row] * scale[rest.col]
    return MemberSum(
        stiffness.shape[0],
        len(parts),
        np.append(member, np.full(real.sum(), len(parts))),
        np.append(row, rest.row[real]),
        np.append(column, rest.col[real]),
        np.append(value, rest.data[real]),
    )
