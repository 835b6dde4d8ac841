"""Detectors by name."""

from typing import Any

from damageml.detectors.base import Detector
from damageml.detectors.likelihood import Likelihood
from structsim.errors import unknown

DEFAULT = "default"
_KINDS: dict[str, type[Detector]] = {DEFAULT: Likelihood, Likelihood.name: Likelihood}


def detector(name: str = DEFAULT, **parameters: Any) -> Detector:
    """A new detector, not yet fitted."""
    if str(name) not in _KINDS:
        raise unknown("detector", name, _KINDS)
    made = _KINDS[name]()
    for parameter in parameters.keys() - made.get_params().keys():
        raise unknown("parameter", parameter, made.get_params())
    return made.set_params(**parameters)
