"""Tuples for laws whose two sides obey the same rules.

Such a law works out each step as if it were positive, between the side ahead of it and the side behind it. Its
constants and its state are still flat: the positive side's fields, the negative side's, and then the shared ones.
"""

from collections import namedtuple
from typing import Any

from structsim.kernels import kernel


def two_sided(name: str, side: Any, shared: Any) -> Any:
    """A flat named tuple, from two others. It must be bound to `name` in the module of `shared`."""
    sides = [f"{which}_{field}" for which in ("positive", "negative") for field in side._fields]
    return namedtuple(name, [*sides, *shared._fields], module=shared.__module__)


@kernel
def plain(*fields: float) -> tuple[float, ...]:
    """`plain(*named)` drops a tuple's names, so that a kernel can slice it or add to it."""
    return fields


@kernel
def joined(sign: float, ahead: Any, behind: Any, shared: Any) -> tuple[float, ...]:
    """The fields of a state after a step along `sign`."""
    positive = ahead if sign > 0 else behind
    negative = behind if sign > 0 else ahead
    return plain(*positive) + plain(*negative) + plain(*shared)
