"""Nested dissection: an order of elimination that keeps a sparse matrix's factors small."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from structsim.arrays import Array, Sparse

_HUB = 60  # neighbours


class Part(NamedTuple):
    rows: Array
    children: int  # how many earlier parts it separates


def dissect(matrix: Sparse, groups: Array, leaf: int = 160) -> list[Part]:
    """The parts, each after those that it separates.

    Rows of one group, such as a node's, stay together, and a part of `leaf` rows is not divided.
    """
    if matrix.shape[0] <= 4 * leaf:
        return [Part(np.arange(matrix.shape[0]), 0)]
    _, labels = np.unique(groups, return_inverse=True)
    rows_of = sparse.csr_array((np.ones(len(labels)), (labels, np.arange(len(labels)))))
    graph = rows_of @ sparse.csr_array((np.ones(matrix.nnz), matrix.indices, matrix.indptr), matrix.shape) @ rows_of.T
    sizes, parts = np.diff(rows_of.indptr), []
    pending = [np.arange(len(sizes))]
    while pending:  # parents come out first, and the list is reversed at the end
        nodes = pending.pop()
        side = _sides(graph[nodes][:, nodes], sizes[nodes]) if sizes[nodes].sum() > leaf else np.zeros(len(nodes))
        halves = [half for half in (nodes[side < 0], nodes[side > 0]) if len(half)]
        parts.append(Part(np.flatnonzero(np.isin(labels, nodes[side == 0], kind="table")), len(halves)))
        pending += halves
    return parts[::-1]


def _sides(graph: Sparse, sizes: Array) -> Array:
    """-1 and 1 for two sets of nodes that do not touch, and 0 for those between them."""
    levels = dijkstra(graph, indices=np.diff(graph.indptr).argmin(), unweighted=True)
    if np.isinf(levels).any():
        count, component = connected_components(graph)
        middle = np.searchsorted(np.cumsum(np.bincount(component, sizes)), sizes.sum() / 2)
        return np.where(component <= min(middle, count - 2), -1, 1)
    levels = dijkstra(graph, indices=levels.argmax(), unweighted=True).astype(int)
    if levels.max() < 4 and (hubs := np.diff(graph.indptr) > _HUB).any():  # a rigid floor's node touches all the others
        return np.where(hubs, 0, 1)
    if levels.max() < 2:
        return np.zeros(len(sizes))
    # The level of fewest rows, among those that leave much on both sides.
    widths = np.bincount(levels, sizes)
    below = np.cumsum(widths) - widths
    cost = widths[1:-1] / (below * (sizes.sum() - below - widths))[1:-1]
    return np.sign(levels - 1 - cost.argmin())
