"""The modal recurrence: 16 modes side by side, 16 steps at a time.

    z[n + 1] = transition z[n] + gain u[n]          two states a mode
    y[n]     = shapes (reading . z[n]) + direct u[n]

u[n] holds `taps` consecutive samples of each input, and moves on by `stride` samples a step.

The kernels share three arrays. `table` is (block of modes, coefficient, lane), and `state` is (block, 2, lane).
`history` is (row, step): the values of u in 16 steps, and then each mode's reading in them.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.product import ROWS, four_rows
from structsim.kernels.simd import (
    LANES,
    Vector,
    aligned_empty,
    aligned_zeros,
    flush_tiny,
    fma,
    lane,
    load,
    prefetch,
    splat,
    store,
    transpose,
)

Pair: TypeAlias = tuple[Vector, Vector]

# A mode's coefficients in the table: four of the transition, two of the reading, then two gains for each value of u.
_READING = 4
_GAINS = 6
_AHEAD = 2 * LANES  # samples by which an output's memory is fetched before it is written


class _Sampling(NamedTuple):
    """u[n] is loads[:, origin + n stride :][:, :taps]."""

    origin: int
    stride: int
    taps: int


def _in_lanes(values: Array) -> Array:
    """(mode, ...) as (block of 16 modes, value, lane), padded with zeros."""
    modes = len(values)
    width = math.prod(values.shape[1:])
    blocks = math.ceil(modes / LANES)
    padded = np.zeros((blocks * LANES, width))
    padded[:modes] = values.reshape(modes, width)
    packed = aligned_zeros(blocks, width, LANES)
    packed[:] = padded.reshape(blocks, LANES, width).transpose(0, 2, 1)
    return packed


class ModalFilter:
    """The recurrence's coefficients, laid out for the kernels. It holds no state, so threads can share it."""

    def __init__(self, transition: Array, gain: Array, reading: Array, stride: int = 1) -> None:
        """transition (mode, 2, 2), gain (mode, input, tap, 2), reading (mode, 2)."""
        self._modes, inputs, self._taps, _ = gain.shape
        self._width = inputs * self._taps  # of u
        self._stride = stride
        coefficients = [transition.reshape(-1, 4), reading, gain.reshape(self._modes, 2 * self._width)]
        self._table = _in_lanes(np.hstack(coefficients))

    def superpose(
        self,
        loads: Array,
        shapes: Array,
        direct: Array,
        samples: int,
        *,
        origin: int = 0,
        state: Array | None = None,
        dtype: DTypeLike = np.float64,
    ) -> Array:
        """y as (output, samples), from shapes (output, mode) and direct (output, input, tap).

        u[0] starts at loads[:, origin]. Earlier samples only drive the state. Past its ends the load is zero.
        """
        outputs = len(shapes)
        padded_outputs = math.ceil(outputs / ROWS) * ROWS
        weights = np.zeros((padded_outputs, self._width + self._modes))  # of the rows of history, in each output
        weights[:outputs] = np.hstack([direct.reshape(outputs, self._width), shapes])
        out = aligned_empty(outputs, samples, dtype=dtype)
        sampling = _Sampling(origin, self._stride, self._taps)
        history = aligned_zeros(self._width + len(self._table) * LANES, LANES)
        start = _in_lanes(np.zeros((self._modes, 2)) if state is None else state)
        _superpose(self._table, start, history, np.ascontiguousarray(loads), sampling, weights, out)
        return out


@kernel
def _superpose(
    table: Array, state: Array, history: Array, loads: Array, sampling: _Sampling, weights: Array, out: Array
) -> None:
    """Run the recurrence from the first step that the load reaches, and fill `out` from step 0."""
    depth = weights.shape[1]
    flat = weights.reshape(weights.size)
    early_steps = (sampling.origin + sampling.taps - 1) // sampling.stride
    first = -early_steps // LANES * LANES  # rounded down, so that step 0 starts a block
    for step in range(first, out.shape[1], LANES):
        _gather(loads, sampling, step, history)
        for block in range(len(table)):
            tile = _advance(table, state, history, block)
            transpose(history, tile)
        if step >= 0:
            for row in range(0, len(weights), ROWS):
                y0, y1, y2, y3 = four_rows(flat, row * depth, depth, history, depth)
                _put(out, row, step, y0)
                _put(out, row + 1, step, y1)
                _put(out, row + 2, step, y2)
                _put(out, row + 3, step, y3)


@kernel
def _gather(loads: Array, sampling: _Sampling, step: int, history: Array) -> None:
    """Put u[step : step + 16] in the first rows of history."""
    origin, stride, taps = sampling
    inputs, samples = loads.shape
    for source in range(inputs):
        for tap in range(taps):
            row = source * taps + tap
            first = origin + step * stride + tap
            if stride == 1 and first >= 0 and first + LANES <= samples:
                store(history, row * LANES, load(loads, source * samples + first))
            else:
                for n in range(LANES):
                    index = first + n * stride
                    history[row, n] = loads[source, index] if 0 <= index < samples else 0.0


@kernel
def _advance(table: Array, state: Array, history: Array, block: int) -> int:
    """Take one block of modes through 16 steps. Returns where in history their readings lie, as (step, mode)."""
    width = (table.shape[1] - _GAINS) // 2
    at = block * table.shape[1] * LANES
    transition = _transition(table, at)
    r1, r2 = _pair(table, at + _READING * LANES)
    z1, z2 = _pair(state, 2 * block * LANES)
    tile = (width + block * LANES) * LANES
    for n in range(LANES):
        store(history, tile + n * LANES, fma(r1, z1, r2 * z2))
        p1 = p2 = splat(0.0)  # gain u[n]
        for j in range(width):
            u = splat(history[j, n])
            p1 = fma(load(table, at + (_GAINS + 2 * j) * LANES), u, p1)
            p2 = fma(load(table, at + (_GAINS + 1 + 2 * j) * LANES), u, p2)
        z1, z2 = _step(transition, (z1, z2), p1, p2)
    store(state, 2 * block * LANES, flush_tiny(z1))
    store(state, (2 * block + 1) * LANES, flush_tiny(z2))
    return tile


@kernel
def _put(out: Array, row: int, step: int, values: Vector) -> None:
    """out[row, step : step + 16] = values, as far as `out` reaches."""
    rows, samples = out.shape
    if row < rows:
        if step + LANES <= samples:
            store(out, row * samples + step, values)
            prefetch(out, row * samples + step + _AHEAD)
        else:
            for n in range(samples - step):
                out[row, step + n] = lane(values, n)


@kernel
def _pair(array: Array, at: int) -> Pair:
    return load(array, at), load(array, at + LANES)


@kernel
def _transition(table: Array, at: int) -> tuple[Pair, Pair]:
    return _pair(table, at), _pair(table, at + 2 * LANES)


@kernel
def _step(transition: tuple[Pair, Pair], z: Pair, p1: Vector, p2: Vector) -> Pair:
    """transition z + p"""
    (a11, a12), (a21, a22) = transition
    return fma(a11, z[0], fma(a12, z[1], p1)), fma(a21, z[0], fma(a22, z[1], p2))
