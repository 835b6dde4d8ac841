"""The [sweep] table: lists of values, crossed into points."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from pathlib import PurePath
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import model_serializer, model_validator
from pydantic_core import to_jsonable_python

from structsim.errors import InputError, within
from structsim.settings import Settings
from structsim.studies.keys import check_value, flattened

Label = float | str
_OWN = ("same_excitation",)
_DRAWN_FOR_EACH = {"member_stiffness": ("member", "stiffness"), "mode_damping": ("mode", "damping")}


class Labelled(NamedTuple):
    """A swept value of a stored study. It keeps its label, and so its runs' seeds, wherever its files now lie."""

    value: Any
    label: Label


def label(value: Any) -> Label:
    """A swept value as it is stored, and as it enters a run's seed."""
    if isinstance(value, Real) and not isinstance(value, bool):
        return float(value)
    if isinstance(value, Settings):
        value = value.given
    plain = value.as_posix() if isinstance(value, PurePath) else to_jsonable_python(_named(value), fallback=str)
    return plain if isinstance(plain, str) else json.dumps(plain, ensure_ascii=False)


def _named(value: Any) -> Any:
    """A record or a structure stands as its name."""
    if isinstance(value, list | tuple):
        return list(map(_named, value))
    if isinstance(value, dict):
        return {key: _named(item) for key, item in value.items()}
    return getattr(value, "name", value)


def places(lists: Mapping[str, Sequence[Any]], point: int) -> dict[str, int]:
    """The place of each key's value at a point. The last key changes fastest."""
    found = {}
    for key in reversed(list(lists)):
        point, found[key] = divmod(point, len(lists[key]))
    return dict(reversed(found.items()))


class SweepTable(Settings):
    """Every key but `same_excitation` takes a list of values."""

    same_excitation: bool = False  # run k of every point and scenario has the same load and the same draws
    values: dict[str, tuple[Any, ...]]
    labels: dict[str, list[Any]]  # a Label for each value

    def __init__(self, /, **table: Any) -> None:
        own = {key: table.pop(key) for key in _OWN if key in table}
        values = {}
        labels = {}
        for key, items in flattened(table, lambda value: not isinstance(value, dict)):
            if not isinstance(items, list | tuple | range | np.ndarray) or not len(items):
                raise InputError(f"{key}: should be a list of values")
            plain = items.tolist() if isinstance(items, np.ndarray) else items
            labelled = [item if isinstance(item, Labelled) else Labelled(item, label(item)) for item in plain]
            values[key] = [item.value for item in labelled]
            labels[key] = [item.label for item in labelled]
        super().__init__(**own, values=values, labels=labels)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, items in self.values.items():
            with within(key):
                if key in _DRAWN_FOR_EACH:
                    each, instead = _DRAWN_FOR_EACH[key]
                    raise InputError(f"it is drawn for each {each}, so it belongs in [vary]; sweep {instead} instead")
                for item in items:
                    check_value(key, item, own=_OWN)
                if len(set(self.labels[key])) < len(items):
                    raise InputError("a value is listed twice")
        return self

    @property
    def labelled(self) -> dict[str, Any]:
        """The table that gives it again. A number is its own label, and so stands alone."""
        table: dict[str, Any] = {"same_excitation": self.same_excitation}
        for key, items in self.values.items():
            pairs = map(Labelled, items, self.labels[key])
            table[key] = [pair if isinstance(pair.label, str) else pair.value for pair in pairs]
        return table

    def name_of(self, choices: Iterable[tuple[str, int]]) -> str:
        """For keys with the places of their values, in whatever order."""
        return ", ".join(f"{key} = {self.labels[key][place]}" for key, place in sorted(choices))

    @property
    def size(self) -> int:
        return math.prod(map(len, self.values.values()))

    @model_serializer
    def _table(self) -> dict[str, Any]:
        return {"same_excitation": self.same_excitation, **self.labels}
