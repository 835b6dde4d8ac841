"""A meshed block as single nodes and elements, so that each element can be damaged."""

import math
from typing import Any

from structsim.commands.allowed import Command

# How many arguments a block passes on to each of its elements.
_PASSED_ON = {"quad": 3, "stdQuad": 3, "enhancedQuad": 3, "ShellMITC4": 1, "shell": 1, "stdBrick": 1, "bbarBrick": 1}


def block_commands(ops: Any, name: str, arguments: tuple[Any, ...]) -> list[Command]:
    """Of a block2D or a block3D that OpenSees has just made. There are none for other types of element."""
    sides = 2 if name == "block2D" else 3
    divisions = arguments[:sides]
    first_node, first_element, kind, *rest = arguments[sides:]
    if kind not in _PASSED_ON or "-numEleNodes" in rest:
        return []
    nodes = range(first_node, first_node + math.prod(count + 1 for count in divisions))
    elements = range(first_element, first_element + math.prod(divisions))
    return [
        *(("node", tag, *ops.nodeCoord(tag)) for tag in nodes),
        *(("element", kind, tag, *ops.eleNodes(tag), *rest[: _PASSED_ON[kind]]) for tag in elements),
    ]
