"""The runs that a phrase picks for a test, such as "highest temperature" or "pga > 3"."""

import math
import operator
import re
from typing import NamedTuple

import numpy as np

from damageml.data.labels import run_array
from damageml.data.runs import Runs
from structsim.arrays import Array
from structsim.errors import InputError, unknown

_EXTREME = re.compile(r"(highest|lowest)\s+(.+)", re.IGNORECASE)
_COMPARISON = re.compile(r"([^<>=]+?)\s*(<=|>=|<|>|==?)\s*(.+)")
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


class Condition(NamedTuple):
    """What `hold_out` says."""

    array: str
    relation: str = ""  # "highest", "lowest", "=" or an order. Without one, values are drawn at random
    value: str = ""

    @classmethod
    def of(cls, phrase: str, runs: Runs) -> "Condition":
        phrase = phrase.strip()
        if phrase in runs:
            return cls(phrase)
        if extreme := _EXTREME.fullmatch(phrase):
            return cls(extreme[2], extreme[1].lower())
        if comparison := _COMPARISON.fullmatch(phrase):
            array, relation, value = comparison.groups()
            return cls(array, relation.replace("==", "="), value)
        return cls(phrase)

    def values(self, runs: Runs) -> Array:
        """One for each row. Of several numbers a run, such as the storeys' drifts, it is the largest in size."""
        values = run_array(runs, self.array)
        if values.ndim == 1:
            return values
        if values.dtype.kind not in "fiu":
            raise InputError(f"{runs.path}: {self.array} has several values a run; hold out by an array that has one")
        return np.fmax.reduce(np.abs(values.reshape(len(values), -1)), axis=1)

    def picks(self, values: Array, share: float) -> Array:
        """A mask of the values to test on. `share` is that of the highest or the lowest."""
        is_numeric = values.dtype.kind in "fiu"
        if self.relation == "=":
            return self._equal(values, is_numeric=is_numeric)
        if not is_numeric:
            raise InputError(f"{self.array} holds no numbers; name the values to test on, as in {self.array} = a, b")
        if self.relation in _ORDERS:
            return np.asarray(_ORDERS[self.relation](values, _number(self.value, values.dtype)))
        signed = values if self.relation == "highest" else -values.astype(float)
        return _highest(signed, share)

    def _equal(self, values: Array, *, is_numeric: bool) -> Array:
        texts = values.astype(str)
        wanted = [self.value] if self.value in texts else [name.strip() for name in self.value.split(",")]
        picked = np.zeros(len(values), bool)
        for name in wanted:
            if is_numeric:
                own = values == _number(name, values.dtype)
            else:
                own = np.char.lower(texts) == name.lower() if values.dtype == bool else texts == name
            if not own.any():
                raise unknown(self.array, name, np.unique(texts))
            picked |= own
        return picked


def is_known(values: Array) -> Array:
    """A mask of the values that are neither NaN nor empty."""
    return np.asarray(~np.isnan(values) if values.dtype.kind == "f" else values != "")


def _highest(values: Array, share: float) -> Array:
    """As near that share as can be, with equal values on one side and something on the other."""
    levels, counts = np.unique(values, return_counts=True)
    if len(levels) < 2:
        return np.ones(len(values), bool)
    share_from = np.cumsum(counts[::-1])[::-1] / len(values)
    border = levels[1 + np.abs(share_from[1:] - share).argmin()]
    return np.asarray(values >= border)


def _number(text: str, dtype: np.dtype) -> float:
    """Rounded as the array's own numbers were, so that 0.1 equals a stored 0.1."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{text!r} is not a number; write one with a decimal point, in the array's own units")
    return dtype.type(number) if dtype.kind == "f" else number
