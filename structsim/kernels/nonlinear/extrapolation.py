"""Speed up sweeps that only creep.

Steel without hardening can form a mechanism that moves no mass, such as two members in series that both yield. Each
sweep then passes plastic strain from the stronger to the weaker, but only as much as their strengths differ. Such
sweeps all make the same change, so many of them can be taken in one leap. The sweeps that follow correct it, and
they alone decide when a step has converged.
"""

import math

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.influence import exert, slot_of
from structsim.kernels.nonlinear.sections import section_stresses
from structsim.kernels.nonlinear.state import BASIC, RESULTANTS, SECTIONS, Batch, history_of

LONGEST_LEAP = 1.0  # yield stresses: from that far past the answer, a member unloads in one sweep
_PAUSE = 4  # sweeps between leaps: one or two to settle, and then two whose changes are compared
_STEADY = 2  # sweeps for which a change must seem to last, for a leap to be worth taking

# Rows of an element's trail.
_PLASTIC = 0  # p after the last sweep
_CHANGE = 1  # what that sweep added, in yield stresses
_HEADING = 2  # the change that the last leap followed
TRAIL_ROWS = 3


@kernel
def extrapolate(batch: Batch, listed: Array, lane: int, sweep: int, reach: float) -> float:
    """Note a sweep's changes, and at times leap along them by up to `reach` yield stresses. Returns the next reach.

    `sweep` counts this function's calls in a step, from 0.
    """
    trail = batch.active.trail
    largest = 0.0  # change
    unsteadiness = 0.0  # the largest difference from the change before it
    alignment = 0.0  # of the change with the last leap
    for place, element in enumerate(listed):
        if element >= len(batch.members.strength):  # a damper follows by itself
            continue
        for i in range(BASIC):
            plastic = batch.plastic[element, i, lane]
            if sweep == 0:
                trail[place, _PLASTIC, i] = plastic
                trail[place, _HEADING, i] = 0.0
            change = (plastic - trail[place, _PLASTIC, i]) / batch.members.strength[element, lane]
            largest = max(largest, abs(change))
            unsteadiness = max(unsteadiness, abs(change - trail[place, _CHANGE, i]))
            alignment += change * trail[place, _HEADING, i]
            trail[place, _PLASTIC, i] = plastic
            trail[place, _CHANGE, i] = change

    if sweep % _PAUSE != _PAUSE - 1 or not largest > _STEADY * unsteadiness:
        return reach
    if alignment < 0:  # the last leap passed the answer
        reach /= 2
    # Changes that shrink by a steady ratio add up to this many times the present one, as in Aitken's method.
    remaining = largest / unsteadiness if unsteadiness else math.inf
    _leap(batch, listed, lane, min(remaining, reach / largest))
    return reach


@kernel
def _leap(batch: Batch, listed: Array, lane: int, sweeps: float) -> None:
    """Repeat the last change of every member's p this many times."""
    members = batch.members
    for place, member in enumerate(listed):
        if member >= len(members.strength) or not batch.influences.known[slot_of(batch, member, lane)]:
            continue
        change = batch.active.trail[place, _CHANGE]
        heading = batch.active.trail[place, _HEADING]
        scale = sweeps * members.strength[member, lane]
        for i in range(BASIC):
            heading[i] = change[i]
        growth = scale * change[0], scale * change[1], scale * change[2], scale * change[3], scale * change[4]
        exert(batch, member, lane, growth)
        # p must stay the weighted sum of b^T times the sections' parts. Adding b dp does that, as sum(w b^T b) = I.
        for section in range(SECTIONS):
            share = section_stresses(members, member, section, change)
            for i in range(RESULTANTS):
                history_of(batch, member, lane).sections[section, i] += scale * share[i]
