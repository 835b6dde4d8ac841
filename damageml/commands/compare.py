"""Several detectors on one split."""

from typing import Any

from damageml.commands.train import train, unfitted
from damageml.data.runs import opened_runs
from damageml.detectors.classifier import Classifier
from structsim.errors import InputError
from structsim.settings import OneOrMore, checked


@checked
def compare(data: Any, detectors: OneOrMore[Any], *, window: int | None = None, **options: Any) -> list[dict[str, Any]]:
    """Each classifier's accuracy and times, with the same runs on each side. The options are `train`'s."""
    made, rows = [unfitted(detector) for detector in detectors], []
    if other := next((detector for detector in made if not isinstance(detector, Classifier)), None):
        raise InputError(f"{other.name} names no scenario, so it has no accuracy to compare")
    with opened_runs(data) as dataset:
        for detector in made:
            metrics = train(dataset.dataset, detector=detector, window=window, **options).metrics
            kept = {
                key: metrics[key]
                for key in (
                    "detector",
                    "accuracy",
                    "interval",
                    "balanced_accuracy",
                    "run_accuracy",
                    "window",
                    "one_load",
                    "caveats",
                )
            }
            seconds = metrics["seconds"]
            rows.append(
                kept
                | {"training_seconds": seconds["training"], "seconds_a_window": seconds["testing"] / metrics["windows"]}
            )
    return rows
