"""What is fitted: positive numbers of a study, each with a wide prior."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError, unknown, within
from structsim.model.conditions import WHOLE, FloorMasses, by_floor, floor_names, members_named, with_stiffness_factors
from structsim.model.structure import Structure
from structsim.studies.keys import (
    MASS_FACTORS,
    NAMED_FACTORS,
    STIFFNESS_FACTORS,
    joined_key,
    replaced,
    split_key,
    target,
)
from structsim.studies.states import Nominal
from structsim.studies.study import Study

DAMPING = "damping"
DEFAULT_KEYS = STIFFNESS_FACTORS, DAMPING
# The prior's deviations, of a value's logarithm. Wider ones would let noise move what the data hardly determine.
OWN_SPREAD = 0.35  # of each value by itself
_OTHER_SPREAD = 0.9  # of members in no location, so that they take up a model's simplifications before the locations do
_MASS_SPREAD = 0.15  # of a floor's mass factor, since masses are known better
COMMON_SPREAD = 0.5  # of all stiffness factors together, as from a wrong modulus
_MOST_PARAMETERS = 400  # their correlations are written out, and grow with the square
_MOST_OTHER_PARTS = 40  # of the members in no location; more are gathered into larger groups
_NO_STIFFNESS = 1e-12  # of K's diagonal: a part that adds less is only rounding


class Parameter(NamedTuple):
    key: str  # as [vary] takes it
    start: float
    spread: float = OWN_SPREAD  # the deviation of its own prior

    @property
    def table(self) -> str:
        """The study's table that holds it."""
        return split_key(self.key)[0]

    @property
    def label(self) -> str:
        """A stiffness factor goes by the name of its part."""
        return split_key(self.key)[1] if self.table == STIFFNESS_FACTORS else self.key


class Family:
    """The structures that the parameters can give. A `change` holds the logarithm of each value over its start."""

    def __init__(self, study: Study, keys: Sequence[str]) -> None:
        self.study = study
        parameters: dict[tuple[str, ...], Parameter] = {}
        for key in keys:
            with within(f"fit {key}"):
                parameters |= {target(parameter.key): parameter for parameter in _parameters_of(study, key)}
        self.parameters = list(parameters.values())
        if len(self.parameters) > _MOST_PARAMETERS:
            raise InputError(
                f"{len(self.parameters)} parameters are past the limit of {_MOST_PARAMETERS}; "
                "give the study fewer [locations], or name the keys to fit"
            )
        self.starts = np.array([parameter.start for parameter in self.parameters])
        self.spreads = np.array([parameter.spread for parameter in self.parameters])
        self.keeps_geometry = all(parameter.table in NAMED_FACTORS for parameter in self.parameters)
        on_stiffness = np.array([parameter.table == STIFFNESS_FACTORS for parameter in self.parameters], float)
        self.prior = np.diag(self.spreads**2) + COMMON_SPREAD**2 * np.outer(on_stiffness, on_stiffness)
        self._built = lru_cache(maxsize=1)(self._build)

    def __len__(self) -> int:
        return len(self.parameters)

    def values(self, change: Array) -> dict[str, float]:
        """By dotted key."""
        values = self.starts * np.exp(change)
        return {parameter.key: float(value) for parameter, value in zip(self.parameters, values, strict=True)}

    def structure(self, change: Array) -> Structure:
        values = self.values(change)
        settings = tuple((key, value) for key, value in values.items() if split_key(key)[0] == "structure")
        nominal = self._built(settings)
        structure = with_stiffness_factors(nominal.structure, self.study.further_factors(STIFFNESS_FACTORS, values))
        mass_factors = self.study.further_factors(MASS_FACTORS, values)
        if mass_factors:
            structure = nominal.masses.applied_to(structure, by_floor(structure, mass_factors))
        return structure

    def _build(self, settings: tuple[tuple[str, float], ...]) -> Nominal:
        if not settings:
            return Nominal(self.study, self.study.healthy)
        table = self.study.structure
        for key, value in settings:
            table = replaced(table, split_key(key)[1:], value)
        return Nominal(self.study, self.study.built(table))


def is_damping(key: str) -> bool:
    """The damping leaves the frequencies and shapes alone, so it is fitted by itself."""
    return target(key) == (DAMPING,)


