"""Which sensors matter most, and what the best few achieve."""

from dataclasses import replace
from typing import Any

import numpy as np

from damageml import tasks
from damageml.commands.train import sides_for, unfitted, with_window
from damageml.data.examples import Window, examples_of
from damageml.data.runs import opened_runs
from damageml.data.splits import TEST_SHARE, HoldOut, Share
from damageml.data.windows import Windows, folds
from damageml.detectors import registry
from damageml.detectors.base import Detector
from damageml.detectors.classifier import Classifier
from damageml.detectors.locator import Locator
from damageml.tasks.caveats import limits
from structsim.errors import InputError
from structsim.output import terminal
from structsim.settings import Count, Whole, checked

_VALUES = 1 << 25  # of the training windows that the choice is made on
_WINDOWS = 4000


@checked
def rank_sensors(
    data: Any,
    *,
    detector: Any = registry.DEFAULT,
    most: Count = 4,
    window: Window | None = None,
    test: Share = TEST_SHARE,
    hold_out: HoldOut = "group",
    seed: Whole = 0,
    progress: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Add the channel that helps most, one at a time. The choice sees only training runs; the test runs then score it.

    "alone" has each channel's own validation score, best first. "best" has the test scores of the best 1 to `most`
    channels, and of all. The options are `windows`'.
    """
    model = unfitted(detector)
    if not isinstance(model, Classifier | Locator):
        raise InputError("ranking needs a detector that learns from damage: a classifier, or the locator")
    with opened_runs(data) as dataset:
        examples = examples_of(
            dataset, window or max(min(128, int(np.median(dataset.length))), 8), seed=seed, **options
        )
        sides, targets = sides_for(model, examples, test, hold_out, seed, None), tasks.targets(model, dataset)
        examples = examples if window else with_window(unfitted(model), examples, sides.train)
        training, names = examples.windows(sides.train, targets), list(examples.channels)
        labels = dataset.scenario.astype(str)[training.runs]
        rows = training.sample(labels, min(_VALUES // (training.width * training.length), _WINDOWS))
        some = training[rows]
        X, held = some.read(), folds(labels[rows], some.groups, 4) == 0

        def trial(channels: list[int]) -> tuple[float, float]:
            own = replace(
                some, fetch=lambda places: X[places[:, None], channels], places=np.arange(len(X)), width=len(channels)
            )
            return _merit(unfitted(model).fit_windows(own[~held]), own[held])

        chosen, alone, most = list[int](), dict[int, tuple[float, float]](), min(most, len(names))
        with terminal.progress("trials", sum(len(names) - k for k in range(most)), shown=progress) as advance:
            while len(chosen) < most:
                merits = {}
                for channel in (channel for channel in range(len(names)) if channel not in chosen):
                    merits[channel] = trial([*chosen, channel])
                    advance(1)
                alone = alone or merits
                chosen.append(max(merits, key=merits.__getitem__))
        best = []
        for subset in [
            *(chosen[:count] for count in range(1, most + 1)),
            *([range(len(names))] if most < len(names) else []),
        ]:
            own = replace(
                examples, channels={names[k]: examples.channels[names[k]] for k in subset}, kept=type(examples.kept)()
            )
            fitted = unfitted(model).fit_windows(own.windows(sides.train, targets))
            scores = tasks.score(fitted, own, np.intersect1d(sides.test, own.usable))
            best.append(
                {"channels": list(own.channels), "accuracy": scores["accuracy"], "interval": scores["interval"]}
            )
        caveats = limits(dataset, sides.test, after_split=True)
    ranked = sorted(alone, key=alone.__getitem__, reverse=True)
    return {"window": examples.window, "alone": {names[k]: alone[k][0] for k in ranked}, "best": best} | caveats


def _merit(detector: Detector, windows: Windows) -> tuple[float, float]:
    """Accuracy, and a finer measure that settles ties."""
    X, y = windows.read(), windows.y
    if isinstance(detector, Locator):
        found, damaged = detector.predict(X), y.max(axis=1) > 0
        return float((y[np.arange(len(y)), found.argmax(axis=1)] > 0)[damaged].mean()), -float(np.abs(found - y).mean())
    assert isinstance(detector, Classifier)
    scores, right = detector.scores(X), detector.classes_ == y[:, None]
    margins = scores[right] - np.where(right, -np.inf, scores).max(axis=1)
    return float((margins > 0).mean()), float(np.quantile(margins, 0.05))
