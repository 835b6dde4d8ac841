"""The excitations that a study's [excitation] table can name."""

from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, SerializeAsAny

from structsim.errors import InputError, unknown
from structsim.excitation.base import Excitation
from structsim.excitation.ground import Artificial, Recorded
from structsim.excitation.prescribed import ForceHistory, Impact, Sweep
from structsim.excitation.white_noise import WhiteNoise

Kind = TypeVar("Kind", bound=type[Excitation])

KINDS: dict[str, type[Excitation]] = {}


def register_excitation(excitation: Kind) -> Kind:
    """Let a study's table name a class by the default of its field `kind`. Use it as a decorator."""
    field = excitation.model_fields.get("kind")
    if field is None or not isinstance(field.default, str):
        raise InputError(f'{excitation.__name__} needs a field that names it, such as: kind: str = "my-load"')
    name = field.default.lower()
    taken = KINDS.get(name, excitation)
    if (taken.__module__, taken.__qualname__) != (excitation.__module__, excitation.__qualname__):
        raise InputError(f"the kind {name!r} is already {taken.__name__}; choose another")
    KINDS[name] = excitation
    return excitation


for _built_in in (WhiteNoise, Recorded, Artificial, Impact, Sweep, ForceHistory):
    register_excitation(_built_in)


def _by_kind(value: Any) -> Excitation:
    if isinstance(value, Excitation):
        return value
    if not isinstance(value, dict) or "kind" not in value:
        raise InputError(f"should be a table with a kind: {', '.join(KINDS)}")
    kind = str(value["kind"]).lower()
    if kind not in KINDS:
        raise unknown("kind", value["kind"], KINDS)
    return KINDS[kind](**{key: item for key, item in value.items() if key != "kind"})


AnyExcitation = Annotated[SerializeAsAny[Excitation], BeforeValidator(_by_kind)]
