"""What OpenSees makes of the recorded commands: the model's geometry, and its matrices. For a child only."""

from collections.abc import Iterable
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.commands.allowed import Command
from structsim.commands.arguments import named
from structsim.commands.live import check_masses_feel_the_ground, free_motion, numbered_dofs, tangent
from structsim.commands.script import MODAL_DAMPING, Script, unloaded, with_damping_times
from structsim.commands.softening import Softener
from structsim.conversion.reference import lowest_periods
from structsim.errors import InputError
from structsim.solvers.opensees.child import Beat, give
from structsim.solvers.opensees.library import load_opensees

_TRIAL_FACTOR = 0.5  # on each element's stiffness, to see whether it follows
_FOLLOWS = 1e-6  # the relative error that it may then have
_CANCELLED = 1e-13  # relative to K's diagonal


class Survey(NamedTuple):
    """In SI units and along our axes. The matrices are on the independent DOFs."""

    nodes: dict[int, Array]
    elements: dict[int, list[int]]  # their nodes
    node_masses: dict[int, float]  # the largest in any direction
    dofs: Array  # as 6 node + component, with nodes counted in their order
    motion: Sparse  # (6 node + component, dof)
    mass: Sparse
    support_mass: Array  # (dof, axis): what consistent masses that reach a support add to the ground's load
    stiffness: Sparse  # the tangent under gravity
    damping: Sparse
    unloaded_periods: Array
    weight: float  # of all its gravity loads


class Parts(NamedTuple):
    """What only a model that runs in OpenSees needs."""

    stiffness: dict[int, Sparse]  # of each element that can be scaled: its tangent under gravity, without P-delta
    dashpots: Sparse  # C without Rayleigh and modal damping
    weakened: list[str]  # the types of material that lose strength with their stiffness

    def other_stiffness(self, whole: Sparse) -> Sparse:
        """What these parts leave of K, without the rounding where they fill it."""
        rest = sparse.coo_array(whole - sum(self.stiffness.values(), sparse.csr_array(whole.shape)))
        scale = np.sqrt(np.abs(whole.diagonal()))
        rest.data[np.abs(rest.data) < _CANCELLED * scale[rest.row] * scale[rest.col]] = 0.0
        return rest


class _Reader:
    """Builds variants of one model, and reads their matrices."""

    def __init__(self, script: Script, beat: Beat) -> None:
        self._script = script
        self._beat = beat
        self.ops = load_opensees()
        self.build(script.commands)
        self.dofs = numbered_dofs(self.ops)
        self.free = free_motion(self.ops, self.dofs)
        self.worth = np.array([script.coordinates.motion(dof.number) for dof in self.dofs])
        # From our independent DOFs to all of the script's.
        self.basis = sparse.csr_array(self.free.basis @ sparse.diags_array(1 / self.worth[self.free.independent]))

    def build(self, commands: Iterable[Command]) -> None:
        """Modal damping is given as a matrix here, since C leaves out that which is a force."""
        calls = (("modalDamping", *own[1:]) if own[0] in MODAL_DAMPING else own for own in self._script.calls(commands))
        if not give(self.ops, [("wipe",), *calls]):
            raise InputError("the model does not converge under its gravity loads")

    def matrix(self, **weights: float) -> Sparse:
        """On all of the script's DOFs, in its units."""
        self._beat()
        return tangent(self.ops, **weights)

    def reduced(self, matrix: Sparse) -> Sparse:
        own = self._script.coordinates.units.moment * (self.basis.T @ matrix @ self.basis)
        return sparse.csr_array((own + own.T) / 2)

    def element_matrices(self, tags: list[int]) -> dict[int, Sparse]:
        """OpenSees gives no element's matrix. So sets of elements that share no node are removed in turn."""
        rows: dict[int, list[int]] = {}
        for row, dof in enumerate(self.dofs):
            rows.setdefault(dof.node, []).append(row)
        nodes = {tag: self.ops.eleNodes(tag) for tag in tags}
        found = {}
        before = self.matrix(stiffness=1.0)
        for apart in _sets_apart(nodes):
            after = self._stiffness_without(apart)
            removed = before - after
            for tag in apart:
                own = np.array([row for node in dict.fromkeys(nodes[tag]) for row in rows[node]])
                block = removed[own][:, own].tocoo()
                found[tag] = sparse.csr_array((block.data, (own[block.row], own[block.col])), shape=removed.shape)
            before = after
        return found

    def _stiffness_without(self, tags: list[int]) -> Sparse:
        if len(tags) == len(self.ops.getEleTags()):  # OpenSees crashes after an analysis of no elements
            return sparse.csr_array((len(self.dofs), len(self.dofs)))
        self.ops.wipeAnalysis()
        for tag in tags:
            self.ops.remove("element", tag)
        return self.matrix(stiffness=1.0)


