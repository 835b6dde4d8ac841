"""Where a structure changed state, from the verdicts on the successive parts of a recording.

A lone part that disagrees with its neighbours may be a change or an error. The likeliest sequence of states decides,
given how often this recording's verdicts flicker.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

_LEAST_FLICKER = 0.01  # the chance of a wrong verdict on a part, where none is seen: the usual rate of false alarms
_MOST_FLICKER = 0.45  # under a half, so that a verdict still counts for its own state
_CHANGE_COST = math.log(20)  # a change must make the verdicts this much likelier. One part of a steady recording does
_RECOVERY_COST = 2 * _CHANGE_COST  # structures seldom heal, so a return to health takes two parts


def state_starts(predictions: Sequence[Any], counts: Sequence[int], healthy: Any) -> list[int]:
    """The places at which a state begins, among runs of `counts` parts with one prediction each (Viterbi, 1967)."""
    states = list(dict.fromkeys(predictions))
    said = [states.index(prediction) for prediction in predictions]
    returns = np.count_nonzero(np.diff(said)) + 1 - len(states)  # to a prediction that had been left
    flicker = min(max(returns / sum(counts), _LEAST_FLICKER), _MOST_FLICKER)
    error_cost = math.log((1 - flicker) / flicker)
    entry_costs = np.array([_RECOVERY_COST if state == healthy else _CHANGE_COST for state in states])
    switch_costs = (1 - np.eye(len(states))) * entry_costs  # (from, to)

    costs = np.zeros(len(states))
    origins = []
    for own, count in zip(said, counts, strict=True):
        routes = costs[:, None] + switch_costs
        origins.append(routes.argmin(axis=0))
        costs = routes.min(axis=0) + np.where(np.arange(len(states)) == own, 0.0, count * error_cost)

    starts = []
    state = costs.argmin()
    for place in range(len(said) - 1, 0, -1):
        if origins[place][state] != state:
            starts.append(place)
        state = origins[place][state]
    return [0, *reversed(starts)]
