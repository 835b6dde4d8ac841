"""Which earthquake records are one parent, so that a split keeps their runs together."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.excitation.base import Source
from structsim.excitation.record import Components


class Provenance(NamedTuple):
    """Where a parent's runs come from."""

    source: Source
    content: str  # a hash of its names, steps and samples


class _FirstCopy(NamedTuple):
    """The name and the signs' hash of the first record that had some waveform."""

    name: str
    signs: str


def provenances(parents: Sequence[Components], *, shares_history: bool) -> list[Provenance]:
    """One station's records of one earthquake, and copies of a record, are one parent, named for the first."""
    found = []
    first_of_site: dict[str, str] = {}
    first_copies: dict[str, _FirstCopy] = {}
    for components in parents:
        leading = components[0]
        own_name = " + ".join(record.name for record in components)
        site_name = first_of_site.setdefault(leading.event or own_name, own_name)
        # Signs alone: a scaled or renamed copy of a record is the same excitation, and so is one padded with zeros.
        signs = _hash(np.signbit(leading.acceleration))
        waveform = _hash(np.trim_zeros(np.sign(leading.acceleration).astype(np.int8)))
        first = first_copies.setdefault(waveform, _FirstCopy(site_name, signs))
        duration = max(record.duration for record in components)
        source = Source(duration, first.name, first.signs if shares_history else "", waveform)
        found.append(Provenance(source, _content_hash(components)))
    return found


def _hash(values: Array) -> str:
    return hashlib.sha256(values.tobytes()).hexdigest()


def _content_hash(components: Components) -> str:
    content = hashlib.sha256(repr([(record.name, record.dt) for record in components]).encode())
    for record in components:
        content.update(record.acceleration.astype(np.float32).tobytes())
    return content.hexdigest()
