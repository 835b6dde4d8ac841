"""Stress-strain and force-deformation laws, one a file. `base.Law` is their contract.

Each law of the registry is also a name here, such as `ss.laws.Bilinear`.
"""

from typing import Any

from structsim.laws.base import Law, Twin
from structsim.laws.kinds import KINDS, AnyLaw, read_law

_BY_NAME = {law.__name__: law for law in KINDS.values()}

__all__ = ["KINDS", "AnyLaw", "Law", "Twin", "read_law"]
__all__ += list(_BY_NAME)


def __getattr__(name: str) -> Any:
    if name not in _BY_NAME:
        raise AttributeError(f"there is no law {name!r}; the laws are {', '.join(_BY_NAME)}")
    return _BY_NAME[name]


def __dir__() -> list[str]:
    return __all__
