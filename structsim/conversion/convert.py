"""`convert`: capture a script's model, choose its solver, check the result, and write it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np

from structsim.commands.arguments import split
from structsim.commands.coordinates import Units, Up
from structsim.commands.script import Script, is_damped, unloaded
from structsim.conversion.capture import Capture, Request, capture
from structsim.conversion.check import Check, check
from structsim.conversion.remarks import check_length_unit, remarks_on_scaling, remarks_on_script
from structsim.conversion.survey import Parts, Survey, parts
from structsim.conversion.tape import DYNAMIC
from structsim.errors import InputError, within
from structsim.model.names import Names
from structsim.model.structure import Structure
from structsim.output.files import check_output, write_text
from structsim.settings import Whole, Word, checked
from structsim.solvers.opensees.child import Beat
from structsim.solvers.opensees.process import Crash, in_child
from structsim.solvers.opensees.solver import opensees_version
from structsim.structures.converted.file import Entries, Floors, Groups, InOpenSees, ModelFile
from structsim.structures.converted.frame import NoEqual
from structsim.structures.converted.loading import structure_of, usual_rayleigh
from structsim.structures.converted.naming import naming
from structsim.structures.converted.storeys import found_floors

T = TypeVar("T")

_USUAL_DAMPING = 0.02  # for a script that sets none, and never gets to a dynamic analysis
_UNDAMPED = 1e-9  # a ratio that is only rounding


@dataclass(frozen=True)
class Conversion:
    """What `convert` made of a script.

    Attributes:
        structure: The model, in SI units.
        stopped: The analysis at which the script was stopped: "dynamic" or "pushover". None if it ran to its end.
        reasons: What keeps the model off the fast solver.
        notes: What was assumed or left out, and any warnings.
        check: The comparison with the script's own model: `periods` and `script_periods` in s, `peak` and `script_peak`
            in m, and their differences as shares.
    """

    structure: Structure
    stopped: str | None
    reasons: tuple[str, ...]
    notes: tuple[str, ...]
    check: Check

    @property
    def fast(self) -> bool:
        """Whether it is an ordinary structure, which our own solvers run."""
        return not self.reasons


@checked
def convert(
    script: Path,
    output: Path | None = None,
    *,
    units: str,
    floors: Floors | None = None,
    groups: Groups | None = None,
    up: Word[Up] | None = None,
    arguments: Sequence[str] = (),
    skip: Whole = 0,
    masses_from_gravity: bool = False,
    opensees: bool = False,
    force: bool = False,
) -> Conversion:
    """Run an OpenSeesPy script until its dynamic or pushover analysis, and keep its model as data.

    The script runs in a child process, with all your rights, so convert only scripts that you trust.

    Args:
        script: The Python file.
        output: The JSON file to write, which a study reads as `kind = "model"`.
        units: The script's force and length, such as "kN-m" or "kip-in". Its time must be in seconds.
        floors: Each floor's number with its nodes' tags. The default is found from the masses.
        groups: Names for sets of elements' tags. Here and in `floors`, "10-19" stands for the tags from 10 to 19.
        up: The upward axis of a 3D model. The default is found from the diaphragms or the supports.
        arguments: The script's own, as on a command line.
        skip: Let this many models run through their analyses first, such as that of a section's moment and curvature.
        masses_from_gravity: Give each loaded node the mass that weighs as much as its load, for a script that has none.
        opensees: Keep the model in OpenSees, even if the fast solver could run it.
        force: Whether to replace an output that exists.

    Example:
        ```python
        conversion = ss.convert("model.py", "model.json", units="kip-in")
        print(conversion.fast, conversion.reasons, conversion.structure.modes(3).periods)
        ```
    """
    request = Request(script.resolve(), tuple(arguments), Units.named(units), up, skip, masses_from_gravity)
    if not script.is_file():
        raise InputError(f"{script} is not a file")
    if script.suffix.lower() in (".tcl", ".ipynb"):
        raise InputError(f"{script.name} is not a Python script; export it as one first")
    if output:
        check_output(output, force=force, inputs=[script])
    opensees_version()
    with within(script.name):
        captured = _in_child(partial(capture, request))
        surveyed = captured.survey
        check_length_unit(captured.script, surveyed)
        model = _model(script.name, units, captured, surveyed, floors, groups or {})
        model, found = _fastest(model, captured, surveyed, opensees=opensees)
        if not is_damped(model.commands) and captured.stop != DYNAMIC:
            model = model.model_copy(update={"damping": usual_rayleigh(structure_of(model), _USUAL_DAMPING)})
        structure = structure_of(model, model.damping)
    warnings = [f"Warning: against the script, {fault}." for fault in found.faults]
    model = model.model_copy(update={"notes": (*remarks_on_script(captured, model), *model.notes, *warnings)})
    if output:
        write_text(output, model.text())
    return Conversion(structure, captured.stop, model.reasons, model.notes, found)


def _in_child(task: Callable[[Beat], T]) -> T:
    try:
        return in_child(task)
    except Crash as crash:
        raise InputError(str(crash)) from None


def _model(
    name: str, units: str, captured: Capture, surveyed: Survey, floors: Floors | None, groups: Groups
) -> ModelFile:
    model = ModelFile(
        script=name,
        units=units,
        up=captured.script.coordinates.up,
        groups=groups,
        commands=captured.script.commands,
        nodes={tag: point.tolist() for tag, point in surveyed.nodes.items()},
        elements={tag: tuple(nodes) for tag, nodes in surveyed.elements.items()},
    )
    if floors is None:
        moves = abs(surveyed.motion).sum(axis=1).reshape(-1, 6)[:, : model.coordinates.height_axis].any(axis=1)
        swaying = {tag for tag, sways in zip(model.nodes, moves, strict=True) if sways}
        floors = found_floors(model, surveyed.node_masses, swaying)
    model = model.model_copy(update={"floors": floors})
    names = naming(model, list(model.elements))
    Names(list(map(str, model.elements)), names.groups)  # a wrong name is the user's to mend, and no reason
    return model


def _fastest(model: ModelFile, captured: Capture, surveyed: Survey, *, opensees: bool) -> tuple[ModelFile, Check]:
    """The fast solver gets a model only if it has every part of it, and then agrees with the script."""
    reasons = ["it was asked to stay in OpenSees"]
    if not opensees:
        try:
            found = _check_fast(model, captured, surveyed)
        except NoEqual as error:
            reasons = error.reasons
        except InputError as error:
            reasons = [str(error)]
        else:
            if not found.faults:
                return model, found
            reasons = [f"its check there failed: {fault}" for fault in found.faults]
    own = _in_child(partial(parts, captured.script))
    notes = remarks_on_scaling(surveyed, own)
    model = model.model_copy(update={"reasons": tuple(reasons), "notes": tuple(notes)})
    model = _in_opensees(model, captured.script, surveyed, own)
    return model, check(structure_of(model), captured.reference)


def _check_fast(model: ModelFile, captured: Capture, surveyed: Survey) -> Check:
    """Our modes are those of members that gravity has not cracked, so the unloaded periods are compared too."""
    structure = structure_of(model)
    weightless = structure_of(model.model_copy(update={"commands": tuple(unloaded(model.commands))}))
    theirs = surveyed.unloaded_periods
    ours = weightless.modes(len(theirs)).periods
    difference = float(np.abs(ours / theirs[: len(ours)] - 1).max())
    return check(structure, captured.reference, difference)


def _in_opensees(model: ModelFile, script: Script, surveyed: Survey, own: Parts) -> ModelFile:
    handler, *penalties = script.constraints
    stored = InOpenSees(
        handler=handler,
        penalties=tuple(split(penalties).values),
        node_dofs=dict(script.node_dofs),
        ratios=(),
        dofs=surveyed.dofs.tolist(),
        motion=Entries.of(surveyed.motion),
        mass=Entries.of(surveyed.mass),
        support_mass=Entries.of(surveyed.support_mass),
        stiffness={tag: Entries.of(matrix) for tag, matrix in own.stiffness.items()},
        other_stiffness=Entries.of(own.other_stiffness(surveyed.stiffness)),
    )
    modes = structure_of(model.model_copy(update={"opensees": stored})).modes()
    damping = surveyed.damping - own.dashpots
    ratios = np.einsum("dk,dk->k", modes.shapes, damping @ modes.shapes) / (4 * np.pi * modes.frequencies)
    if ratios[0] > _UNDAMPED:
        stored = stored.changed("ratios", np.maximum(ratios, 0.0).tolist())
    return model.model_copy(update={"opensees": stored})
