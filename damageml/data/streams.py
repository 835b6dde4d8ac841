"""Recordings of any length, as streams of a detector's own channels at its own rate."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from damageml.data.channels import fused, sensor_rows
from damageml.data.inputs import Inputs
from damageml.data.quiet import quiet_start
from damageml.data.resampling import check_rate, resampled
from damageml.data.sources import SignalSource, SignalStream
from damageml.data.windows import cut
from structsim.arrays import Array
from structsim.errors import InputError, within


def streams_for(inputs: Inputs, source: SignalSource) -> Iterator[SignalStream]:
    """A source's recordings, as a detector with these inputs expects them."""
    channels = inputs.channels_in(source.path, {sensor: [sensor] for sensor in source.sensors}, source.units)
    rate = inputs.rate or source.rate
    with within(source.path):
        try:
            rows = sensor_rows(source.sensors, channels)
        except InputError as error:
            raise InputError(f"{error}. Tie the file's columns to the detector's channels with --map") from None
        check_rate(source.rate, rate)
    for stream in source.streams:
        blocks = (fused(block, rows) for block in stream.blocks)
        yield stream._replace(rate=rate, blocks=resampled(blocks, source.rate, rate))


class Span(NamedTuple):
    """Successive windows of a recording."""

    first: int  # sample
    windows: Array


def spans(stream: SignalStream, window: int, count: int, shortest: int | None = None) -> Iterator[Span]:
    """A recording's windows, `count` at a time. The last span takes any that are left, so that none is short.

    With `shortest`, a recording of so many samples is one short window, and so is a remainder of half a window.
    """
    size = window * count
    first = 0
    held = None
    for block in stream.blocks:
        held = block if held is None else np.hstack([held, block])
        while held.shape[1] >= 2 * size:
            yield Span(first, cut(held[:, :size], window))
            held = held[:, size:]
            first += size
    if held is None:
        return
    whole, remainder = divmod(held.shape[1], window)
    if shortest and remainder >= shortest and (not whole or 2 * remainder >= window):
        if whole:
            yield Span(first, cut(held, window))
        yield Span(first + whole * window, held[None, :, -remainder:])
        return
    if not whole:
        return
    # In a short recording, what fills no window is better lost from a quiet start than from the shaking.
    skipped = 0 if first else min(quiet_start(held), remainder)
    yield Span(first + skipped, cut(held[:, skipped:], window))
