"""Which sensors matter most, and what the best few achieve."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from damageml.commands import steps
from damageml.data.examples import Examples, Window
from damageml.data.folds import folds
from damageml.data.runs import opened_runs
from damageml.data.splits import GROUP, TEST_SHARE, Share, Split, SplitRule
from damageml.detectors import registry
from damageml.detectors.base import Detector
from damageml.tasks.base import Merit
from damageml.tasks.caveats import limits
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.output import terminal
from structsim.settings import Count, Whole, checked

# The choice takes many fits, so it is made on a sample of the training windows that stays in memory.
_SAMPLE_VALUES = 1 << 25
_SAMPLE_WINDOWS = 4000
_FOLDS = 4  # of which one validates

ChannelTrial = Callable[[list[int]], Merit]


@checked
def rank_sensors(
    data: Any,
    *,
    detector: Any = registry.DEFAULT,
    most: Count = 4,
    window: Window | None = None,
    test: Share = TEST_SHARE,
    hold_out: str = GROUP,
    seed: Whole = 0,
    progress: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Choose sensors by adding the channel that helps most, one at a time. The choice sees only training runs.

    Args:
        data: A dataset, or the path of one.
        detector: A classifier or the locator, given as in `train`.
        most: The largest set of channels to choose.
        window: The samples in a window. By default the detector chooses.
        test: The share of the runs to test on, from 0 to 1.
        hold_out: What to hold out, as in `split`.
        seed: Seeds the split and any added noise.
        progress: Show a bar.
        **options: Those of `windows`.

    Returns:
        "alone" has each channel's own validation score, best first. "best" has the test scores of the best 1 to `most`
            channels, and of all.
    """
    model = steps.unfitted(detector)
    if not model.task.ranks_sensors:
        raise InputError("ranking needs a detector that learns from damage: a classifier, or the locator")
    with opened_runs(data) as runs:
        examples = steps.examples_to_split(runs, window, seed=seed, **options)
        sides = model.task.split(examples, SplitRule(test, hold_out, seed), None)
        examples = examples.with_window(window or model.choose_window(*steps.cutter(model, examples, sides.train)))
        sides = Split(sides.train, steps.usable_test_rows(examples, sides.test))
        names = list(examples.channels)
        chosen, alone = _select(_trials(model, examples, sides.train), len(names), most, progress=progress)
        subsets = [[names[channel] for channel in chosen[: count + 1]] for count in range(len(chosen))]
        if len(chosen) < len(names):
            subsets.append(names)
        ranked = sorted(alone, key=alone.__getitem__, reverse=True)
        return {
            "window": examples.window,
            "alone": {names[channel]: alone[channel].accuracy for channel in ranked},
            "best": [_tested(model, examples.with_channels(subset), sides) for subset in subsets],
            **limits(runs, sides.test, after_split=hold_out == GROUP),
        }


def _trials(model: Detector, examples: Examples, train: Array) -> ChannelTrial:
    """A function that validates the detector on some channels."""
    training = examples.windows(train, model.task.targets(examples.runs))
    scenarios = examples.runs.scenario.astype(str)[training.runs]
    rows = training.sample(scenarios, min(_SAMPLE_VALUES // training.values_each, _SAMPLE_WINDOWS))
    sample = training[rows]
    X = sample.read()
    is_held_out = folds(scenarios[rows], sample.groups, _FOLDS) == 0

    in_memory = replace(
        sample, fetch=X.__getitem__, places=np.arange(len(X)), look_up=lambda name, places: sample[places].stored(name)
    )

    def trial(channels: list[int]) -> Merit:
        windows = in_memory.channels(channels)
        fitted = steps.unfitted(model).fit_windows(windows[~is_held_out])
        return model.task.merit(fitted, windows[is_held_out])

    return trial


def _select(trial: ChannelTrial, channels: int, most: int, *, progress: bool) -> tuple[list[int], dict[int, Merit]]:
    """Forward selection: the chosen channels in their order, and the merit of every channel alone."""
    rounds = min(most, channels)
    chosen: list[int] = []
    alone: dict[int, Merit] = {}
    with terminal.progress("trials", sum(channels - done for done in range(rounds)), shown=progress) as advance:
        for _ in range(rounds):
            merits = {}
            for channel in range(channels):
                if channel not in chosen:
                    merits[channel] = trial([*chosen, channel])
                    advance(1)
            if not chosen:
                alone = merits
            chosen.append(max(merits, key=merits.__getitem__))
    return chosen, alone


def _tested(model: Detector, examples: Examples, sides: Split) -> dict[str, Any]:
    fitted = steps.unfitted(model).fit_windows(examples.windows(sides.train, model.task.targets(examples.runs)))
    scores = steps.score(fitted, examples, sides.test)
    return {"channels": list(examples.channels), "accuracy": scores["accuracy"], "interval": scores["interval"]}
