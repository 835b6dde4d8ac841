"""Newmark's method for many uncoupled oscillators, q'' + c q' + k q = p, with p linear between samples."""

import math
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.kernels import kernel

Quantity = Literal["displacement", "velocity", "acceleration"]

# Radians a default sub-step. The period error, (omega h)^2 / 12, is then under 1e-9.
_FINE = 1e-4
_FEWEST_SUBSTEPS = 2**10  # even a slow oscillator must follow the load within a sample
MOST_SUBSTEPS = 2**40  # a shorter sub-step would be lost in rounding


class _Scheme(NamedTuple):
    dt: float  # s between samples
    beta: float
    gamma: float
    substeps: int  # 0 gives each oscillator as many as it needs


class _Motion(NamedTuple):
    q: float
    v: float


class _Passage(NamedTuple):
    """Where some sub-steps take an oscillator from a unit of each of four things, with the other three at zero."""

    displacement: _Motion
    velocity: _Motion
    load: _Motion  # that stays
    rise: _Motion  # of the load, over a whole sample
    share: float  # of a sample, that the sub-steps take


@dataclass(frozen=True)
class Oscillators:
    """One sample's worth of Newmark sub-steps, folded into z[n + 1] = transition z[n] + gain p[n].

    The state is z = (q, q') - lead p, which takes p[n + 1] out of the step.
    """

    stiffness: Array
    damping: Array
    transition: Array  # (oscillator, 2, 2)
    gain: Array  # (oscillator, 2)
    lead: Array  # (oscillator, 2)
    rate_driven: bool = False

    @classmethod
    def fold(
        cls, k: Array, c: Array, dt: float, *, beta: float = 0.25, gamma: float = 0.5, substeps: int | None = None
    ) -> "Oscillators":
        """From each oscillator's stiffness and damping for a unit mass, and the time between samples."""
        transition = np.empty((len(k), 2, 2))
        gain = np.empty((len(k), 2))
        lead = np.empty((len(k), 2))
        k = np.array(k, float)
        c = np.array(c, float)
        _fold(k, c, _Scheme(float(dt), float(beta), float(gamma), int(substeps or 0)), transition, gain, lead)
        return cls(k, c, transition, gain, lead)

    def differentiated(self) -> "Oscillators":
        """The same oscillators, driven by the load's rate. A reading leaves out that rate's own part."""

        def rate(state: Array) -> Array:
            return np.column_stack([state[:, 1], -self.stiffness * state[:, 0] - self.damping * state[:, 1]])

        return replace(self, gain=rate(self.gain), lead=rate(self.lead) + np.array([0.0, 1.0]), rate_driven=True)

    def reading(self, quantity: Quantity) -> tuple[Array, Array]:
        """The weights of z, (oscillator, 2), and of p, (oscillator,), in a quantity."""
        weights = np.zeros_like(self.gain)
        load_weight = 0.0
        if quantity == "displacement":
            weights[:, 0] = 1.0
        elif quantity == "velocity":
            weights[:, 1] = 1.0
        else:  # q'' = p - k q - c q'
            weights[:, 0] = -self.stiffness
            weights[:, 1] = -self.damping
            load_weight = 0.0 if self.rate_driven else 1.0
        return weights, (weights * self.lead).sum(axis=1) + load_weight


@kernel
def _fold(k: Array, c: Array, scheme: _Scheme, transition: Array, gain: Array, lead: Array) -> None:
    for m in range(len(k)):
        count = scheme.substeps or fine_substeps(max(math.sqrt(abs(k[m])), abs(c[m])), scheme.dt)
        whole = _repeated(_substep(k[m], c[m], scheme, 1 / count), count)
        transition[m, 0, 0], transition[m, 1, 0] = whole.displacement
        transition[m, 0, 1], transition[m, 1, 1] = whole.velocity
        lead[m, 0], lead[m, 1] = whole.rise
        ahead = _carried(whole, whole.rise, 1.0, 0.0)
        gain[m, 0] = ahead.q - whole.rise.q
        gain[m, 1] = ahead.v - whole.rise.v


@kernel
def fine_substeps(rate: float, dt: float) -> int:
    """A power of two of sub-steps that resolves motion at `rate` rad/s. Folding them costs its logarithm."""
    count = _FEWEST_SUBSTEPS
    while count < min(rate * dt / _FINE, MOST_SUBSTEPS):
        count *= 2
    return count


@kernel
def _substep(k: float, c: float, scheme: _Scheme, share: float) -> _Passage:
    return _Passage(
        _newmark_step(k, c, scheme, share, _Motion(1.0, 0.0), 0.0, 0.0),
        _newmark_step(k, c, scheme, share, _Motion(0.0, 1.0), 0.0, 0.0),
        _newmark_step(k, c, scheme, share, _Motion(0.0, 0.0), 1.0, 1.0),
        _newmark_step(k, c, scheme, share, _Motion(0.0, 0.0), 0.0, share),
        share,
    )


@kernel
def _newmark_step(
    k: float, c: float, scheme: _Scheme, share: float, start: _Motion, p: float, next_p: float
) -> _Motion:
    """Predict from the old acceleration, solve for the new one, and correct."""
    dt, beta, gamma, _ = scheme
    h = share * dt
    q, v = start
    a = p - c * v - k * q
    q = q + h * v + (0.5 - beta) * h**2 * a
    v = v + (1 - gamma) * h * a
    a = (next_p - c * v - k * q) / (1 + gamma * h * c + beta * h**2 * k)
    return _Motion(q + beta * h**2 * a, v + gamma * h * a)


@kernel
def _repeated(passage: _Passage, count: int) -> _Passage:
    """By repeated squaring, from the count's highest bit down."""
    bit = 1
    while 2 * bit <= count:
        bit *= 2
    whole = passage
    while bit > 1:
        bit //= 2
        whole = _followed_by(whole, whole)
        if count & bit:
            whole = _followed_by(whole, passage)
    return whole


@kernel
def _followed_by(first: _Passage, second: _Passage) -> _Passage:
    return _Passage(
        _carried(second, first.displacement, 0.0, 0.0),
        _carried(second, first.velocity, 0.0, 0.0),
        _carried(second, first.load, 1.0, 0.0),
        _carried(second, first.rise, first.share, 1.0),
        first.share + second.share,
    )


@kernel
def _carried(by: _Passage, start: _Motion, load: float, rise: float) -> _Motion:
    return _Motion(
        by.displacement.q * start.q + by.velocity.q * start.v + (by.load.q * load + by.rise.q * rise),
        by.displacement.v * start.q + by.velocity.v * start.v + (by.load.v * load + by.rise.v * rise),
    )
