"""Training on another label than the scenario."""

from typing import NamedTuple

from damageml.data.labels import SCENARIO, holds_numbers, leave_out_lone_classes, take_classes_from
from damageml.data.runs import Runs
from damageml.detectors import registry
from damageml.detectors.base import Detector
from damageml.tasks.classes import Classification
from damageml.tasks.regression import Regression
from structsim.errors import InputError

_REGRESSOR = "regressor"


class Labelled(NamedTuple):
    detector: Detector
    caveats: list[str]


def prepare_for_label(detector: Detector, runs: Runs, label: str, hold_out: str) -> Labelled:
    """Give the runs their classes, and find the detector that suits the label: the default one gives way to others."""
    if label == SCENARIO:
        return Labelled(detector, [])
    if holds_numbers(runs, label):
        return Labelled(_regressor(detector, label), [])
    if isinstance(detector.task, Regression):
        raise InputError(f"{label} holds classes, and {detector.name} learns numbers; leave out the detector")
    take_classes_from(runs, label)
    lone = leave_out_lone_classes(runs, hold_out) if isinstance(detector.task, Classification) else []
    caveats = [
        f"{label} is {name!r} in only one {hold_out}, so that class was neither learnt nor tested" for name in lone
    ]
    return Labelled(detector, caveats)


def _regressor(detector: Detector, label: str) -> Detector:
    if detector.name in (registry.DEFAULT, _REGRESSOR):
        own = detector.get_params(deep=False)
        return registry.detector(_REGRESSOR, label=label, order=own["order"], rate=own["rate"])
    if isinstance(detector.task, Regression) and detector.task.array == label:
        return detector
    raise InputError(f"{label} holds numbers, which {detector.name} does not learn; leave out the detector")
