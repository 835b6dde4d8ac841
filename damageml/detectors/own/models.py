"""From whatever the user calls a model to a detector."""

from typing import Any

from sklearn.base import is_clusterer, is_outlier_detector, is_regressor

from damageml.detectors import registry
from damageml.detectors.base import Detector
from structsim.errors import InputError


def as_detector(model: Any) -> Detector:
    """A Detector as it is, or a new one from a name, a scikit-learn estimator or a torch module."""
    if isinstance(model, Detector):
        return model
    if isinstance(model, str):
        return registry.detector(model)
    if is_torch_module(model):
        return registry.detector("network", module=model)
    check_estimator(model)
    regresses = hasattr(model, "__sklearn_tags__") and is_regressor(model)
    return registry.detector("estimator-regressor" if regresses else "estimator", estimator=model)


def is_torch_module(model: Any) -> bool:
    """Found without importing torch, which may be missing."""
    return any(f"{kind.__module__}.{kind.__name__}" == "torch.nn.modules.module.Module" for kind in type(model).__mro__)


def check_estimator(model: Any) -> None:
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class; give an instance of it, such as {model.__name__}()")
    if not all(hasattr(model, method) for method in ("get_params", "fit", "predict")):
        raise InputError(
            f"a {type(model).__name__} cannot be a detector. Give a detector's name, a torch module, or a scikit-learn "
            "estimator that has get_params, fit and predict"
        )
    if hasattr(model, "__sklearn_tags__") and (is_clusterer(model) or is_outlier_detector(model)):
        raise InputError(
            f"{type(model).__name__} learns no labels. Give a classifier or a regressor, or the detector novelty"
        )
