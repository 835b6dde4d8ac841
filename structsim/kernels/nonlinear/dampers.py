"""The viscous dampers of a batch: the force of each that agrees with its stroke."""

import math

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.maxwell import Accuracy, end_force
from structsim.kernels.nonlinear.state import DamperTable

# A damper's fields. First, its state after the last step:
FORCE = 0
STROKE = 1
VELOCITY = 2
_RISE = 3  # of the force, in that step
# A tangent to its force at the end of this step, as a function of the end velocity:
_TANGENT_VELOCITY = 4  # NaN while there is none
_TANGENT_FORCE = 5
_TANGENT_SLOPE = 6
# Its gauges:
ORIGIN = 7  # the stroke under gravity
PEAK_FORCE = 8
PEAK_STROKE = 9
ENERGY = 10
FIELDS = 11

# Far under the error of the time step, and a tenth of the work that the law takes.
ACCURACY = Accuracy(error=3e-4, small_force=1e-3, careful=False)
_NEAR = 0.01  # how far, as a share of the velocity, a tangent is trusted
_ITERATIONS = 100  # enough for bisection alone to reach the last digit


@kernel
def expected_force(state: Array) -> float:
    """At the end of the next step, if it changes as in the last."""
    return float(state[FORCE] + state[_RISE])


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
            tangent = end_force(k, c, exponent, state[FORCE], state[VELOCITY], velocity, 2 / rate, ACCURACY)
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
    state[_RISE] = force - state[FORCE]
    state[FORCE] = force
    state[STROKE] = stroke
    state[_TANGENT_VELOCITY] = math.nan
