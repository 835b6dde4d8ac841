"""Detectors by name. Each module loads when its detector is first asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from structsim.errors import unknown

if TYPE_CHECKING:
    from damageml.detectors.base import Detector

DEFAULT = "default"
_KINDS = {
    DEFAULT: "detectors.automatic:Automatic",
    "likelihood": "detectors.likelihood:Likelihood",
    "discriminant": "detectors.discriminant:Discriminant",
    "locator": "detectors.locator:Locator",
    "novelty": "detectors.novelty:Novelty",
    "cnn": "papers.networks.detectors:Cnn",
    "lstm": "papers.networks.detectors:Lstm",
    "multihead-cnn": "papers.networks.detectors:MultiheadCnn",
    "cnn-lstm": "papers.networks.detectors:CnnLstm",
    "transformer": "papers.networks.detectors:Transformer",
    "conformer": "papers.networks.detectors:Conformer",
    "dcps": "papers.networks.detectors:Dcps",
    "network": "papers.networks.detectors:Own",
    "stacking": "papers.stacking.detector:Stacking",
}
NAMES = tuple(_KINDS)


def detector(name: str = DEFAULT, **parameters: Any) -> "Detector":
    """A new detector, not yet fitted."""
    if (place := _KINDS.get(str(name).lower())) is None:
        raise unknown("detector", name, _KINDS)
    module, kind = place.split(":")
    made: Detector = getattr(import_module(f"damageml.{module}"), kind)()
    for parameter in parameters.keys() - made.get_params(deep=False).keys():
        raise unknown("parameter", parameter, made.get_params(deep=False))
    made.set_params(**parameters)
    return made
