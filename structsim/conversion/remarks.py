"""What a user must be told about a conversion, and the one slip of unit that a model can show by itself."""

import math
from collections.abc import Iterator

from structsim.commands.script import Script, is_damped
from structsim.conversion.capture import Capture
from structsim.conversion.reference import doubles_ground_load
from structsim.conversion.survey import Parts, Survey
from structsim.errors import InputError
from structsim.structures.converted.file import ModelFile
from structsim.units import LENGTHS, G

_NEAR_G = 0.03  # scripts round it, or take their mass from nearly the same loads
_FAR_FROM_G = 8.0  # times, either way. A frame may sway with the mass of bays that it does not carry
_LISTED = 5


def check_length_unit(script: Script, surveyed: Survey) -> None:
    """Refuse a unit in which the loads are nothing like the masses' weight, if in another they are just that."""
    mass = sum(surveyed.node_masses.values())
    if not (surveyed.weight > 0 and mass):
        return
    gravity = surveyed.weight / mass
    if 1 / _FAR_FROM_G < gravity / G < _FAR_FROM_G:
        return
    for name, length in LENGTHS.items():
        if name in ("m", "mm", "in") and math.isclose(
            gravity * length / script.coordinates.units.length, G, rel_tol=_NEAR_G
        ):
            raise InputError(
                f"in the units that were given, its gravity loads are {gravity / G:.3g} times the weight of its "
                f"masses. They are equal if its unit of length is {name}; give units that end in -{name}"
            )


def remarks_on_script(captured: Capture, model: ModelFile) -> Iterator[str]:
    if captured.stop:
        yield f"Stopped where the {captured.stop} analysis begins, at {captured.place}."
    else:
        yield "The script ran to its end, and began no dynamic or pushover analysis."
    yield from captured.notes
    if doubles_ground_load(captured.script):
        yield (
            "OpenSees 3.7 lets a UniformExcitation act twice on the mass of a 2D elasticBeamColumn. Here it acts "
            "once, also in the check, so the script's own earthquake results may be larger."
        )
    if model.coordinates.is_turned:
        yield "The model has y up, and is turned so that z is: its y is now z, and its z is now -y."
    if not any(command[0] in ("load", "eleLoad") for command in model.commands):
        yield "It has no gravity loads."
    if model.damping and model.damping.modes:
        modes = " and mode ".join(map(str, dict.fromkeys(model.damping.modes)))
        yield f"The script sets no damping, so it gets Rayleigh damping of {model.damping.ratio:.0%} in mode {modes}."
    elif not is_damped(model.commands):
        yield "The script sets no Rayleigh or modal damping, and gets none; a study's structure.damping adds some."


def remarks_on_scaling(surveyed: Survey, parts: Parts) -> Iterator[str]:
    fixed = [str(tag) for tag in surveyed.elements if tag not in parts.stiffness]
    if fixed:
        more = f" and {len(fixed) - _LISTED} more" if len(fixed) > _LISTED else ""
        yield f"These elements take no damage, as their stiffness cannot be scaled: {', '.join(fixed[:_LISTED])}{more}."
    if parts.weakened:
        yield f"A loss lowers the strength of {', '.join(parts.weakened)} along with the stiffness."
