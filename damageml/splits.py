"""Training and test runs, with nothing shared between them."""

from collections import Counter
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from pydantic import Field

from structsim.arrays import Array
from structsim.dataset.reader import Dataset, opened
from structsim.errors import InputError
from structsim.settings import Number, Whole, checked

HoldOut = Literal["group", "parent"]
Share = Annotated[Number, Field(gt=0, lt=1)]
TEST_SHARE = 0.2


class Split(NamedTuple):
    """Rows of a dataset."""

    train: Array
    test: Array


@checked
def split(data: Any, *, test: Share = TEST_SHARE, hold_out: HoldOut = "group", seed: Whole = 0) -> Split:
    """Hold out about a share `test` of each scenario's runs, in whole groups or in whole parent earthquakes."""
    with opened(data) as dataset:
        return split_rows(dataset, dataset.ok, test, hold_out, seed)


def split_rows(data: Dataset, rows: Array, share: float, hold_out: HoldOut, seed: int) -> Split:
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
