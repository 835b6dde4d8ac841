"""The only classes that a stored study can build. Their names and those of their fields are part of the format."""

from collections.abc import Iterator
from typing import Any

from structsim.commands.coordinates import Coordinates, Units
from structsim.commands.script import Script
from structsim.distributions import Distribution
from structsim.errors import InputError
from structsim.excitation.base import Excitation
from structsim.excitation.targets import ASCE7, GB50011, Eurocode8, SpectrumTable, Target
from structsim.laws import kinds as laws
from structsim.laws.base import Law
from structsim.laws.imk import IMKMode, IMKSide
from structsim.model import frame
from structsim.model.damage import Damage
from structsim.model.damping import Rayleigh
from structsim.model.integration import Integration
from structsim.model.places import Places, Shaker
from structsim.model.reinforced import Bars, Fibre
from structsim.model.resultants import Resultants
from structsim.model.sections import Material, Section
from structsim.model.strain import StrainGauge
from structsim.sensors.faults import Fault
from structsim.sensors.recording import Recording
from structsim.settings import Settings
from structsim.solvers.step_choice import CheckedStep
from structsim.structures.regular import BaseSprings, Bays, Braces, DamperLayout, Hinges
from structsim.structures.shear_building import Isolator, TunedMass
from structsim.studies.damage_states import DamageStates


def _by_name(*classes: type[Any]) -> dict[str, type[Any]]:
    return {kind.__name__: kind for kind in classes}


# These check themselves. Loads, stages, [vary] and [sweep] are stored as a study file's tables instead.
SETTINGS: dict[str, type[Settings]] = (
    _by_name(*laws.KINDS.values(), IMKMode, IMKSide)
    | _by_name(Material, Section, Bars, Fibre, Resultants, Integration, frame.Release, Rayleigh)
    | _by_name(BaseSprings, Bays, Braces, DamperLayout, Hinges, Isolator, TunedMass)
    | _by_name(ASCE7, Eurocode8, GB50011, SpectrumTable)
    | _by_name(Places, Shaker, StrainGauge, Fault, Recording)
    | _by_name(Damage, DamageStates, Distribution, CheckedStep)
)

# The plain data in a structure, which is checked against its annotations.
PARTS: dict[str, type[Any]] = (
    _by_name(frame.Frame, frame.Member, frame.Link, frame.Station, frame.Damper, frame.PointMass)
    | _by_name(frame.Rigid, frame.Tie, frame.Floor, frame.SpanLoad, frame.GravityLoads, frame.GivenDamping)
    | _by_name(Script, Coordinates, Units)
)

_EXTENSIBLE = Excitation, Law, Target


def is_users(kind: type) -> bool:
    """Whether it is a user's own load, law or target, of which only the name and the keys are stored."""
    return issubclass(kind, _EXTENSIBLE) and kind.__module__.partition(".")[0] != "structsim"


def users_class(name: str, module: str) -> type[Settings]:
    """One that the user's program has already defined. Nothing is imported for it."""
    named = [kind for base in _EXTENSIBLE for kind in _descendants(base) if is_users(kind) and kind.__name__ == name]
    if not named:
        where = "the script that made the dataset" if module == "__main__" else f"the module {module!r}"
        raise InputError(
            f"it needs {name!r}, a class of its author's own from {where}. A dataset holds no code, so import or "
            "define that class in Python, and then call ss.load_study or ss.generate"
        )
    # A script's module has another name once it is imported, and a notebook may define a class several times.
    return ([kind for kind in named if kind.__module__ == module] or named)[-1]


def _descendants(base: type[Settings]) -> Iterator[type[Settings]]:
    for kind in base.__subclasses__():
        yield kind
        yield from _descendants(kind)
