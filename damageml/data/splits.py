"""Training and test runs, with nothing shared between them."""

from collections import Counter
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import Field

from damageml.data.conditions import Condition, is_known
from damageml.data.labels import SCENARIO, holds_numbers, labelled_rows, take_classes_from
from damageml.data.runs import Runs, opened_runs
from structsim.arrays import Array
from structsim.errors import InputError, within
from structsim.settings import Number, Whole, checked

Share = Annotated[Number, Field(gt=0, lt=1)]
TEST_SHARE = 0.2
GROUP = "group"
PARENT = "parent"
_GAP = 0.02  # of a measured scenario, between its training and its test part, so that no vibration spans both


class Split(NamedTuple):
    """Two arrays of a dataset's row numbers: the runs to `train` on, and those to `test` on."""

    train: Array
    test: Array


class SplitRule(NamedTuple):
    test: float  # the share to hold out
    hold_out: str  # an array whose values stay whole, or a condition on one
    seed: int
    lists: Any = None  # the user's own (train, test), which take the place of the rest

    @property
    def is_by_origin(self) -> bool:
        """Whether it draws groups or earthquakes at random, and so tests under the conditions of training."""
        return self.lists is None and self.hold_out in (GROUP, PARENT)


@checked
def split(
    data: Any, *, test: Share = TEST_SHARE, hold_out: str = GROUP, label: str = SCENARIO, seed: Whole = 0
) -> Split:
    """Divide a dataset's runs into a training and a test side, which share no excitation and no noise.

    Of several prescribed loads it holds out whole loads, and of a single one, some of its noisy repeats.
    Of measured data it holds out the end, after a gap. A scenario of few files is first cut into pieces, and the rows
    are then those pieces, as `windows` counts them.

    Args:
        data: A dataset, or the path of one.
        test: The share of each scenario's runs to hold out, from 0 to 1.
        hold_out: What to hold out. An array's name, such as "parent", takes some of its values at random and keeps
            each whole. "highest temperature" and "lowest pga" take the share `test` at one end. "pga > 3" and
            "parent = a, b" take the runs that meet the condition.
        label: The array that will be learnt. Runs without a value are left out, and classes are divided evenly.
        seed: Seeds what is drawn at random.

    Example:
        ```python
        train, test = damageml.split("data.h5", hold_out="highest temperature")
        ```
    """
    with opened_runs(data) as runs:
        if not holds_numbers(runs, label):
            take_classes_from(runs, label)
        return split_rows(runs, labelled_rows(runs, label, runs.ok), SplitRule(test, hold_out, seed))


def split_rows(runs: Runs, rows: Array, rule: SplitRule) -> Split:
    if rule.lists is not None:
        with within(runs.path):
            return _as_listed(runs, rows, rule.lists)
    if rule.hold_out == GROUP:
        return _in_time(runs, rows, rule.test) if runs.split_in_time else _at_random(runs, rows, runs.group[rows], rule)
    condition = Condition.of(rule.hold_out, runs)
    values = condition.values(runs)[rows]
    known = is_known(values)
    if rule.hold_out == PARENT and not known.all():
        raise InputError(f"{runs.path} has runs that come from no earthquake, so parents cannot be held out")
    if not known.any():
        raise InputError(f"{runs.path}: no run has a value of {condition.array}")
    rows = rows[known]
    if not condition.relation:
        return _without_leaks(runs, _at_random(runs, rows, values[known], rule), rule)
    with within(runs.path):
        is_test = condition.picks(values[known], rule.test)
    if is_test.all() or not is_test.any():
        picked = "every" if is_test.all() else "no"
        raise InputError(f"{runs.path}: {rule.hold_out!r} picks {picked} run, since {_range_of(values[known])}")
    return _without_leaks(runs, Split(rows[~is_test], rows[is_test]), rule)


def _range_of(values: Array) -> str:
    if len(set(values.tolist())) == 1:
        return f"all have the value {values[0]}"
    return (
        f"the values are from {values.min():.4g} to {values.max():.4g}"
        if values.dtype.kind in "fiu"
        else "it names all"
    )


