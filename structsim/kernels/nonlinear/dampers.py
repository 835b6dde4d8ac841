"""Maxwell dampers: F' = k (v - sign(F) |F / c|^(1 / exponent)), where v changes linearly during a step."""

import math

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.state import DamperTable

# A damper's fields. First, its state after the last step:
FORCE = 0
STROKE = 1
VELOCITY = 2
# A tangent to its force at the end of this step, as a function of the end velocity:
_TANGENT_VELOCITY = 3  # NaN while there is none
_TANGENT_FORCE = 4
_TANGENT_SLOPE = 5
# Its gauges:
ORIGIN = 6  # the stroke under gravity
PEAK_FORCE = 7
PEAK_STROKE = 8
ENERGY = 9
FIELDS = 10

_ERROR = 3e-4  # of the second-order result of a sub-step; the third-order one is kept
_SHORTEST = 2.0**-30  # of a step: a sub-step this short is accepted whatever its error, so that the step ends
_SMALL_FORCE = 1e-3  # of the force's scale: the dashpot's slope, zero or infinite at no force, is taken no lower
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
_NEAR = 0.01  # how far, as a share of the velocity, a tangent is trusted
_ITERATIONS = 100  # enough for bisection alone to reach the last digit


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
    k: float, c: float, exponent: float, force: float, v0: float, v1: float, dt: float
) -> tuple[float, float]:
    """The force after a step, and its derivative by v1.

    Sub-steps of an exponential Rosenbrock method (exprb32) adapt to its error. It is stable however stiff the spring.
    """
    speed = max(abs(v0), abs(v1))
    reachable = min(c * speed**exponent, k * speed * dt)  # the dashpot and the spring each limit the force
    quickest = 1 / (k * _QUICKEST * dt) if exponent > 1 else _UNLIMITED  # as a velocity for each newton
    scale = max(abs(force), reachable, speed / quickest, 1e-100)
    small = _SMALL_FORCE * scale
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
        if is_linear:  # the force may leave the linear range and return to it, which its end would not show
            peak = abs(v0 + done * (v1 - v0)) * min(k * h, 1 / steepest)
            miss += peak - _flow(peak, c, exponent, steepest) / steepest
        if not miss > _ERROR * scale or length < _SHORTEST:  # NaN passes, and fails the step later
            slope += k * h * (phi1 * (done - softness * slope) + phi2 * length)
            force = force + change + error
            done += length
            flow = _flow(force, c, exponent, steepest)
        factor = _SAFETY * (_ERROR * scale / (abs(miss) + 1e-300)) ** (1 / 3)
        length *= min(max(factor, _MOST_SHRINKING), _MOST_GROWTH)
    return force, slope


@kernel
def _tangent_holds(state: Array, velocity: float, k: float, rate: float) -> bool:
    """Whether the stored tangent was taken near this end velocity."""
    unloading = abs(state[FORCE]) * rate / k  # the velocity that would relax the spring in one step
    return abs(velocity - state[_TANGENT_VELOCITY]) <= _NEAR * max(abs(velocity), unloading)


@kernel
def solve_damper(
    dampers: DamperTable, damper: int, state: Array, stroke: float, force: float, own: float, rate: float
) -> float:
    """The force that agrees with the stroke, which each added newton shortens by `own`. `rate` is 2 / dt.

    Newton's method finds the end velocity, inside a bracket that narrows.
    """
    k = dampers.stiffness[damper]
    c = dampers.coefficient[damper]
    exponent = dampers.exponent[damper]
    give = rate * own  # the end velocity that a newton takes away
    free = rate * (stroke - state[STROKE]) - state[VELOCITY] + give * force  # the end velocity without any force
    velocity = free - give * force
    low, high = -math.inf, math.inf
    for _ in range(_ITERATIONS):
        if not _tangent_holds(state, velocity, k, rate):
            state[_TANGENT_VELOCITY] = velocity
            tangent = end_force(k, c, exponent, state[FORCE], state[VELOCITY], velocity, 2 / rate)
            state[_TANGENT_FORCE], state[_TANGENT_SLOPE] = tangent
        tried = state[_TANGENT_VELOCITY]
        slope = state[_TANGENT_SLOPE]
        force = (state[_TANGENT_FORCE] + slope * (free - tried)) / (1 + slope * give)
        velocity = free - give * force
        if _tangent_holds(state, velocity, k, rate):
            break
        if velocity > tried:
            low = tried
        else:
            high = tried
        if not low < velocity < high:  # Newton's method can leap to and fro across a sharp knee
            velocity = (low + high) / 2
        state[_TANGENT_VELOCITY] = math.nan
    return force


@kernel
def commit_damper(state: Array, stroke: float, force: float, rate: float, gauged: bool) -> None:
    """End a step at this stroke and force. `rate` is 2 / dt, or zero while the frame settles under gravity."""
    if gauged:
        state[ENERGY] += (force + state[FORCE]) / 2 * (stroke - state[STROKE])
        state[PEAK_FORCE] = max(state[PEAK_FORCE], abs(force))
        state[PEAK_STROKE] = max(state[PEAK_STROKE], abs(stroke - state[ORIGIN]))
    if not rate:
        state[ORIGIN] = stroke
    state[VELOCITY] = rate * (stroke - state[STROKE]) - state[VELOCITY]
    state[FORCE] = force
    state[STROKE] = stroke
    state[_TANGENT_VELOCITY] = math.nan
