"""Tables of named arrays, in which detectors keep their evidence and what they have learnt."""

from collections.abc import Mapping

import numpy as np

from structsim.arrays import Array

Arrays = dict[str, Array]


def added(total: Arrays, more: Arrays) -> Arrays:
    """The sum, name by name. `total` may be empty."""
    return {name: total.get(name, 0) + value for name, value in more.items()}


def under(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    """A part's arrays, named as "prefix/name"."""
    return {f"{prefix}/{name}": np.asarray(value) for name, value in arrays.items()}


def inside(prefix: str, arrays: Mapping[str, Array]) -> Arrays:
    """The inverse of `under`."""
    return {name.removeprefix(f"{prefix}/"): value for name, value in arrays.items() if name.startswith(f"{prefix}/")}
