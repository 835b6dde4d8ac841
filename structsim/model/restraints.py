"""Whether supports, rigid bodies and ties agree. `names` are the nodes', and `fixed` is (node, 6)."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import product

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.model.frame import COMPONENTS, IN_PLANE, Rigid, Tie


def check_ties(names: Sequence[str], fixed: Array, bodies: Sequence[Rigid], ties: Sequence[Tie]) -> None:
    """A component that follows a tie must be free in every other way, and must not lead back to itself."""
    taken = fixed.copy()
    for body in bodies:
        taken[np.ix_(body.followers, IN_PLANE if body.in_plane else range(6))] = True
    leaders: dict[tuple[int, int], int] = {}
    for leader, follower, components in ties:
        for component in components:
            where = f"node {names[follower]!r} cannot follow {names[leader]!r} in {COMPONENTS[component]}"
            if taken[follower, component]:
                raise InputError(f"{where}: a support, a rigid body or another tie holds it; swap the two nodes")
            last = leader
            while (last, component) in leaders:
                last = leaders[last, component]
            if last == follower:
                raise InputError(f"{where}: the ties would form a loop; leave one out")
            taken[follower, component] = True
            leaders[follower, component] = leader


def check_rigid_bodies(names: Sequence[str], fixed: Array, bodies: Sequence[Rigid]) -> None:
    """A node may follow only one leader, and no support may hold it in a component that follows."""
    taken = set()
    for body in bodies:
        for node in body.followers:
            if node in taken:
                raise InputError(f"node {names[node]!r} is in two rigid bodies or floors; merge them")
            if fixed[node, IN_PLANE if body.in_plane else slice(None)].any():
                raise InputError(
                    f"node {names[node]!r} is supported but follows {names[body.leader]!r}; support that instead"
                )
            taken.add(node)


def check_chains(names: Sequence[str], bodies: Sequence[Rigid], ties: Sequence[Tie]) -> None:
    """A leader may follow another node in its turn, but never one that follows it."""
    chains: TopologicalSorter[tuple[int, int]] = TopologicalSorter()
    for leader, follower, components in ties if bodies else ():
        for component in components:
            chains.add((follower, component), (leader, component))
    for body in bodies:
        own = IN_PLANE if body.in_plane else range(6)
        for follower, component in product(body.followers, own):
            chains.add((follower, component), *((body.leader, other) for other in own))
    try:
        chains.prepare()
    except CycleError as error:
        loop = dict.fromkeys(repr(names[node]) for node, _ in error.args[1])
        raise InputError(f"nodes {' and '.join(loop)} follow each other in a loop; leave one constraint out") from None
