"""A structure as a stand-alone OpenSeesPy script."""

import inspect
from pathlib import Path

from structsim.model.structure import Structure
from structsim.output.files import check_output, write_text
from structsim.settings import checked, noted_inputs
from structsim.solvers.opensees.library import load_opensees
from structsim.solvers.opensees.scripted import script_commands
from structsim.solvers.opensees.translation import commands

_HEAD = '''"""A structure from structsim, in N, m, kg and s, with z up.

Running or importing this builds the model, applies any gravity and the damping, and sets up a transient analysis.
Add a load pattern (tags from 2 on are free), and call ops.analyze. NODES and MEMBERS give the tags of its names.
"""
'''
_CONVERTED_HEAD = '''"""A converted model from structsim, with any damage, in the units and axes of its first script.

Running or importing this builds the model, applies any gravity and the damping, and sets up a transient analysis.
Add a load pattern with a tag that is still free, and call ops.analyze.
"""
'''
_IMPORTS = """
from typing import Any


"""


@checked
def export_opensees(structure: Structure, path: Path, *, force: bool = False) -> None:
    """Write a structure as a script that needs only OpenSeesPy, with the commands that the OpenSees solver gives.

    Args:
        structure: With any damage that it should have.
        path: The Python file to write. It is in N, m, kg and s, but a converted model that stays in OpenSees keeps its
            own units.
        force: Whether to replace a file that exists.

    Example:
        ```python
        import structsim as ss

        ss.export_opensees(ss.structures.asce().damaged("dp1"), "model.py")
        ```
    """
    check_output(path, force=force, inputs=noted_inputs())
    head = _CONVERTED_HEAD if structure.script else _HEAD
    lines = [head + _IMPORTS + inspect.getsource(load_opensees), "", "ops = load_opensees()"]
    for title, names in (("NODES", structure.assembly.nodes), ("MEMBERS", structure.members)):
        tags = map(int, names) if structure.script else range(1, len(names) + 1)
        lines.append(f"{title} = {dict(zip(names, tags, strict=True))!r}")
    for name, *arguments in script_commands(structure) if structure.script else commands(structure):
        call = f"ops.{name}({', '.join(map(repr, arguments))})"
        lines.append(f'assert {call} == 0, "no convergence under gravity"' if name == "analyze" else call)
    write_text(path, "\n".join(lines) + "\n")
