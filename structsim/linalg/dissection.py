"""Nested dissection: an order of elimination that keeps a sparse matrix's factors small."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from structsim.arrays import Array, Sparse

_LEAF = 160  # rows: smaller parts give fewer entries, and larger ones make better use of BLAS
_FEWEST_LEAVES = 4  # a smaller matrix is factored sooner than it is divided
_HUB = 60  # neighbours: more than members give a node, as on a rigid floor, whose node touches all the others
_KEPT = 4  # dissections: a structure needs up to three
_SHALLOW = 4  # levels: a graph with fewer may owe its short paths to hubs


class Part(NamedTuple):
    """Rows that are eliminated together: a leaf, or a separator."""

    rows: Array
    children: int  # how many earlier parts it separates


def dissect(matrix: Sparse, groups: Array, leaf: int = _LEAF) -> list[Part]:
    """The parts, each after those that it separates.

    Rows of one group, such as a node's, stay together, and a part of `leaf` rows is not divided.
    """
    if matrix.shape[0] <= _FEWEST_LEAVES * leaf:
        return [Part(np.arange(matrix.shape[0]), 0)]
    pattern = (np.asarray(array, np.int64).tobytes() for array in (matrix.indices, matrix.indptr, groups))
    return list(_dissect_pattern(*pattern, leaf))


@lru_cache(maxsize=_KEPT)
def _dissect_pattern(indices: bytes, starts: bytes, groups: bytes, leaf: int) -> list[Part]:
    """Only the places of the entries matter, and a structure's variants all have the same."""
    columns = np.frombuffer(indices, np.int64).copy()
    _, labels = np.unique(np.frombuffer(groups, np.int64), return_inverse=True)
    rows_of = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    pattern = sparse.csr_array((np.ones(len(columns)), columns, np.frombuffer(starts, np.int64)), 2 * labels.shape)
    graph = rows_of @ pattern @ rows_of.T  # of the groups, which are called nodes from here on
    sizes = np.diff(rows_of.indptr)
    parts = []
    pending = [np.arange(len(sizes))]
    while pending:  # parents come out first, and the list is reversed at the end
        nodes = pending.pop()
        divided = sizes[nodes].sum() > leaf
        side = _sides(graph[nodes][:, nodes], sizes[nodes]) if divided else np.zeros(len(nodes))
        halves = [half for half in (nodes[side < 0], nodes[side > 0]) if len(half)]
        own_rows = np.flatnonzero(np.isin(labels, nodes[side == 0], kind="table"))
        parts.append(Part(own_rows, len(halves)))
        pending += halves
    return parts[::-1]


def _sides(graph: Sparse, sizes: Array) -> Array:
    """-1 and 1 for two sets of nodes that do not touch, and 0 for those between them."""
    neighbours = np.diff(graph.indptr)
    distances = dijkstra(graph, indices=neighbours.argmin(), unweighted=True)
    if np.isinf(distances).any():
        return _sides_of_pieces(graph, sizes)
    # Seen from a node at the graph's far edge, the nodes at each distance separate the nearer from the farther.
    levels = dijkstra(graph, indices=distances.argmax(), unweighted=True).astype(int)
    hubs = neighbours > _HUB
    if levels.max() < _SHALLOW and hubs.any():
        return np.where(hubs, 0, 1)
    if levels.max() < 2:  # no level has nodes on both sides
        return np.zeros(len(sizes))
    side = np.sign(levels - _separating_level(levels, sizes))
    touches_far_side = graph @ (side > 0) > 0
    return np.where((side == 0) & ~touches_far_side, -1, side)


def _sides_of_pieces(graph: Sparse, sizes: Array) -> Array:
    """A graph in several pieces needs no separator. Each side gets about half of the rows, and at least one piece."""
    count, piece = connected_components(graph)
    middle = np.searchsorted(np.cumsum(np.bincount(piece, sizes)), sizes.sum() / 2)
    return np.where(piece <= min(middle, count - 2), -1, 1)


def _separating_level(levels: Array, sizes: Array) -> int:
    """The level of fewest rows, among those that leave much on both sides."""
    widths = np.bincount(levels, sizes)
    below = np.cumsum(widths) - widths
    above = sizes.sum() - below - widths
    cost = widths[1:-1] / (below * above)[1:-1]
    return 1 + int(cost.argmin())
