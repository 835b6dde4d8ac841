"""Dotted keys into a study's settings."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, NamedTuple

from pydantic import Field, TypeAdapter, ValidationError

from structsim.errors import InputError, unknown
from structsim.excitation.combined import Combined
from structsim.excitation.stages import Stages
from structsim.model.structure import Structure
from structsim.settings import Number, Settings, explain

Factor = Annotated[Number, Field(gt=0, le=100)]
STIFFNESS_FACTORS = "stiffness_factors"
MASS_FACTORS = "mass_factors"
NAMED_FACTORS = STIFFNESS_FACTORS, MASS_FACTORS  # tables of a study; as conditions, their keys go on with a part's name
_BARE_KEY = re.compile(r"[A-Za-z0-9_-]+")  # what TOML takes without quotes


class Condition(NamedTuple):
    """What can be varied or swept besides a key of the study."""

    allowed: Any  # the type of its values
    units: str
    meaning: str


CONDITIONS = {
    "stiffness": Condition(Factor, "1", "factor on every modulus"),
    "member_stiffness": Condition(Factor, "1", "factor on a member's modulus"),
    STIFFNESS_FACTORS: Condition(Factor, "1", "factor on the modulus of a named part"),
    "temperature": Condition(Annotated[Number, Field(ge=-273, le=1500)], "degC", "temperature"),
    "floor_mass": Condition(Factor, "1", "factor on a floor's masses"),
    MASS_FACTORS: Condition(Factor, "1", "factor on the masses of a named floor"),
    "damping": Condition(Annotated[Number, Field(ge=0, lt=1)], "1", "damping ratio"),
    "mode_damping": Condition(Factor, "1", "factor on a mode's damping ratio"),
    "load": Condition(Annotated[Number, Field(gt=0, le=1e6)], "1", "factor on the excitation"),
}
PARTS = "structure", "excitation", "recording", "scenarios", "step"
_SHARED_BY_ALL_RUNS = (
    ("recording",),
    ("scenarios",),
    ("recording", "rate"),
    ("recording", "store"),
    ("recording", "measure"),
    ("recording", "gauges"),
    ("recording", "members"),
)


@lru_cache(maxsize=4096)
def split_key(key: str) -> tuple[str, ...]:
    """The parts of a dotted key, read as TOML reads them."""
    try:
        nested = tomllib.loads(f"{key} = 0")
    except tomllib.TOMLDecodeError:
        raise InputError(f'{key!r} is not a dotted key, such as recording.noise or scenarios."a b".0.loss') from None
    parts = []
    while nested:
        part, nested = next(iter(nested.items()))
        parts.append(part)
    if not parts:
        raise InputError(f"{key!r} is not a dotted key, such as recording.noise")
    return tuple(parts)


def part_of_study(key: str) -> str:
    """The part or the condition that a dotted key bears on. Stages take the place of the excitation."""
    first = split_key(key)[0]
    return "excitation" if first == "stages" else first


def joined_key(*parts: str) -> str:
    """The dotted key that `split_key` splits into these parts."""
    return ".".join(part if _BARE_KEY.fullmatch(part) else json.dumps(part, ensure_ascii=False) for part in parts)


def condition_of(key: str) -> Condition | None:
    """None for a key that names a setting of the study."""
    first = split_key(key)[0]
    return CONDITIONS.get(first if first in NAMED_FACTORS else key)


def target(key: str) -> tuple[str, ...]:
    """Equal for keys that set the same thing."""
    if split_key(key)[0] in NAMED_FACTORS:
        return split_key(key)
    parts = tuple(part for part in split_key(key) if part != "0")
    return ("damping",) if parts in (("structure", "damping"), ("structure", "damping", "ratio")) else parts


def replaced(value: Any, parts: Sequence[str], new: Any) -> Any:
    """A copy of tables, lists and settings, with the item that the parts lead to replaced."""
    if not parts:
        return new
    part, *rest = parts
    if isinstance(value, Combined):
        return replaced(value.loads, parts, new)
    if isinstance(value, Stages):
        return replaced(value.stages, parts, new)
    if isinstance(value, Structure):
        if part != "damping":
            raise InputError("a structure built in Python has no keys but damping; give a whole structure instead")
        return value.with_damping(replaced(value.damping, rest, new))
    if isinstance(value, Settings):
        current = getattr(value, part) if part in type(value).model_fields else None
        return value.changed(part, replaced(current, rest, new))
    if isinstance(value, Mapping) or value is None:
        table = value or {}
        return {**table, part: replaced(table.get(part), rest, new)}
    if isinstance(value, list | tuple) and part.isdecimal() and int(part) < len(value):
        return [replaced(item, rest, new) if place == int(part) else item for place, item in enumerate(value)]
    if isinstance(value, list | tuple) and len(value) == 1 and not part.isdecimal():  # a list of one needs no number
        return [replaced(value[0], parts, new)]
    raise InputError(f"there is no table or list item to hold {part!r}; set the whole value instead")


def flattened(table: Mapping[str, Any], is_value: Callable[[Any], bool]) -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted dotted key as tables within tables."""
    for key, value in table.items():
        if is_value(value):
            yield key, value
        elif key in NAMED_FACTORS:
            yield from ((joined_key(key, name), item) for name, item in value.items())
        else:
            yield from ((f"{key}.{inner}", item) for inner, item in flattened(value, is_value))


def check_value(key: str, value: Any, *, own: Sequence[str]) -> None:
    """Check a key of [vary] or [sweep], and the value of a condition. `own` are the table's other keys."""
    parts = split_key(key)
    condition = condition_of(key)
    if parts[0] in NAMED_FACTORS and len(parts) != 2:
        raise InputError(f'name one part, as in {STIFFNESS_FACTORS}."storey-1/east" or {MASS_FACTORS}.floor-2')
    if condition:
        try:
            TypeAdapter(condition.allowed).validate_python(value)
        except ValidationError as error:
            raise InputError(f"{explain(error)}: it is the {condition.meaning}") from None
    elif part_of_study(key) not in PARTS:
        raise unknown("key", key, [*CONDITIONS, *own, "a dotted key such as structure.damping"])
    elif parts[0] == "stages" and (len(parts) < 3 or parts[2] == "record"):
        raise InputError("every run of a dataset records the same stages; set a stage's excitation or duration")
    elif parts[:2] in _SHARED_BY_ALL_RUNS:
        raise InputError("every run of a dataset has the same scenarios, signals and rate; make one for each")
