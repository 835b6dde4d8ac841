"""The one step of a multifrontal factorisation that BLAS does not cover."""

from structsim.arrays import Array
from structsim.kernels import kernel


@kernel
def extend_add(update: Array, places: Array, own: Array, coupling: Array, rest: Array) -> None:
    """Add an upper triangle, whose rows lie at rising `places`, to the front [[own, coupling], [., rest]]."""
    pivots = len(own)
    inside = 0  # how many of the update's rows fall on the front's pivots
    while inside < len(places) and places[inside] < pivots:
        inside += 1
    for i in range(len(places)):
        row = update[i]
        for j in range(i, inside):
            own[places[i], places[j]] += row[j]
        target = coupling[places[i]] if i < inside else rest[places[i] - pivots]
        for j in range(max(i, inside), len(places)):
            target[places[j] - pivots] += row[j]
