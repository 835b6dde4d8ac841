"""The modal recurrence: 16 modes side by side, 16 steps at a time.

    z[n + 1] = transition z[n] + gain u[n]          two states a mode
    y[n]     = shapes (reading . z[n]) + direct u[n]

u[n] holds `taps` consecutive samples of each input, and moves on by `stride` samples a step.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.product import ROWS, four_rows
from structsim.kernels.simd import (
    LANES,
    aligned_empty,
    aligned_zeros,
    flush_tiny,
    fma,
    lane,
    larger_size,
    load,
    mul,
    prefetch,
    splat,
    store,
    transpose,
)


def _in_lanes(values: Array) -> Array:
    """(mode, ...) as (block of 16 modes, value, lane), padded with zeros."""
    modes, width = len(values), math.prod(values.shape[1:])
    blocks = -(-modes // LANES)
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
        self._width = inputs * self._taps
        self._stride = stride
        self._table = _in_lanes(
            np.hstack([transition.reshape(-1, 4), reading, gain.reshape(self._modes, 2 * self._width)])
        )

    def _workspace(self, state: Array | None) -> tuple[Array, Array]:
        history = aligned_zeros(self._width + len(self._table) * LANES, LANES)
        return _in_lanes(np.zeros((self._modes, 2)) if state is None else state), history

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
        weights = np.zeros((-(-outputs // ROWS) * ROWS, self._width + self._modes))
        weights[:outputs] = np.hstack([direct.reshape(outputs, self._width), shapes])
        out = aligned_empty(outputs, samples, dtype=dtype)
        sampling = (origin, self._stride, self._taps)
        _superpose(self._table, *self._workspace(state), np.ascontiguousarray(loads), sampling, weights, out)
        return out

    def peaks(self, load: Array, direct: Array, state: Array) -> Array:
        """The largest |reading . z + direct u| of each mode, under one input with one tap."""
        peaks = _in_lanes(np.zeros((self._modes, 1)))
        _peaks(self._table, *self._workspace(state), np.ascontiguousarray(load[None]), _in_lanes(direct), peaks)
        return peaks.ravel()[: self._modes]


@kernel
def _gather(loads: Array, sampling: tuple[int, int, int], step: int, history: Array) -> None:
    """Put u[step : step + 16] in the first rows of history."""
    origin, stride, taps = sampling
    inputs, samples = loads.shape
    for source in range(inputs):
        for tap in range(taps):
            row, first = source * taps + tap, origin + step * stride + tap
            if stride == 1 and first >= 0 and first + LANES <= samples:
                store(history, row * LANES, load(loads, source * samples + first))
            else:
                for n in range(LANES):
                    index = first + n * stride
                    history[row, n] = loads[source, index] if 0 <= index < samples else 0.0


@kernel
def _advance(table: Array, state: Array, history: Array, block: int) -> int:
    """Take one block of modes through 16 steps. Returns where in history their readings lie, as (step, mode)."""
    width = (table.shape[1] - 6) // 2
    at = block * table.shape[1] * LANES
    a11, a12 = load(table, at), load(table, at + LANES)
    a21, a22 = load(table, at + 2 * LANES), load(table, at + 3 * LANES)
    r1, r2 = load(table, at + 4 * LANES), load(table, at + 5 * LANES)
    z1, z2 = load(state, 2 * block * LANES), load(state, (2 * block + 1) * LANES)
    tile = (width + block * LANES) * LANES
    for n in range(LANES):
        store(history, tile + n * LANES, fma(r1, z1, mul(r2, z2)))
        p1 = p2 = splat(0.0)
        for j in range(width):
            u = splat(history[j, n])
            p1 = fma(load(table, at + (6 + 2 * j) * LANES), u, p1)
            p2 = fma(load(table, at + (7 + 2 * j) * LANES), u, p2)
        z1, z2 = fma(a11, z1, fma(a12, z2, p1)), fma(a21, z1, fma(a22, z2, p2))
    store(state, 2 * block * LANES, flush_tiny(z1))
    store(state, (2 * block + 1) * LANES, flush_tiny(z2))
    return tile


@kernel
def _put(out: Array, row: int, step: int, values: Any) -> None:
    rows, samples = out.shape
    if row < rows:
        if step + LANES <= samples:
            store(out, row * samples + step, values)
            prefetch(out, row * samples + step + 2 * LANES)
        else:
            for n in range(samples - step):
                out[row, step + n] = lane(values, n)


@kernel
def _superpose(
    table: Array, state: Array, history: Array, loads: Array, sampling: tuple[int, int, int], weights: Array, out: Array
) -> None:
    origin, stride, taps = sampling
    depth = weights.shape[1]
    flat = weights.reshape(weights.size)
    first = -((origin + taps - 1) // stride) // LANES * LANES
    for step in range(first, out.shape[1], LANES):
        _gather(loads, sampling, step, history)
        for block in range(len(table)):
            transpose(history, _advance(table, state, history, block))
        if step >= 0:
            for row in range(0, len(weights), ROWS):
                a, b, c, d = four_rows(flat, row * depth, depth, history, depth)
                _put(out, row, step, a)
                _put(out, row + 1, step, b)
                _put(out, row + 2, step, c)
                _put(out, row + 3, step, d)


@kernel
def _peaks(table: Array, state: Array, history: Array, loads: Array, direct: Array, peaks: Array) -> None:
    samples = loads.shape[1]
    for step in range(0, samples, LANES):
        _gather(loads, (0, 1, 1), step, history)
        for block in range(len(table)):
            tile = _advance(table, state, history, block)
            through, peak = load(direct, block * LANES), load(peaks, block * LANES)
            for n in range(min(LANES, samples - step)):
                peak = larger_size(peak, fma(through, splat(history[0, n]), load(history, tile + n * LANES)))
            store(peaks, block * LANES, peak)
