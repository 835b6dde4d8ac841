"""The lines between nodes from which a structure is drawn."""

from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.model.frame import rigid_outlines
from structsim.model.structure import Structure


class Lines(NamedTuple):
    """Each is (line, 2) node numbers."""

    members: Array
    edges: Array  # of rigid bodies and panels, which show no damage


def lines_of(structure: Structure) -> Lines | None:
    """Matrices have none. A member of more than two nodes is its diagonal, within its outline."""
    if structure.frame:
        ends = [(member.start, member.end) for member in structure.frame.members]
        return Lines(np.array(ends), rigid_outlines(structure.frame))
    if not structure.script:
        return None
    numbers = structure.assembly.node_numbers
    elements = {str(tag): [numbers[str(node)] for node in own] for tag, own in structure.script.element_nodes.items()}
    diagonals = {name: (nodes[0], nodes[len(nodes) // 2]) for name, nodes in elements.items()}
    members = set(structure.members)
    outlined = [nodes for name, nodes in elements.items() if len(nodes) > 2 or name not in members]
    edges = [edge for nodes in outlined for edge in zip(nodes, nodes[1:] + nodes[:1], strict=True)]
    ends = [diagonals[name] for name in structure.members]
    return Lines(np.array(ends, int).reshape(-1, 2), np.array(edges, int).reshape(-1, 2))
