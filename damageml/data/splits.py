"""Training and test runs, with nothing shared between them."""

from collections import Counter
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from damageml.data.runs import Runs, opened_runs
from structsim.arrays import Array
from structsim.errors import InputError
from structsim.settings import Number, Whole, checked

HoldOut = Literal["group", "parent"]
Share = Annotated[Number, Field(gt=0, lt=1)]
TEST_SHARE = 0.2
_GAP = 0.02  # of a measured scenario, between its training and its test part, so that no vibration spans both


class Split(NamedTuple):
    """Rows of a dataset."""

    train: Array
    test: Array


class SplitRule(NamedTuple):
    test: float  # the share to hold out
    hold_out: HoldOut  # what stays whole
    seed: int


@checked
def split(data: Any, *, test: Share = TEST_SHARE, hold_out: HoldOut = "group", seed: Whole = 0) -> Split:
    """Hold out about a share `test` of each scenario's runs, in whole groups or in whole parent earthquakes.

    Of several prescribed loads it holds out whole loads, and of a single one, some of its noisy repeats.
    Of measured data it holds out the end, after a gap. A scenario of few files is first cut into pieces, and the rows
    are then those pieces, as `windows` counts them.
    """
    with opened_runs(data) as runs:
        return split_rows(runs, runs.ok, SplitRule(test, hold_out, seed))


def split_rows(runs: Runs, rows: Array, rule: SplitRule) -> Split:
    if runs.split_in_time and rule.hold_out == "group":
        return _in_time(runs, rows, rule.test)
    keys = runs[rule.hold_out][rows].tolist()
    if rule.hold_out == "parent" and "" in keys:
        raise InputError(f"{runs.path} has runs that come from no earthquake, so parents cannot be held out")
    units: dict[Any, Counter[str]] = {}  # how many runs of each scenario each group or parent has
    for key, scenario in zip(keys, runs.scenario[rows], strict=True):
        units.setdefault(key, Counter())[scenario] += 1
    _check_divisible(runs, rows, units, rule.hold_out)
    held_out = _draw_units(units, Counter(runs.scenario[rows]), rule)
    is_test = np.array([key in held_out for key in keys], bool)
    return Split(rows[~is_test], rows[is_test])


def _check_divisible(runs: Runs, rows: Array, units: dict[Any, Counter[str]], hold_out: HoldOut) -> None:
    units_of_scenario = Counter(scenario for unit in units.values() for scenario in unit)
    undivided = [scenario for scenario, count in units_of_scenario.items() if count < 2]
    if not undivided:
        return
    if (runs["parent"][rows] != "").any():
        fix = "use at least two records"
    else:
        fix = "generate two runs or more, that differ in load or in noise of at least 1%"
    raise InputError(f"{runs.path}: scenario {undivided[0]!r} has one {hold_out}, so none can be held out; {fix}")


def _draw_units(units: dict[Any, Counter[str]], totals: Counter[str], rule: SplitRule) -> set[Any]:
    """Take units at random, while that brings their scenarios nearer their share and leaves each something to learn."""
    keys = list(units)
    held: Counter[str] = Counter()
    chosen = set()
    for place in np.random.default_rng(rule.seed).permutation(len(keys)):
        unit = units[keys[place]]
        shortfall = sum(rule.test * totals[name] - held[name] - count / 2 for name, count in unit.items())
        brings_new_scenario = any(not held[name] for name in unit)
        can_be_spared = all(held[name] + count < totals[name] for name, count in unit.items())
        if can_be_spared and (shortfall > 0 or brings_new_scenario):
            held.update(unit)
            chosen.add(keys[place])
    return chosen


def _in_time(runs: Runs, rows: Array, share: float) -> Split:
    """The last blocks of each scenario are its test."""
    train = []
    test = []
    for name in dict.fromkeys(runs.scenario[rows]):
        own = rows[runs.scenario[rows] == name]
        block_starts = np.flatnonzero(np.diff(runs.group[own], prepend=-1))
        test_blocks = int(np.clip(round(share * len(block_starts)), 1, len(block_starts)))
        boundary = block_starts[-test_blocks]
        gap = max(round(_GAP * len(own)), 1)
        if boundary <= gap:
            raise InputError(
                f"{runs.path}: scenario {name!r} is too short to split; use a shorter window, or test on less"
            )
        train.append(own[: boundary - gap])
        test.append(own[boundary:])
    return Split(np.concatenate(train), np.concatenate(test))