def _at_random(runs: Runs, rows: Array, keys: Array, rule: SplitRule) -> Split:
    units = _scenario_counts(keys, runs.scenario[rows])
    _check_divisible(runs, rows, units, rule.hold_out)
    held_out = _draw_units(units, Counter(runs.scenario[rows]), rule)
    is_test = np.array([key in held_out for key in keys.tolist()], bool)
    return Split(rows[~is_test], rows[is_test])


def _scenario_counts(keys: Array, scenarios: Array) -> dict[Any, Counter[str]]:
    """How many runs of each scenario each key has."""
    units: dict[Any, Counter[str]] = {}
    for key, scenario in zip(keys.tolist(), scenarios, strict=True):
        units.setdefault(key, Counter())[scenario] += 1
    return units


def _leaking(runs: Runs, sides: Split) -> Array:
    """The test rows that have the excitation or the recording of a training run."""
    return np.asarray(sides.test[np.isin(runs.origin[sides.test], runs.origin[sides.train])])


def _without_leaks(runs: Runs, sides: Split, rule: SplitRule) -> Split:
    """An excitation that is on both sides goes to one of them, and its runs on the other side are left out.

    So an incremental study's strongest runs are tested on records that training has not met at any strength.
    """
    origin = runs.origin
    shared = _leaking(runs, sides)
    units = _scenario_counts(origin[shared], runs.scenario[shared])
    for_test = list(_draw_units(units, Counter(runs.scenario[shared]), rule))
    train = sides.train[~np.isin(origin[sides.train], for_test)]
    test = sides.test[~np.isin(origin[sides.test], origin[train])]
    if not len(test):
        raise InputError(
            f"{runs.path}: every run that {rule.hold_out!r} picks shares its excitation with a training run; "
            "generate more runs, or use more records"
        )
    return Split(train, test)


def _as_listed(runs: Runs, rows: Array, lists: Any) -> Split:
    """The user's own sides, less the runs that cannot be used. A side that is None has all the other runs."""
    try:
        train, test = lists
    except (TypeError, ValueError):
        raise InputError("split should be two lists of runs, as (train, test)") from None
    if train is None and test is None:
        raise InputError("split should list the training runs, the test runs, or both")
    sides = Split(_listed(runs, rows, train, otherwise_not=test), _listed(runs, rows, test, otherwise_not=train))
    for name, side in sides._asdict().items():
        if not len(side):
            raise InputError(f"no run is left to {name} on; those that failed or have no label cannot be used")
    _check_no_leak(runs, sides)
    return sides


def _listed(runs: Runs, rows: Array, side: Any, *, otherwise_not: Any) -> Array:
    if side is None:
        return np.setdiff1d(rows, runs.rows_named(otherwise_not))
    return np.intersect1d(rows, runs.rows_named(side))


def _check_no_leak(runs: Runs, sides: Split) -> None:
    both = np.intersect1d(*sides)
    if len(both):
        raise InputError(f"run {both[0]} is listed both for training and for the test")
    leaking = _leaking(runs, sides)
    if len(leaking):
        twin = sides.train[runs.origin[sides.train] == runs.origin[leaking[0]]][0]
        raise InputError(
            f"the split leaks: test run {leaking[0]} has the excitation or the recording of training run {twin}, and "
            f"{len(leaking)} test runs in all have such a twin. Keep each group on one side"
        )
    touching = runs.touching(sides.train, sides.test)
    if len(touching):
        raise InputError(
            f"the split leaks: test run {touching[0]} is a piece of a recording, and a piece beside it is in training. "
            "Leave out one between them"
        )


def _check_divisible(runs: Runs, rows: Array, units: dict[Any, Counter[str]], hold_out: str) -> None:
    units_of_scenario = Counter(scenario for unit in units.values() for scenario in unit)
    undivided = [scenario for scenario, count in units_of_scenario.items() if count < 2]
    if not undivided:
        return
    if hold_out not in (GROUP, PARENT):
        fix = f'name the values to test on, as in "{hold_out} = VALUE" or "highest {hold_out}"'
    elif (runs["parent"][rows] != "").any():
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
