"""A continuous girder over several spans."""

from typing import Annotated

import numpy as np
from pydantic import Field

from structsim.model.builder import Builder
from structsim.model.damping import Damping
from structsim.model.places import Places, Shaker
from structsim.model.sections import STEEL, Material, Section
from structsim.model.structure import Structure
from structsim.settings import Count, NonNegative, OneOrMore, Positive, checked

_SEGMENTS = 4  # of a span, for which damage is reported. Sensors stand between them


@checked
def bridge(
    spans: Annotated[OneOrMore[Positive], Field(max_length=200)],
    section: Section,
    *,
    deck_mass: NonNegative = 0.0,
    material: Material = STEEL,
    divisions: Annotated[Count, Field(le=50)] = 3,
    damping: Damping = 0.02,
) -> Structure:
    """A continuous 2D girder along x, pinned at its first support and on rollers at the others.

    Each span has four segments, "span-1/1" on, and all members are in the group "deck". Nodes are "span-1/25%" and the
    like, and "support-1" on. Sensors read z at the quarter points of every span.

    Args:
        spans: Their lengths, in m.
        section: The girder's.
        deck_mass: In kg/m, besides the girder's own.
        material: The girder's.
        divisions: How many members each segment has.
        damping: One ratio for every mode, or `Rayleigh` damping.
    """
    builder = Builder("bridge", material=material, plane="xz")
    count = _SEGMENTS * divisions
    start = builder.node("support-1", 0, 0, 0)
    builder.support(start, ("x", "z"))
    quarter_points = []
    for span, (origin, length) in enumerate(zip(np.cumsum([0, *spans]), spans, strict=False), start=1):
        for number in range(1, count + 1):
            name = f"span-{span}/{100 * number / count:.3g}%" if number < count else f"support-{span + 1}"
            end = builder.node(name, origin + length * number / count, 0, 0)
            segment, place = divmod(number - 1, divisions)
            builder.beam(f"span-{span}/{segment + 1}/{place + 1}", start, end, section)
            for node in (start, end):
                builder.mass(node, deck_mass * length / count / 2)
            if number % divisions == 0 and number < count:
                quarter_points.append(end)
            start = end
        builder.support(start, "z")
        builder.group("deck", f"span-{span}")
    places = Places(nodes=quarter_points, directions="z")
    builder.sensors(places)
    builder.shaker("deck", Shaker(at=places))
    return builder.build(damping)