def _parameters_of(study: Study, key: str) -> Iterator[Parameter]:
    first, *rest = split_key(key)
    if is_damping(key):
        return
    if key == "stiffness":
        yield _factor(study, WHOLE)
    elif key == STIFFNESS_FACTORS:
        yield from _default_factors(study)
    elif first == STIFFNESS_FACTORS and len(rest) == 1:
        yield _factor(study, rest[0])
    elif first == MASS_FACTORS and len(rest) <= 1:
        yield from _mass_factors(study, rest or floor_names(study.healthy))
    elif first == "structure" and rest:
        yield from _numbers_in(_stated(study, rest), (first, *rest))
    else:
        choices = [
            *DEFAULT_KEYS,
            MASS_FACTORS,
            "stiffness",
            f"{STIFFNESS_FACTORS}.NAME",
            "a key such as structure.masses",
        ]
        raise unknown("key", key, choices)


def _factor(study: Study, name: str) -> Parameter:
    if name != WHOLE:
        members_named(study.healthy, name)  # for its error
    return Parameter(joined_key(STIFFNESS_FACTORS, name), (study.stiffness_factors or {}).get(name, 1.0))


def _default_factors(study: Study) -> Iterator[Parameter]:
    """Every location's, and those of the members in none, so that their errors are not blamed on the locations."""
    for name in study.healthy.locations:
        yield _factor(study, name)
    for name in _other_parts(study.healthy):
        yield _factor(study, name)._replace(spread=OWN_SPREAD if name == WHOLE else _OTHER_SPREAD)


def _mass_factors(study: Study, floors: Sequence[str]) -> Iterator[Parameter]:
    if not FloorMasses(study.healthy).exist:
        raise InputError("the structure has no floors that carry masses")
    by_floor(study.healthy, dict.fromkeys(floors, 1.0))  # for its error
    for name in floors:
        yield Parameter(joined_key(MASS_FACTORS, name), (study.mass_factors or {}).get(name, 1.0), _MASS_SPREAD)


def _stated(study: Study, path: Sequence[str]) -> Any:
    """What the [structure] table holds at a path."""
    value = study.structure
    if not isinstance(value, dict):
        raise InputError(f"a structure built in Python has no keys; fit {STIFFNESS_FACTORS} instead")
    for part in path:
        items = _items(value)
        if part not in items:
            raise InputError(f"the study does not state {part!r}; give it a value to start from")
        value = items[part]
    return value


def _items(value: Any) -> dict[str, Any]:
    """Those of a table, or those of a list by their numbers."""
    if isinstance(value, list | tuple):
        return {str(place): item for place, item in enumerate(value)}
    return value if isinstance(value, dict) else {}


def _numbers_in(value: Any, path: tuple[str, ...]) -> Iterator[Parameter]:
    """A list stands for each of its items."""
    if isinstance(value, list | tuple):
        for place, item in _items(value).items():
            yield from _numbers_in(item, (*path, place))
    elif isinstance(value, Real) and not isinstance(value, bool) and float(value) > 0:
        yield Parameter(joined_key(*path), float(value))
    else:
        raise InputError(f"only a positive number or a list of them can be fitted, not {value!r}")


def _other_parts(structure: Structure) -> list[str]:
    """Names for the stiffness that is in no location."""
    located = np.zeros(len(structure.members), bool)
    for members in structure.locations.values():
        located[members] = True
    parts = [name for name in _groups_outside(structure, located) if _adds_stiffness(structure, name)]
    unnamed_stiffness = structure.assembly.stiffness(np.zeros(len(located)))
    return [*parts, WHOLE] if unnamed_stiffness.data.any() else parts


def _groups_outside(structure: Structure, located: Array) -> list[str]:
    """The smallest groups of the members that are not located, or larger ones while there are too many."""

    def widened(name: str) -> str:
        group = name.rpartition("/")[0]
        free = group and group not in structure.locations and not located[structure.names.groups[group]].any()
        return group if free else name

    names = [name for name, taken in zip(structure.members, located, strict=True) if not taken]
    while True:
        groups = list(dict.fromkeys(map(widened, names)))
        outermost = [name for name in groups if not any(name.startswith(f"{other}/") for other in groups)]
        if len(outermost) <= _MOST_OTHER_PARTS or outermost == names:
            return outermost
        names = outermost


def _adds_stiffness(structure: Structure, name: str) -> bool:
    """A beam in a rigid floor that cannot bend does not."""
    moduli = np.zeros(len(structure.members))
    moduli[members_named(structure, name)] = 1
    own = structure.assembly.stiffness(moduli, 0).diagonal()
    return bool((own > _NO_STIFFNESS * structure.elastic_stiffness.diagonal()).any())
