"""How elements act on each other through the elastic structure, without solving for the whole of it.

With K = L L^T, an element's deformations are e = Y^T y, where Y = L^-1 rows, and a change dp adds volume Y dp to y.
Y is zero but for the separators above the element, so both cost a few hundred products.
"""

from structsim.kernels import kernel, simd
from structsim.kernels.block_sparse import BlockSparseRows, multiply
from structsim.kernels.nonlinear.state import BASIC, Batch, Influences, Parts
from structsim.kernels.simd import LANES, fma, load, splat, store, total, transpose

_NEGLIGIBLE = 1e-12  # a chunk's share of its column's squared length


@kernel
def learn(batch: Batch, forward: BlockSparseRows, element: int) -> None:
    """Find an element's Y and H. When the pool is full, all others are forgotten, and are found again as needed."""
    elements = batch.elements
    parts = batch.parts
    cache = batch.influences
    x = cache.scratch
    chunks = len(batch.active.changed)
    if cache.used[0] + BASIC * chunks > len(cache.chunks):
        cache.known[:] = False
        cache.used[0] = 0
    # One forward solve gives all of Y, with a lane for each of the element's deformations.
    for k in range(elements.reach[element]):
        for i in range(elements.width[element]):
            x[parts.held + elements.dofs[element, k], i] = elements.rows[element, k, i]
    multiply(forward, x)
    for k in range(elements.reach[element]):
        x[parts.held + elements.dofs[element, k]] = 0.0
    for i in range(elements.width[element]):
        _keep_column(cache, parts, element, i, elements.volume[element])
    cache.known[element] = True


@kernel
def _keep_column(cache: Influences, parts: Parts, element: int, i: int, volume: float) -> None:
    """From the Y in the scratch vector, take row i of H, and put column i's chunks that matter in the pool."""
    x = cache.scratch
    products = splat(0.0)
    for row in range(parts.y, parts.held):
        products = fma(splat(x[row, i]), load(x, row * LANES), products)
    for j in range(BASIC):
        cache.own[element, i, j] = volume * simd.lane(products, j)
    cache.spans[element, i, 0] = cache.used[0]
    for chunk in range((parts.held - parts.y) // LANES):
        entry = cache.used[0]
        for k in range(LANES):
            cache.values[entry, k] = x[parts.y + chunk * LANES + k, i]
        values = load(cache.values, entry * LANES)
        if volume * total(values * values) > _NEGLIGIBLE * cache.own[element, i, i]:
            cache.chunks[entry] = chunk
            cache.used[0] += 1
    cache.spans[element, i, 1] = cache.used[0]


@kernel
def felt(batch: Batch, element: int, i: int, lane: int) -> float:
    """What the changes so far have added to deformation i."""
    cache = batch.influences
    products = splat(0.0)
    for k in range(cache.spans[element, i, 0], cache.spans[element, i, 1]):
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
    for k in range(cache.spans[element, i, 0], cache.spans[element, i, 1]):
        place = (cache.chunks[k] * LANES + lane) * LANES
        store(active.change, place, fma(load(cache.values, k * LANES), splat(force), load(active.change, place)))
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