def _sets_apart(nodes: dict[int, list[int]]) -> list[list[int]]:
    """A greedy colouring of the elements."""
    sets: dict[int, list[int]] = {}
    taken: dict[int, set[int]] = {}
    for tag, own in nodes.items():
        colour = next(colour for colour in count() if not any(colour in taken.get(node, ()) for node in own))
        sets.setdefault(colour, []).append(tag)
        for node in own:
            taken.setdefault(node, set()).add(colour)
    return list(sets.values())


def survey(script: Script, beat: Beat) -> Survey:
    reader = _Reader(script, beat)
    ops: Any = reader.ops
    coordinates = script.coordinates
    nodes = {tag: coordinates.point(ops.nodeCoord(tag)) for tag in ops.getNodeTags()}
    elements = {tag: ops.eleNodes(tag) for tag in ops.getEleTags()}
    numbers = {tag: number for number, tag in enumerate(nodes)}
    places = np.array([6 * numbers[dof.node] + coordinates.component(dof.number)[0] for dof in reader.dofs])
    to_places = sparse.csr_array((reader.worth, (places, np.arange(len(places)))), shape=(6 * len(nodes), len(places)))

    ops.reactions()  # at free nodes too, so that their sum is that of the loads whatever the constraints carry
    upward = [ops.nodeReaction(dof.node, dof.number) for dof in reader.dofs if dof.direction == coordinates.up]
    mass = reader.matrix(mass=1.0)
    check_masses_feel_the_ground(reader.dofs, reader.free, mass)
    along = (places[:, None] % 6 == np.arange(3)).astype(float)
    with_supports = along / reader.worth[:, None] - reader.basis @ along[reader.free.independent]
    by_place = np.zeros((len(nodes), 6))
    by_place.flat[places] = coordinates.units.mass * mass.diagonal()
    stiffness = reader.reduced(reader.matrix(stiffness=1.0))
    damping = reader.reduced(reader.matrix(damping=1.0))
    reader.build(unloaded(script.commands))
    return Survey(
        nodes=nodes,
        elements=elements,
        node_masses=dict(zip(nodes, by_place[:, :3].max(axis=1).tolist(), strict=True)),
        dofs=places[reader.free.independent],
        motion=sparse.csr_array(to_places @ reader.basis),
        mass=reader.reduced(mass),
        support_mass=coordinates.units.moment * (reader.basis.T @ (mass @ with_supports)),
        stiffness=stiffness,
        damping=damping,
        unloaded_periods=lowest_periods(reader.reduced(mass), reader.reduced(reader.matrix(stiffness=1.0))),
        weight=coordinates.units.force * sum(upward),
    )


def parts(script: Script, beat: Beat) -> Parts:
    """An element counts as scalable only if halving its stiffness is seen to halve its matrix."""
    reader = _Reader(script, beat)
    plain = unloaded(script.commands)
    softener = Softener(plain)
    halved = list(softener.commands(dict.fromkeys(reader.ops.getEleTags(), _TRIAL_FACTOR)))
    changed = set(named(halved, "element")) - set(named(plain, "element"))
    tags = sorted({command[2] for command in changed} & set(reader.ops.getEleTags()))

    reader.build(plain)
    largest = abs(reader.matrix(stiffness=1.0)).max()
    rounding = 100 * np.finfo(float).eps * largest  # of a difference between two whole matrices
    whole = reader.element_matrices(tags)
    reader.build(halved)
    softer = reader.element_matrices(tags)
    misfits = {tag: abs(softer[tag] - _TRIAL_FACTOR * whole[tag]).max() for tag in tags}
    scalable = [tag for tag in tags if misfits[tag] <= _FOLLOWS * abs(whole[tag]).max() + rounding]

    reader.build(with_damping_times(script.commands, 0.0))
    dashpots = reader.reduced(reader.matrix(damping=1.0))
    reader.build(("geomTransf", "Linear", *own[2:]) if own[0] == "geomTransf" else own for own in script.commands)
    loaded = reader.element_matrices(scalable)
    return Parts({tag: reader.reduced(loaded[tag]) for tag in scalable}, dashpots, sorted(softener.weakened))
