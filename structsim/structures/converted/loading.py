"""`kind = "model"`."""

from structsim.commands.script import is_damped
from structsim.errors import InputError, within
from structsim.model.conditions import FloorMasses, in_conditions
from structsim.model.damping import Damping, Rayleigh
from structsim.model.structure import Structure
from structsim.settings import InputPath, checked
from structsim.structures.converted.file import Floors, Groups, ModelFile, read_model
from structsim.structures.converted.frame import frame_structure
from structsim.structures.converted.scripted import scripted_structure

_DAMPED_MODES = 3  # Rayleigh damping for a model without any is set in the first mode and in this one


@checked
def model(
    file: InputPath, *, floors: Floors | None = None, groups: Groups | None = None, damping: Damping | None = None
) -> Structure:
    """An OpenSeesPy model that `convert` has written, in SI units whatever the script's were.

    Nodes and members are named by their tags, such as "801". In `floors` and `groups`, "10-19" stands for the tags from
    10 to 19.

    Args:
        file: The JSON file. Reading it runs no code.
        floors: Each floor's number with its nodes, in place of those that were found. Floor 0 is the ground.
        groups: More names for sets of members.
        damping: A ratio scales the script's damping to give that in the first mode. `Rayleigh` damping takes its place.
    """
    stored = read_model(file)
    changes = {"floors": stored.floors if floors is None else floors, "groups": stored.groups | (groups or {})}
    with within(file.name):
        return structure_of(stored.model_copy(update=changes), stored.damping if damping is None else damping)


def structure_of(stored: ModelFile, damping: float | Rayleigh | None = None) -> Structure:
    """With the script's own damping, unless another is given."""
    try:
        structure = scripted_structure(stored) if stored.opensees else frame_structure(stored)
    except (TypeError, LookupError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"its parts do not fit together ({error}); convert the script again") from None
    if damping is None:
        return structure
    if isinstance(damping, Rayleigh) or not damping:
        return structure.with_damping(damping)
    if is_damped(stored.commands):
        return in_conditions(structure, {"damping": damping}, 0.0, FloorMasses(structure))
    return structure.with_damping(usual_rayleigh(structure, damping))


def usual_rayleigh(structure: Structure, ratio: float) -> Rayleigh:
    return Rayleigh(ratio=ratio, modes=(1, len(structure.modes(_DAMPED_MODES).frequencies)))
