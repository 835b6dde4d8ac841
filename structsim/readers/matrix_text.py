"""A matrix written as text: Matrix Market, Harwell-Boeing, Abaqus's lists of entries, or plain rows."""

import math
import re
from typing import NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.errors import InputError

_ROWS_LIMIT = 1_000_000  # a wrong header or index must not claim all the memory
_HEADER_LINES = 20  # in which a banner is looked for, below any title that was added
_ABAQUS_DOFS = 6  # 1 to 3 are translations and 4 to 6 rotations; higher ones are warping, pressure and the like

_FORTRAN_EXPONENT = re.compile(r"(?<=[\d.])(?:[dDqQ](?=[-+]?\d)|(?=[-+]\d{3}\b))")  # 1.5D+06, and 1.5+106
_NUMBER = re.compile(r"[-+]?\.?\d[-+.\deEdDqQ]*")
_PUNCTUATION = str.maketrans(";\"'[]\N{MINUS SIGN}", "     -")
_SPREADSHEET_ERROR = re.compile(r"#(N/A\b|[A-Z/0]+[!?])")  # such as #DIV/0!, which is no comment
_HARWELL_BOEING_TYPE = re.compile(r"([rcpiq][suhzr][ae])((?:\s+\d+){3,4})\s*", re.IGNORECASE)
_NOT_READ = {
    r"^\*MATRIX\s*,\s*TYPE": "Abaqus's element or substructure output",
    r"^DMIG\b": "Nastran's DMIG",
}


class NumberedEntries(NamedTuple):
    """A list of entries by row and column. It does not state its size, so empty rows at its end are missing."""

    matrix: Sparse


class NodalEntries(NamedTuple):
    """A list of entries by node and degree of freedom. Rows that have no entry are missing."""

    matrix: Sparse
    labels: Array  # (row, 2): the node's number, and its degree of freedom from 1 to 6


class _TextLine(NamedTuple):
    number: int  # counted from 1
    text: str


