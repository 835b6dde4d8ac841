"""A fitted estimator as bytes, through skops and without pickle.

The user's code is never stored, and the bytes cannot ask for any. Their functions and classes come from the estimator
that the user gives again when loading.
"""

import copy
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from damageml.detectors.base import Unsavable
from structsim.errors import InputError

_FUNCTIONS = "functions"  # in a deep copy's memo
# What skops does not vouch for, although it is only data: scikit-learn's trees, distances, kernels, folds and scorers.
_DATA_MODULES = (
    "sklearn.tree._tree",
    "sklearn.ensemble._hist_gradient_boosting.predictor",
    "sklearn.neighbors._kd_tree",
    "sklearn.neighbors._ball_tree",
    "sklearn.metrics._dist_metrics",
    "sklearn.metrics._scorer",
    "sklearn._loss.loss",
    "sklearn.calibration",
    "sklearn.gaussian_process._gpc",
    "sklearn.gaussian_process.kernels",
    "sklearn.model_selection._split",
    "sklearn.neural_network._stochastic_optimizers",
    "sklearn.utils._bunch",
)
# Their public functions only turn arrays into scores.
_SCORE_MODULES = (
    "sklearn.feature_selection._mutual_info",
    "sklearn.feature_selection._univariate_selection",
    "sklearn.metrics._classification",
    "sklearn.metrics._ranking",
    "sklearn.metrics._regression",
)
_DATA_TYPES = ("numpy.dtype", "builtins.dict", "builtins.NoneType")


class FunctionMark:
    """Stands for the function that a parameter held. A deep copy puts the function back."""

    def __init__(self, parameter: str) -> None:
        self.parameter = parameter

    def __deepcopy__(self, memo: dict[Any, Any]) -> Any:
        functions = memo[_FUNCTIONS]
        if self.parameter not in functions:
            raise InputError(f"the estimator that was given has no function as its parameter {self.parameter}")
        return functions[self.parameter]


_MARK = f"{FunctionMark.__module__}.{FunctionMark.__name__}"


def dumped(fitted: Any, unfitted: Any) -> bytes:
    """They are read back at once, so that what cannot be loaded is never taken for saved."""
    try:
        content = _dumps(fitted, unfitted)
        restored(content, unfitted)
    except Exception as error:  # the user's own classes can raise anything
        raise Unsavable(
            f"this estimator cannot be saved without pickle ({type(error).__name__}: {_first_line(error)})"
        ) from None
    return content


def restored(content: bytes, given: Any) -> Any:
    """`given` is the user's estimator, fitted or not, or None."""
    from skops import io  # it imports every estimator of scikit-learn, which takes a second

    needed = io.get_untrusted_types(data=content)
    foreign = [name for name in needed if not _is_data(name)]
    if foreign and given is None:
        own = sorted({"functions" if name == _MARK else name for name in foreign})
        raise InputError(
            f"this detector needs your own code ({', '.join(own)}), which is not stored. In Python, give your "
            "estimator again: damageml.load(folder, estimator=...)"
        )
    vouched = {_MARK, *io.get_untrusted_types(data=_dumps(given, given))} if foreign else set()
    strangers = sorted(set(foreign) - vouched)
    if strangers:
        raise InputError(f"it holds {', '.join(strangers)}, which is no parameter of the estimator that was given")
    fitted = io.loads(content, trusted=needed)
    return copy.deepcopy(fitted, {_FUNCTIONS: _functions(given)}) if _MARK in needed else fitted  # type: ignore[dict-item]


def _dumps(estimator: Any, unfitted: Any) -> bytes:
    """A deep copy takes what its memo has, so the marks also reach the copies that a search or an ensemble made."""
    from skops import io

    marks: dict[Any, Any] = {id(function): FunctionMark(name) for name, function in _functions(unfitted).items()}
    return bytes(io.dumps(copy.deepcopy(estimator, marks)))


def _functions(estimator: Any) -> dict[str, Callable[..., Any]]:
    """The user's own, by parameter."""
    return {name: value for name, value in estimator.get_params(deep=True).items() if _is_own_function(value)}


def _is_own_function(value: Any) -> bool:
    """A function is what a copy leaves as it is. A kernel or a partial can be called too, but is an object."""
    if not callable(value) or isinstance(value, type | np.ufunc) or copy.deepcopy(value) is not value:
        return False
    return getattr(value, "__module__", None) not in _SCORE_MODULES


def _is_data(name: str) -> bool:
    """Of a module, only what it defines itself counts, and not what it imports."""
    module, _, member = name.rpartition(".")
    if module not in (*_DATA_MODULES, *_SCORE_MODULES):
        return name in _DATA_TYPES
    found = getattr(import_module(module), member, None)
    is_expected = isinstance(found, type) if module in _DATA_MODULES else not member.startswith("_")
    return is_expected and getattr(found, "__module__", None) == module


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0]
