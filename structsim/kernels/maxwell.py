"""A spring and a dashpot in series: F' = k (v - sign(F) |F / c|^(1 / exponent)), where v changes linearly in a step."""

import math
from typing import NamedTuple

from structsim.kernels import kernel

_SHORTEST = 2.0**-30  # of a step: a sub-step this short is accepted whatever its error, so that the step ends
_QUICKEST = 16 * _SHORTEST  # of a step: the quickest relaxation that sub-steps can still follow
# The next sub-step aims a little under the allowed error, and changes its length by no more than these factors.
_SAFETY = 0.85
_MOST_SHRINKING = 0.2
_MOST_GROWTH = 4.0
_SERIES_RANGE = 0.02  # nearer to zero, the closed forms of the phi functions lose their digits
# Of a step. Where the force may change sign, the error of a longer sub-step can vanish by chance.
_LONGEST_IN_REVERSAL = 1 / 4
_LONGEST_IF_STEEP = 1 / 16  # for an exponent over 1
_UNLIMITED = 1e200  # finite, since it multiplies forces of zero


class Accuracy(NamedTuple):
    """The first two are shares of the force's scale."""

    error: float  # of the second-order result of a sub-step; the third-order one is kept
    small_force: float  # the dashpot's slope, zero or infinite at no force, is taken no lower
    careful: bool  # a sub-step's middle is checked too, and the derivative is of second order


@kernel
def _phi(z: float) -> tuple[float, float, float]:
    """(e^z - 1) / z, and the next two functions of its series. z is never positive."""
    if z > -_SERIES_RANGE:
        phi3 = 1 / 6 + z * (1 / 24 + z * (1 / 120 + z / 720))
        phi2 = 0.5 + z * phi3
        phi1 = 1 + z * phi2
        return phi1, phi2, phi3
    phi1 = (math.exp(z) - 1) / z
    phi2 = (phi1 - 1) / z
    phi3 = (phi2 - 0.5) / z
    return phi1, phi2, phi3


@kernel
def _flow(force: float, c: float, exponent: float, steepest: float) -> float:
    """The dashpot's velocity under a force, which is at most `steepest` for each newton."""
    return math.copysign(min(abs(force / c) ** (1 / exponent), steepest * abs(force)), force)


@kernel
def end_force(
    k: float, c: float, exponent: float, force: float, v0: float, v1: float, dt: float, accuracy: Accuracy
) -> tuple[float, float]:
    """The force after a step, and its derivative by v1.

    Sub-steps of an exponential Rosenbrock method (exprb32) adapt to its error. It is stable however stiff the spring.
    """
    speed = max(abs(v0), abs(v1))
    reachable = min(c * speed**exponent, k * speed * dt)  # the dashpot and the spring each limit the force
    quickest = 1 / (k * _QUICKEST * dt) if exponent > 1 else _UNLIMITED  # as a velocity for each newton
    scale = max(abs(force), reachable, speed / quickest, 1e-100)
    small = accuracy.small_force * scale
    small_secant = (small / c) ** (1 / exponent) / small
    # With an exponent over 1, sub-steps would leap to and fro across no force. So the dashpot is linear there.
    steepest = min(small_secant, quickest) if exponent > 1 else _UNLIMITED
    longest = 1.0
    if exponent > 1:
        longest = _LONGEST_IF_STEEP
    elif v0 * v1 < 0:
        longest = _LONGEST_IN_REVERSAL
    done = 0.0  # share of the step
    length = 1.0  # of the next sub-step, likewise
    slope = 0.0
    flow = _flow(force, c, exponent, steepest)
    while done < 1:
        length = min(length, longest, 1 - done)
        h = length * dt
        secant = flow / force if abs(force) > small else small_secant
        is_linear = abs(flow) >= steepest * abs(force) and exponent > 1
        softness = steepest if is_linear else secant / exponent  # d flow / d force
        phi1, phi2, phi3 = _phi(-k * h * softness)
        change = k * h * (phi1 * (v0 + done * (v1 - v0) - flow) + phi2 * length * (v1 - v0))
        error = -2 * k * h * phi3 * (_flow(force + change, c, exponent, steepest) - flow - softness * change)
        miss = abs(error)
        if accuracy.careful:  # the error at the end vanishes by chance where the force turns, or changes sign
            halfway = change / 2 - k * h * phi2 * length * (v1 - v0) / 4
            miss += 2 * k * h * phi3 * abs(_flow(force + halfway, c, exponent, steepest) - flow - softness * halfway)
        if is_linear:  # the force may leave the linear range and return to it, which its end would not show
            peak = abs(v0 + done * (v1 - v0)) * min(k * h, 1 / steepest)
            miss += peak - _flow(peak, c, exponent, steepest) / steepest
        if not miss > accuracy.error * scale or length < _SHORTEST:  # NaN passes, and fails the step later
            slope += k * h * (phi1 * (done - softness * slope) + phi2 * length)
            force = force + change + error
            done += length
            flow = _flow(force, c, exponent, steepest)
            if accuracy.careful and abs(force) > small and not is_linear:  # for the change of softness on the way
                slope /= 1 + k * h * phi2 * (flow / force / exponent - softness)
        factor = _SAFETY * (accuracy.error * scale / (abs(miss) + 1e-300)) ** (1 / 3)
        length *= min(max(factor, _MOST_SHRINKING), _MOST_GROWTH)
    return force, slope
