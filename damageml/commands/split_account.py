"""What a training says of its split."""

from collections import Counter

import numpy as np

from damageml.data.conditions import Condition
from damageml.data.runs import Runs
from damageml.data.splits import GROUP, PARENT, Split, SplitRule
from damageml.tasks.base import Metrics
from structsim.arrays import Array
from structsim.output.words import followed_by_units

_RULES = {
    GROUP: "Each run is wholly on one side, and so are runs that share an excitation.",
    PARENT: "All the runs that come from one earthquake are on one side, so the test earthquakes are new.",
    "time": "Each scenario's recording is split once in time, with a gap. A run here is a file, or a piece of one.",
    "lists": "The sides are those that were listed. They share no run and no excitation.",
}
_REPEATS = "Each run is wholly on one side. Both sides have the same load, with other sensor noise."
_NAMED = 6  # values in a sentence


def split_account(runs: Runs, sides: Split, rule: SplitRule, usable: Array) -> Metrics:
    """The key "split" of metrics.json."""
    kind = _kind(runs, rule)
    if kind not in _RULES:
        sentence = _by_array(runs, sides, rule)
    elif runs.share_one_load(np.concatenate(sides)):
        sentence = _REPEATS
    else:
        sentence = _RULES[kind]
    return {
        "hold_out": kind,
        "rule": sentence,
        "seed": rule.seed,
        "train": dict(Counter(runs.scenario[sides.train])),
        "test": dict(Counter(runs.scenario[sides.test])),
        "test_runs": sides.test.tolist(),
        "unusable": len(runs) - len(usable),
    }


def _kind(runs: Runs, rule: SplitRule) -> str:
    if rule.lists is not None:
        return "lists"
    return "time" if runs.split_in_time and rule.hold_out == GROUP else rule.hold_out


def _by_array(runs: Runs, sides: Split, rule: SplitRule) -> str:
    condition = Condition.of(rule.hold_out, runs)
    values = condition.values(runs)
    units = runs.dataset.units(condition.array)
    in_training, in_test = (_described(values[rows], units) for rows in sides)
    return (
        f"The split is by {condition.array}, which is {in_training} in training and {in_test} in the test. "
        "A run that shares its excitation with the other side is left out."
    )


def _described(values: Array, units: str) -> str:
    distinct = np.unique(values).tolist()
    if values.dtype.kind not in "fiu":
        more = f" and {len(distinct) - _NAMED} more" if len(distinct) > _NAMED else ""
        return ", ".join(map(str, distinct[:_NAMED])) + more
    if len(distinct) > _NAMED:
        numbers = f"from {distinct[0]:.4g} to {distinct[-1]:.4g}"
    else:
        numbers = ", ".join(f"{value:.4g}" for value in distinct)
    return followed_by_units(numbers, units)
