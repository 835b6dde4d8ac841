"""Training on another label than the scenario."""

from typing import NamedTuple

from damageml.data.labels import SCENARIO, holds_numbers, label_values, leave_out_lone_classes, take_classes_from
from damageml.data.runs import Runs
from damageml.data.splits import SplitRule
from damageml.detectors import registry
from damageml.detectors.base import Detector
from damageml.detectors.bounded import BoundedRegressor
from damageml.tasks.classes import Classification
from damageml.tasks.regression import Regression
from structsim.errors import InputError


class Labelled(NamedTuple):
    detector: Detector
    caveats: list[str]


def prepare_for_label(detector: Detector, runs: Runs, label: str, rule: SplitRule) -> Labelled:
    """Give the runs their classes, and find the detector that suits the label: the default one gives way to others."""
    if label == SCENARIO:
        if isinstance(detector, BoundedRegressor) and detector.label is None:
            raise InputError("a regressor learns numbers; name their array as the label, such as severity")
        return Labelled(detector, [])
    is_numbered_class = detector.insists_on_classes and label_values(runs, label).dtype.kind in "iu"
    if holds_numbers(runs, label) and not is_numbered_class:
        return Labelled(_regressor(detector, label), [])
    if isinstance(detector.task, Regression):
        raise InputError(f"{label} holds classes, and {detector.name} learns numbers; leave out the detector")
    take_classes_from(runs, label)
    is_drawn = isinstance(detector.task, Classification) and rule.is_by_origin
    lone = leave_out_lone_classes(runs, rule.hold_out) if is_drawn else []
    caveats = [
        f"{label} is {name!r} in only one {rule.hold_out}, so that class was neither learnt nor tested" for name in lone
    ]
    return Labelled(detector, caveats)


def _regressor(detector: Detector, label: str) -> Detector:
    if detector.name != registry.DEFAULT:
        return detector.regressing(label)
    own = detector.get_params(deep=False)
    return registry.detector("regressor", label=label, order=own["order"], rate=own["rate"])
