"""Maxwell dampers: F' = k (v - sign(F) |F / c|^(1 / exponent)), where v changes linearly during a step."""

import math

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.state import Dampers

# A damper's fields: its state after the last step, a tangent to its force at the end of this one, and its gauges.
FORCE, STROKE, VELOCITY, _AT, _VALUE, _SLOPE, ORIGIN, PEAK_FORCE, PEAK_STROKE, ENERGY = range(10)
FIELDS = 10
_ERROR = 3e-4  # of the second-order result of a sub-step; the third-order one is kept
_NEAR = 0.01  # how far, as a share of the velocity, a tangent is trusted
_SHORTEST = 2.0**-30


@kernel
def _phi(z: float) -> tuple[float, float, float]:
    """(e^z - 1) / z, and the next two functions of its series."""
    if z > -0.02:
        third = 1 / 6 + z * (1 / 24 + z * (1 / 120 + z / 720))
        return 1 + z * (0.5 + z * third), 0.5 + z * third, third
    first = (math.exp(z) - 1) / z
    second = (first - 1) / z
    return first, second, (second - 0.5) / z


@kernel
def end_force(
    k: float, c: float, exponent: float, force: float, v0: float, v1: float, dt: float
) -> tuple[float, float]:
    """The force after a step, and its derivative by v1.

    Sub-steps of an exponential Rosenbrock method (exprb32) adapt to its error. It is stable however stiff the spring.
    """
    speed = max(abs(v0), abs(v1))
    scale = max(abs(force), min(c * speed**exponent, k * speed * dt), 1e-100)
    done, length, slope = 0.0, 1.0, 0.0
    flow = math.copysign(abs(force / c) ** (1 / exponent), force)
    while done < 1:
        length = min(length, 1 - done)
        h, floor = length * dt, 1e-3 * scale
        softness = (flow / force if abs(force) > floor else (floor / c) ** (1 / exponent) / floor) / exponent
        first, second, third = _phi(-k * h * softness)
        step = k * h * (first * (v0 + done * (v1 - v0) - flow) + second * length * (v1 - v0))
        reached = math.copysign(abs((force + step) / c) ** (1 / exponent), force + step)
        error = -2 * k * h * third * (reached - flow - softness * step)
        if not abs(error) > _ERROR * scale or length < _SHORTEST:
            slope += k * h * (first * (done - softness * slope) + second * length)
            force, done = force + step + error, done + length
            flow = math.copysign(abs(force / c) ** (1 / exponent), force)
        length *= min(max(0.85 * (_ERROR * scale / (abs(error) + 1e-300)) ** (1 / 3), 0.2), 4.0)
    return force, slope


@kernel
def solve_damper(
    dampers: Dampers, damper: int, state: Array, stroke: float, force: float, own: float, rate: float
) -> float:
    """The force that agrees with the stroke, which each added newton shortens by `own`. `rate` is 2 / dt."""
    k, c, exponent = dampers.stiffness[damper], dampers.coefficient[damper], dampers.exponent[damper]
    give = rate * own
    free = rate * (stroke - state[STROKE]) - state[VELOCITY] + give * force  # the end velocity without any force
    velocity, low, high = free - give * force, -math.inf, math.inf
    for _ in range(100):
        if not abs(velocity - state[_AT]) <= _NEAR * max(abs(velocity), abs(state[FORCE]) * rate / k):
            state[_AT] = velocity
            state[_VALUE], state[_SLOPE] = end_force(k, c, exponent, state[FORCE], state[VELOCITY], velocity, 2 / rate)
        force = (state[_VALUE] + state[_SLOPE] * (free - state[_AT])) / (1 + state[_SLOPE] * give)
        velocity = free - give * force
        if abs(velocity - state[_AT]) <= _NEAR * max(abs(velocity), abs(state[FORCE]) * rate / k):
            break
        low, high = (state[_AT], high) if velocity > state[_AT] else (low, state[_AT])
        if not low < velocity < high:  # Newton's method can leap to and fro across a sharp knee
            velocity = (low + high) / 2
        state[_AT] = math.nan
    return force


@kernel
def commit_damper(state: Array, stroke: float, force: float, rate: float, gauged: bool) -> None:
    if gauged:
        state[ENERGY] += (force + state[FORCE]) / 2 * (stroke - state[STROKE])
        state[PEAK_FORCE] = max(state[PEAK_FORCE], abs(force))
        state[PEAK_STROKE] = max(state[PEAK_STROKE], abs(stroke - state[ORIGIN]))
    if not rate:
        state[ORIGIN] = stroke
    state[VELOCITY] = rate * (stroke - state[STROKE]) - state[VELOCITY]
    state[FORCE], state[STROKE], state[_AT] = force, stroke, math.nan
