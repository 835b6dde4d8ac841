"""Training and test runs, with nothing shared between them."""

from collections import Counter
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from damageml.data.runs import Recordings, opened_for_learning
from structsim.arrays import Array
from structsim.dataset.reader import Dataset
from structsim.errors import InputError
from structsim.settings import Number, Whole, checked

HoldOut = Literal["group", "parent"]
Share = Annotated[Number, Field(gt=0, lt=1)]
TEST_SHARE = 0.2
_GAP = 0.02  # of a measured scenario, between its training and its test part


class Split(NamedTuple):
    """Rows of a dataset."""

    train: Array
    test: Array


@checked
def split(data: Any, *, test: Share = TEST_SHARE, hold_out: HoldOut = "group", seed: Whole = 0) -> Split:
    """Hold out about a share `test` of each scenario's runs, in whole groups or in whole parent earthquakes.

    Of measured data it holds out the end, after a gap. A scenario of few files is first cut into pieces, and the rows
    are then those pieces, as `windows` counts them.
    """
    with opened_for_learning(data) as dataset:
        return split_rows(dataset, dataset.ok, test, hold_out, seed)


def _in_time(data: Recordings, rows: Array, share: float) -> Split:
    train, test = [], []
    for name in dict.fromkeys(data.scenario[rows]):
        own = rows[data.scenario[rows] == name]
        starts = np.flatnonzero(np.diff(data.group[own], prepend=-1))  # of its blocks
        end = starts[-int(np.clip(round(share * len(starts)), 1, len(starts)))]
        gap = max(round(_GAP * len(own)), 1)
        if end <= gap:
            raise InputError(
                f"{data.path}: scenario {name!r} is too short to split; use a shorter window, or test on less"
            )
        train.append(own[: end - gap])
        test.append(own[end:])
    return Split(np.concatenate(train), np.concatenate(test))


def split_rows(data: Dataset, rows: Array, share: float, hold_out: HoldOut, seed: int) -> Split:
    if isinstance(data, Recordings) and hold_out == "group":
        return _in_time(data, rows, share)
    keys, labels = data[hold_out][rows], data.scenario[rows]
    if hold_out == "parent" and (keys == "").any():
        raise InputError(f"{data.path} has runs that come from no earthquake, so parents cannot be held out")
    units: dict[Any, Counter[str]] = {}
    for key, label in zip(keys.tolist(), labels, strict=True):
        units.setdefault(key, Counter())[label] += 1
    for label, count in Counter(label for unit in units.values() for label in unit).items():
        if count < 2:
            recorded = (data["parent"][rows] != "").any()
            fix = (
                "use at least two records"
                if recorded
                else "generate two runs or more, that differ in load or in noise of at least 1%"
            )
            raise InputError(f"{data.path}: scenario {label!r} has one {hold_out}, so none can be held out; {fix}")

    # Take units at random, while that brings their scenarios nearer their share and leaves each something to learn.
    totals, held, chosen = Counter(labels), Counter[str](), set()
    names = list(units)
    for key in (names[k] for k in np.random.default_rng(seed).permutation(len(names))):
        unit = units[key]
        wanted = sum(share * totals[label] - held[label] - count / 2 for label, count in unit.items()) > 0
        spare = all(held[label] + count < totals[label] for label, count in unit.items())
        if spare and (wanted or any(not held[label] for label in unit)):
            held.update(unit)
            chosen.add(key)
    test = np.array([key in chosen for key in keys.tolist()], bool)
    return Split(rows[~test], rows[test])
