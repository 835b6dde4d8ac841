"""Detectors by name: the bundled ones, whose modules load when first asked for, and those that users register."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from structsim.errors import InputError, unknown

if TYPE_CHECKING:
    from damageml.detectors.base import Detector

Kind = TypeVar("Kind", bound="type[Detector]")

DEFAULT = "default"
_BUNDLED = {
    DEFAULT: "damageml.detectors.automatic:Automatic",
    "likelihood": "damageml.detectors.likelihood:Likelihood",
    "discriminant": "damageml.detectors.discriminant:Discriminant",
    "modal": "damageml.detectors.modal.classifier:ModalClassifier",
    "locator": "damageml.detectors.locator:Locator",
    "regressor": "damageml.detectors.regressor:Regressor",
    "novelty": "damageml.detectors.novelty:Novelty",
    "cnn": "damageml.papers.networks.detectors:Cnn",
    "lstm": "damageml.papers.networks.detectors:Lstm",
    "multihead-cnn": "damageml.papers.networks.detectors:MultiheadCnn",
    "cnn-lstm": "damageml.papers.networks.detectors:CnnLstm",
    "transformer": "damageml.papers.networks.detectors:Transformer",
    "conformer": "damageml.papers.networks.detectors:Conformer",
    "dcps": "damageml.papers.networks.detectors:Dcps",
    "stacking": "damageml.papers.stacking.detector:Stacking",
}
NAMES = tuple(_BUNDLED)
_HOLDERS = {  # of the user's own models, and of a network that learns numbers
    "estimator": "damageml.detectors.own.estimators:OwnClassifier",
    "estimator-regressor": "damageml.detectors.own.estimators:OwnRegressor",
    "network": "damageml.papers.networks.detectors:OwnNetwork",
    "network-regressor": "damageml.papers.networks.regressor:NetworkRegressor",
}
_EARLIER = {  # saved detectors may be these, but nothing new can
    "locator-2": "damageml.detectors.earlier.locator:EarlierLocator",
    "novelty-2": "damageml.detectors.earlier.novelty:EarlierNovelty",
}
_PATHS = _BUNDLED | _HOLDERS | _EARLIER
_registered: "dict[str, type[Detector]]" = {}


def register(kind: Kind) -> Kind:
    """Make a subclass of `Detector` known by its `name`, so that it can be asked for, saved and loaded.

    It returns the class, and so serves as a decorator. A class that is defined again, as in a notebook, takes the
    place of its earlier self.

    Example:
        ```python
        @damageml.register
        class NearestSpectrum(damageml.Detector):
            name = "nearest-spectrum"
        ```
    """
    from damageml.detectors.base import Detector  # it loads scikit-learn, which --help should not wait for

    if not (isinstance(kind, type) and issubclass(kind, Detector)):
        raise InputError(f"only a subclass of damageml.Detector can be registered, not {kind!r}")
    name = kind.name.lower()
    owner = _owner(name)
    if owner not in (None, _path(kind)):
        raise InputError(f"the name {name!r} is taken by {owner}; give {kind.__name__} a `name` of its own")
    _registered[name] = kind
    return kind


def detector(name: str = DEFAULT, **parameters: Any) -> "Detector":
    """A new detector, not yet fitted.

    Args:
        name: A bundled detector, such as "locator", "novelty" or "conformer", or one that you have registered.
        **parameters: Its own, such as `epochs=5`, or `rate` in Hz for a fit on plain arrays.

    Example:
        ```python
        locator = damageml.detector("locator", inputs="ground", false_alarms=0.001)
        ```
    """
    made = _kind(name)()
    known = made.get_params(deep=False)
    for parameter in parameters:
        if parameter not in known:
            raise unknown("parameter", parameter, known)
    made.set_params(**parameters)
    return made


def is_known(name: str) -> bool:
    return _owner(str(name).lower()) is not None


def check_registered(kind: "type[Detector]") -> None:
    """Refuse a class whose name would load another class, or none."""
    if _owner(kind.name.lower()) != _path(kind):
        raise InputError(
            f"{kind.__name__} is not registered, so it could not be loaded again; give it a `name` of its own, and "
            f"call damageml.register({kind.__name__})"
        )


def _kind(name: str) -> "type[Detector]":
    key = str(name).lower()
    if key in _registered:
        return _registered[key]
    if key not in _PATHS:
        raise unknown("detector", name, [*_BUNDLED, *_registered])
    module, class_name = _PATHS[key].split(":")
    kind: type[Detector] = getattr(import_module(module), class_name)
    return kind


def _owner(name: str) -> str | None:
    """The path of the class that has a name. Nothing is imported to find it."""
    if name in _registered:
        return _path(_registered[name])
    return _PATHS.get(name)


def _path(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"
