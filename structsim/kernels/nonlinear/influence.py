"""How elements act on each other through the elastic structure, without solving for the whole of it.

With K = L L^T, an element's deformations are e = Y^T y, and a change dp adds V Y dp to y, where
V is its volume over its modulus. Y is zero but for the separators above the element, so both cost a few hundred
products.
"""

from structsim.kernels import kernel
from structsim.kernels.block_sparse import BlockSparseRows, any_marked, multiply_transposed
from structsim.kernels.nonlinear.state import BASIC, Batch, Influences, Parts
from structsim.kernels.simd import LANES, fma, load, splat, store, total, transpose

_NEGLIGIBLE = 1e-12  # a chunk's share of its column's squared length


@kernel
def slot_of(batch: Batch, element: int, lane: int) -> int:
    """Where the element's influences are kept for this lane's structure."""
    return int(batch.influences.first_slot[lane] + element)


@kernel
def learn(batch: Batch, backward: BlockSparseRows, element: int, lane: int) -> None:
    """Find an element's Y and H. When the pool is full, all others are forgotten, and are found again as needed."""
    elements = batch.elements
    cache = batch.influences
    if cache.used[0] + BASIC * len(batch.active.changed) > len(cache.chunks):
        cache.known[:] = False
        cache.used[0] = 0
    # L^-1 is the transpose of the backward solve. That gives all of Y, with a lane for each deformation.
    modulus = elements.modulus[element, lane]
    for k in range(elements.reach[element]):
        cache.reached[elements.dofs[element, k]] = True
        for i in range(elements.width[element]):
            cache.scratch[elements.dofs[element, k], i] = modulus * elements.rows[element, k, i]
    multiply_transposed(backward, lane, cache.scratch, cache.reached)

    slot = slot_of(batch, element, lane)
    volume = elements.volume[element] / modulus
    _keep_own(cache, batch.parts, slot, volume)
    for i in range(elements.width[element]):
        _keep_column(cache, batch.parts, slot, i, volume)
    for row in range(batch.parts.y, batch.parts.held):
        if cache.reached[row]:
            cache.reached[row] = False
            store(cache.scratch, row * LANES, splat(0.0))
    cache.known[slot] = True


@kernel
def _keep_own(cache: Influences, parts: Parts, slot: int, volume: float) -> None:
    """H, from the Y in the scratch vector."""
    x = cache.scratch
    own = cache.own[slot]
    own[:] = 0.0
    for row in range(parts.y, parts.held):
        if cache.reached[row]:
            for i in range(BASIC):
                for j in range(BASIC):
                    own[i, j] += volume * x[row, i] * x[row, j]


@kernel
def _keep_column(cache: Influences, parts: Parts, slot: int, i: int, volume: float) -> None:
    """Put the chunks that matter of column i in the pool."""
    cache.spans[slot, i, 0] = cache.used[0]
    for chunk in range((parts.held - parts.y) // LANES):
        first = parts.y + chunk * LANES
        if not any_marked(cache.reached, first, LANES):
            continue
        entry = cache.used[0]
        for k in range(LANES):
            cache.values[entry, k] = cache.scratch[first + k, i]
        values = load(cache.values, entry * LANES)
        if volume * total(values * values) > _NEGLIGIBLE * cache.own[slot, i, i]:
            cache.chunks[entry] = chunk
            cache.used[0] += 1
    cache.spans[slot, i, 1] = cache.used[0]


@kernel
def felt(batch: Batch, element: int, i: int, lane: int) -> float:
    """What the changes so far have added to deformation i."""
    cache = batch.influences
    slot = slot_of(batch, element, lane)
    products = splat(0.0)
    for k in range(cache.spans[slot, i, 0], cache.spans[slot, i, 1]):
        change = load(batch.active.change, (cache.chunks[k] * LANES + lane) * LANES)
        products = fma(load(cache.values, k * LANES), change, products)
    return float(total(products))


@kernel
def exert(batch: Batch, element: int, i: int, lane: int, growth: float) -> None:
    """Add to p[i], and with it to the pseudo-forces and to the change of y."""
    elements = batch.elements
    cache = batch.influences
    active = batch.active
    batch.plastic[element, i, lane] += growth
    force = elements.volume[element] * growth
    for k in range(elements.reach[element]):
        batch.x[batch.parts.held + elements.dofs[element, k], lane] += force * elements.rows[element, k, i]
    slot = slot_of(batch, element, lane)
    weight = splat(force / elements.modulus[element, lane])
    for k in range(cache.spans[slot, i, 0], cache.spans[slot, i, 1]):
        place = (cache.chunks[k] * LANES + lane) * LANES
        store(active.change, place, fma(load(cache.values, k * LANES), weight, load(active.change, place)))
        active.changed[cache.chunks[k]] = True


@kernel
def apply_changes(batch: Batch) -> None:
    """Move every lane's changes into y."""
    active = batch.active
    for chunk in range(len(active.changed)):
        if active.changed[chunk]:
            transpose(active.change, chunk * LANES * LANES)  # from (lane, DOF) to (DOF, lane)
            for row in range(chunk * LANES, (chunk + 1) * LANES):
                place = (batch.parts.y + row) * LANES
                store(batch.x, place, load(batch.x, place) + load(active.change, row * LANES))
                store(active.change, row * LANES, splat(0.0))
            active.changed[chunk] = False
