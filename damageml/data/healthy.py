"""Which scenario of a dataset is the healthy one."""

from collections.abc import Iterable
from typing import Any

from damageml.data.runs import Runs
from structsim.dataset.format import UNDAMAGED
from structsim.dataset.reader import Dataset
from structsim.errors import InputError, unknown

_HEALTHY_NAMES = ("healthy", "undamaged", "intact", "baseline")


def called_healthy(names: Iterable[Any]) -> Any:
    """The first name that says that it is healthy, or None."""
    return next((name for name in names if str(name).lower() in _HEALTHY_NAMES), None)


def find_healthy(dataset: Dataset, asked: str | None) -> str | None:
    """The scenario that was asked for; or else one that is called healthy, has no damage, or is the only one."""
    names = list(dict.fromkeys(dataset.scenario))
    if asked is not None:
        if asked not in names:
            raise unknown("scenario", asked, names)
        return asked
    by_name: str | None = called_healthy(names)
    if by_name is not None:
        return by_name
    if "loss" in dataset:  # it is simulated, so its study lists each scenario's damage
        damages = dataset.study.get("scenarios", {})
        return next((name for name in names if name in damages and not damages[name]), None)
    return names[0] if len(names) == 1 else None


def healthy_scenario(dataset: Dataset, asked: str | None) -> str:
    """As `find_healthy`, where there must be one."""
    name = find_healthy(dataset, asked)
    if name is None:
        names = ", ".join(dict.fromkeys(dataset.scenario))
        raise InputError(f"{dataset.path}: none of {names} is known to be healthy; name one with --healthy")
    return name


def find_healthy_class(runs: Runs, asked: str | None) -> str | None:
    """As `find_healthy`, also where a label's classes stand for the scenarios."""
    if runs.label is None:
        return find_healthy(runs.dataset, asked)
    names = list(dict.fromkeys(runs.scenario[runs.ok]))
    if asked is not None and asked not in names:
        raise unknown(runs.label, asked, names)
    return asked or called_healthy(names) or (UNDAMAGED if UNDAMAGED in names else None)


def healthy_class(runs: Runs, asked: str | None) -> str:
    """As `find_healthy_class`, where there must be one."""
    if runs.label is None:
        return healthy_scenario(runs.dataset, asked)
    name = find_healthy_class(runs, asked)
    if name is None:
        raise InputError(f"{runs.path}: no {runs.label} is known to be healthy; name one with --healthy")
    return name
