"""The loads and the damping that a builder is told of piece by piece."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from structsim.arrays import Array, read_only
from structsim.errors import InputError
from structsim.model.frame import GivenDamping, GravityLoads, SpanLoad


class LoadList:
    def __init__(self) -> None:
        self.node_weights: dict[int, float] = {}
        self.line_weights: dict[int, float] = {}
        self.node_forces: dict[int, Array] = {}
        self.span_loads: list[SpanLoad] = []

    def add_to_node(self, node: int, weight: float, forces: Sequence[float]) -> None:
        self.node_weights[node] = self.node_weights.get(node, 0.0) + weight
        self.node_forces[node] = np.add(self.node_forces.get(node, 0.0), forces)

    def loads(self, nodes: int, members: int, gravity: bool | str) -> GravityLoads | None:
        """For a frame that has this many nodes and members."""
        at_nodes = _filled(self.node_weights, nodes)
        along_members = _filled(self.line_weights, members)
        on_nodes = _filled(self.node_forces, nodes, 6)
        loaded = at_nodes.any() or along_members.any() or on_nodes.any() or self.span_loads
        if loaded and not gravity:
            raise InputError('loads need gravity: true to add the masses\' weight to them, or "loads" for them alone')
        if gravity == "loads" and not loaded:
            raise InputError('gravity = "loads" needs some loads; add them, or set gravity to true')
        if not loaded:
            return None
        forces = on_nodes if on_nodes.any() else None
        return GravityLoads(at_nodes, along_members, gravity is True, forces, tuple(self.span_loads) or None)


class DampingList:
    def __init__(self) -> None:
        self._by_node: dict[int, float] = {}
        self._by_member: dict[int, Sequence[float]] = {}
        self.mode_ratios: tuple[float, ...] | None = None

    @property
    def is_given(self) -> bool:
        return bool(self._by_node or self._by_member or self.mode_ratios)

    def set_rayleigh(
        self, nodes: Iterable[int], on_mass: float, members: Iterable[int], on_stiffness: Sequence[float]
    ) -> None:
        self._by_node |= dict.fromkeys(nodes, on_mass)
        self._by_member |= dict.fromkeys(members, on_stiffness)

    def rayleigh(self, nodes: int, members: int) -> GivenDamping | None:
        """For a frame that has this many nodes and members."""
        given = GivenDamping(_filled(self._by_node, nodes), _filled(self._by_member, members, 3))
        return given if given.by_node.any() or given.by_member.any() else None

    def modal(self, dofs: int) -> tuple[float, Array | None]:
        """One ratio, and the factor on it in every mode."""
        largest = max(self.mode_ratios or [0.0])
        if not (largest and self.mode_ratios):
            return 0.0, None
        return largest, _filled({mode: ratio / largest for mode, ratio in enumerate(self.mode_ratios[:dofs])}, dofs)


def _filled(rows: Mapping[int, ArrayLike], *shape: int) -> Array:
    """An array that is zero but for these rows."""
    array = np.zeros(shape)
    for number, row in rows.items():
        array[number] = row
    return read_only(array)
