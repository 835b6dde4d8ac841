"""Several detectors on one split."""

from typing import Any

from damageml.commands import steps
from damageml.commands.train import train
from damageml.tasks.base import Metrics
from structsim.dataset.reader import opened
from structsim.errors import InputError
from structsim.settings import OneOrMore, checked


@checked
def compare(data: Any, detectors: OneOrMore[Any], **options: Any) -> list[Metrics]:
    """The scores and times of detectors that have one task, with the same runs on each side.

    The options are `train`'s. So each detector chooses its own window, unless one is given.
    """
    models = [steps.unfitted(detector) for detector in detectors]
    first = models[0]
    for other in models:
        if other.task.name != first.task.name:
            raise InputError(
                f"{first.name} and {other.name} cannot be compared, since their tasks differ: {first.task.name} and "
                f"{other.task.name}"
            )
    rows = []
    with opened(data) as dataset:
        for model in models:
            training = train(dataset, detector=model, **options)
            metrics = training.metrics
            scores = training.detector.task.summary_keys  # a label may have changed the task
            row = {key: metrics[key] for key in ("detector", "window", *scores, "one_load", "caveats")}
            row["training_seconds"] = metrics["seconds"]["training"]
            row["seconds_a_window"] = metrics["seconds"]["testing"] / metrics["windows"]
            if "robustness" in metrics:
                row["robustness"] = metrics["robustness"]
            rows.append(row)
    return rows