def parse_matrix(text: str, advice: str) -> Array | Sparse | NumberedEntries | NodalEntries:
    """The matrix in a file's text. `advice` ends the message about a format that is not read."""
    for pattern, name in _NOT_READ.items():
        if re.search(pattern, text, re.MULTILINE | re.IGNORECASE):
            raise InputError(f"it is {name}, a format that structsim does not read. {advice}")
    lines = [_TextLine(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip(' \t,;"')]
    if not lines:
        raise InputError("it is empty")
    for position, line in enumerate(lines[:_HEADER_LINES]):
        if "%matrixmarket" in line.text.lower():
            return _matrix_market(lines[position:])
    for position, line in enumerate(lines[:3]):  # the type follows the counts and a title, which may be blank
        if position and _HARWELL_BOEING_TYPE.fullmatch(line.text):
            return _harwell_boeing(lines[position - 1 :])
    for position, line in enumerate(lines):
        if _is_row(line.text):
            return _from_table(_table(lines[position:]))
    raise InputError(f"it has no rows of numbers, and is in no format that structsim reads. {advice}")


def _is_row(text: str) -> bool:
    """Whether a line is data, and not a title. A row with one bad cell is still a row, so that it is not dropped."""
    words = text.translate(_PUNCTUATION).replace(",", " ").split()
    numbers = [bool(_NUMBER.fullmatch(word)) for word in words]
    return any(numbers[:1]) or 2 * sum(numbers) > len(words)


def _table(lines: list[_TextLine]) -> Array:
    """Rows of numbers, all of one length. Comments start with #, % or *."""
    for line in lines:
        error_cell = "#" in line.text and _SPREADSHEET_ERROR.search(line.text)
        if error_cell:
            raise InputError(f"line {line.number}: {error_cell[0]!r} is not a number")
    lines = [line for line in lines if not line.text.lstrip().startswith(("#", "%", "*"))]
    if not lines:
        return np.zeros((0, 0))
    text = _without_commas("\n".join(line.text for line in lines))
    rows = _FORTRAN_EXPONENT.sub("e", text).translate(_PUNCTUATION).split("\n")
    try:
        return np.loadtxt(rows, ndmin=2, comments="#")
    except ValueError as error:
        raise _first_fault(lines, rows) or InputError(str(error)) from None


def _without_commas(text: str) -> str:
    """Commas part the numbers, unless semicolons or tabs do. Then they are decimal marks."""
    parted_otherwise = re.search(r"\d[\"' ]*[;\t][\"' ]*[-+.\d]", text)
    if not parted_otherwise or re.search(r",\s", text):
        return text.replace(",", " ")
    grouped = re.findall(r"(?<![\d.,])[1-9]\d{0,2},\d{3}(?![\deE])", text)
    if grouped and len(grouped) == text.count(","):
        raise InputError(f"the comma in {grouped[0]} could mark decimals or thousands; write the numbers without it")
    return text.replace(",", ".")


def _first_fault(lines: list[_TextLine], rows: list[str]) -> InputError | None:
    """Why some rows are not a table of numbers."""
    width = len(rows[0].partition("#")[0].split())
    for line, row in zip(lines, rows, strict=True):
        words = row.partition("#")[0].split()
        for word in words:
            try:
                float(word)
            except ValueError:
                return InputError(f"line {line.number}: {word[:40]!r} is not a number")
        if words and len(words) != width:
            return InputError(f"line {line.number} has {len(words)} numbers, and line {lines[0].number} has {width}")
    return None


def _from_table(table: Array) -> Array | NumberedEntries | NodalEntries:
    """A full matrix, or a list of entries. Three or five entries look square too, but not symmetric."""
    count, width = table.shape
    if count == width and np.allclose(table, table.T, rtol=1e-5, atol=0):
        return table
    indices = table[:, :-1]
    if width not in (3, 5) or (indices != np.round(indices)).any():
        return table
    rows, columns = np.hsplit(indices, 2)
    has_diagonal = (rows == columns).all(axis=1).any()
    if not has_diagonal:
        return table
    if width == 5 and (indices[:, 1::2] >= 1).all():
        return _nodal_entries(rows.astype(int), columns.astype(int), table[:, -1])
    if width == 3 and (count != width or indices.min() >= 1):
        size = int(indices.max())
        return NumberedEntries(_mirrored(_from_entries(table, (size, size))))
    return table


def _nodal_entries(rows: Array, columns: Array, values: Array) -> NodalEntries:
    """Abaqus's FORMAT=MATRIX INPUT: the row's node and DOF, the column's node and DOF, and the value."""
    labels, numbers = np.unique(np.vstack([rows, columns]), axis=0, return_inverse=True)
    node, dof = labels[labels[:, 1].argmax()]
    if dof > _ABAQUS_DOFS:
        raise InputError(f"node {node} has degree of freedom {dof}; only 1 to 6, the motions of a node, can be used")
    places = tuple(numbers.reshape(2, -1))
    matrix = sparse.coo_array((values, places), shape=(len(labels), len(labels)))
    return NodalEntries(_mirrored(matrix), labels)


def _from_entries(table: Array, shape: tuple[int, int]) -> Sparse:
    """A matrix from rows of (row, column, value), counted from 1. Entries at one place add up."""
    if max(shape) > _ROWS_LIMIT:
        raise InputError(f"it has {max(shape):,} rows, past the limit of {_ROWS_LIMIT:,}")
    indices = table[:, :2]
    outside = ((indices < 1) | (indices > shape) | (indices != np.round(indices))).any(axis=1)
    if outside.any():
        row, column = indices[outside.argmax()]
        raise InputError(f"it has an entry at ({row:g}, {column:g}); rows and columns count from 1 to {shape[0]}")
    places = tuple(indices.T.astype(int) - 1)
    return sparse.coo_array((table[:, 2], places), shape=shape)


def _mirrored(matrix: Sparse) -> Sparse:
    """A symmetric matrix, of which each pair of entries was given once or twice."""
    matrix = sparse.csr_array(matrix)
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(f"it is called symmetric, but its shape is {matrix.shape}")
    given_twice = matrix.T.multiply(matrix != 0)
    return sparse.csr_array(matrix + (matrix.T - given_twice))


def _matrix_market(lines: list[_TextLine]) -> Array | Sparse:
    """Read here, because SciPy's reader takes 2.0D+06 for 2, and 2,5 for 2, in silence."""
    banner = lines[0].text.lower().split()[1:]
    if len(banner) != 4:
        raise InputError("its first line should be like %%MatrixMarket matrix coordinate real symmetric")
    _, layout, field, symmetry = banner
    if field not in ("real", "double", "integer") or symmetry not in ("general", "symmetric"):
        raise InputError(f"it holds a {field} {symmetry} matrix; a structure's are real and symmetric")
    body = [line for line in lines if not line.text.lstrip().startswith("%")]
    sizes = _table(body[:1]).ravel()
    listed = layout == "coordinate"
    if len(sizes) != (3 if listed else 2) or not np.isfinite(sizes).all():
        raise InputError("the line of sizes is missing after its header")
    rows, columns = (int(size) for size in sizes[:2])
    table = _table(body[1:])
    if listed:
        _check_count(table, int(sizes[2]), width=3)
        matrix = _from_entries(table.reshape(-1, 3), (rows, columns))
        return _mirrored(matrix) if symmetry == "symmetric" else matrix
    if symmetry == "general":
        _check_count(table, rows * columns, width=1)
        return table.reshape(columns, rows).T
    _check_count(table, rows * (rows + 1) // 2, width=1)
    return _mirrored(sparse.coo_array((table.ravel(), np.triu_indices(rows)), shape=(rows, rows)))


def _check_count(table: Array, promised: int, width: int) -> None:
    if len(table) != promised:
        raise InputError(f"its header promises {promised:,} entries, but it holds {len(table):,}")
    if promised and table.shape[1] != width:
        raise InputError(f"each entry should be {width} numbers, not {table.shape[1]}; decimals take a point")


def _harwell_boeing(lines: list[_TextLine]) -> Sparse:
    """Compressed columns in Fortran's fixed fields, from the line of counts on. Rutherford-Boeing is the same.

    SciPy's reader takes no symmetric matrix, which is how every structure's is stored.
    """
    kind, *sizes = lines[1].text.upper().split()
    if kind[0] not in "RI" or kind[1] not in "SUR" or kind[2] != "A":
        raise InputError(f"it is Harwell-Boeing's type {kind}; only real, assembled matrices (RSA, RUA) are read")
    rows, columns, entries = (int(size) for size in sizes[:3])
    counts = [int(count) for count in re.findall(r"\d+", lines[0].text)]  # lines: all, then of each part
    widths = [int(width) for line in lines[2:3] for width in re.findall(r"\([^)]*?[IEDFG](\d+)", line.text.upper())]
    if len(counts) < 4 or len(widths) < 3:
        raise InputError("its Harwell-Boeing header lacks the counts of lines, or the Fortran formats")
    has_right_hand_side = any(counts[4:])
    start = 4 if has_right_hand_side else 3
    parts = []
    for count, width, expected in zip(counts[1:], widths, (columns + 1, entries, entries), strict=False):
        parts.append(_fixed_fields(lines[start : start + count], width, expected))
        start += count
    pointers, row_numbers, values = parts
    lengths = np.diff(pointers).astype(int)
    if (lengths < 0).any() or lengths.sum() != entries:
        raise InputError(f"its column pointers do not rise through its {entries:,} entries")
    column_numbers = np.repeat(np.arange(1, columns + 1), lengths)
    matrix = _from_entries(np.column_stack([row_numbers, column_numbers, values]), (rows, columns))
    return _mirrored(matrix) if kind[1] == "S" else matrix


def _fixed_fields(lines: list[_TextLine], width: int, expected: int) -> Array:
    """Numbers in fields of one width. They may touch, and some writers do not keep to the width that they state."""
    fields = [_TextLine(line.number, word) for line in lines for word in line.text.split()]
    if len(fields) != expected or any(len(field.text) > width for field in fields):
        fields = [
            _TextLine(line.number, line.text[width * k : width * (k + 1)].replace(" ", ""))
            for line in lines
            for k in range(math.ceil(len(line.text.rstrip()) / width))
        ][:expected]  # the last line may be filled up with leftovers
    table = _table(fields)
    _check_count(table, expected, width=1)
    return table.ravel()
