"""How elements act on each other through the elastic structure, without solving for the whole of it.

With K = L L^T, a correction y adds Y^T y to an element's deformations, and a change dp adds V Y dp to y, where
V is its volume over its modulus. Y is zero but for the separators above the element, so both cost a few hundred
products.
"""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.block_sparse import HEIGHT, BlockSparseRows, scatter
from structsim.kernels.nonlinear.state import BASIC, PAIRS, Basic, Batch, Influences
from structsim.kernels.simd import LANES, fma, load, load_single, splat_single, store, total, transpose

_NEGLIGIBLE = 1e-12  # a chunk's share of Y's squared length
_TILE = LANES * LANES  # a chunk of DOFs, in every lane


@kernel
def slot_of(batch: Batch, element: int, lane: int) -> int:
    """Where the element's influences are kept for this lane's structure."""
    return int(batch.influences.first_slot[lane] + element)


@kernel
def learn(batch: Batch, factor: BlockSparseRows, element: int, lane: int) -> None:
    """Find an element's Y and H. When the pool is full, all others are forgotten, and are found again as needed."""
    elements = batch.elements
    cache = batch.influences
    if cache.used[0] + BASIC * len(batch.active.change) > len(cache.chunks):
        cache.known[:] = False
        cache.used[0] = 0

    # One forward substitution gives all of Y, with a lane for each deformation. It skips the rows that stay zero.
    modulus = elements.modulus[element, lane]
    for pair in range(PAIRS):
        for k in range(elements.starts[element, pair], elements.starts[element, pair + 1]):
            dof = elements.dofs[k] // LANES
            cache.reached[dof] = True
            if pair == 0:
                cache.scratch[dof, 0] = modulus * elements.rows[k, 0]
            else:
                cache.scratch[dof, 2 * pair - 1] = modulus * elements.rows[k, 0]
                cache.scratch[dof, 2 * pair] = modulus * elements.rows[k, 1]
    for block_row in range(len(factor.starts) - 1):
        if _any_marked(cache.reached, block_row * HEIGHT, HEIGHT):
            scatter(factor, block_row, min(lane, factor.values.shape[2] - 1), cache.scratch)
            for column in factor.columns[factor.starts[block_row] : factor.starts[block_row + 1]]:
                cache.reached[column // LANES] = True

    slot = slot_of(batch, element, lane)
    _keep(cache, slot, elements.width[element], elements.volume[element] / modulus)
    cache.known[slot] = True


@kernel
def _any_marked(reached: Array, first: int, count: int) -> bool:
    found = False
    for row in range(first, first + count):
        found |= reached[row]
    return found


@kernel
def _keep(cache: Influences, slot: int, width: int, volume: float) -> None:
    """Find H from the Y in the scratch vector, and move the chunks that matter to the pool."""
    x = cache.scratch
    own = cache.own[slot]
    own[:] = 0.0
    trace = 0.0
    for row in range(len(x)):
        if cache.reached[row]:
            for i in range(width):
                weight = volume * x[row, i]
                trace += weight * x[row, i]
                for j in range(BASIC):
                    own[i, j] += weight * x[row, j]

    cache.spans[slot, 0] = cache.used[0]
    for chunk in range(len(x) // LANES):
        if not _any_marked(cache.reached, chunk * LANES, LANES):
            continue
        first = cache.used[0]
        for row in range(chunk * LANES, (chunk + 1) * LANES):
            for i in range(width):
                cache.values[first + i, row % LANES] = x[row, i]
            store(x, row * LANES, splat_single(0.0))
            cache.reached[row] = False
        squares = 0.0
        for entry in range(first, first + width):
            values = load(cache.values, entry * LANES)
            squares += total(values * values)
        if volume * squares > _NEGLIGIBLE * trace:
            cache.chunks[first] = chunk
            cache.used[0] += width
    cache.spans[slot, 1] = cache.used[0]


@kernel
def felt_from_correction(batch: Batch, element: int, lane: int) -> Basic:
    """What the lane's correction adds to the element's deformations, while the tiles are turned."""
    return _felt(batch, element, lane, batch.correction, lane * LANES, _TILE)


@kernel
def felt_from_sweeps(batch: Batch, element: int, lane: int) -> Basic:
    """What the sweeps' changes add to them."""
    return _felt(batch, element, lane, batch.active.change, 0, LANES)


@kernel
def _felt(batch: Batch, element: int, lane: int, y: Array, start: int, stride: int) -> Basic:
    """Y^T y, for a y whose chunks lie `stride` apart."""
    cache = batch.influences
    first, last = cache.spans[slot_of(batch, element, lane)]
    e0 = e1 = e2 = e3 = e4 = splat_single(0.0)
    if batch.elements.width[element] == 1:
        for k in range(first, last):
            part = load_single(y, start + cache.chunks[k] * stride)
            e0 = fma(load_single(cache.values, k * LANES), part, e0)
        return float(total(e0)), 0.0, 0.0, 0.0, 0.0
    for k in range(first, last, BASIC):
        part = load_single(y, start + cache.chunks[k] * stride)
        e0 = fma(load_single(cache.values, k * LANES), part, e0)
        e1 = fma(load_single(cache.values, (k + 1) * LANES), part, e1)
        e2 = fma(load_single(cache.values, (k + 2) * LANES), part, e2)
        e3 = fma(load_single(cache.values, (k + 3) * LANES), part, e3)
        e4 = fma(load_single(cache.values, (k + 4) * LANES), part, e4)
    return float(total(e0)), float(total(e1)), float(total(e2)), float(total(e3)), float(total(e4))


@kernel
def exert(batch: Batch, element: int, lane: int, growth: Basic) -> None:
    """Add to p, and with it to the change of y."""
    cache = batch.influences
    change = batch.active.change
    first, last = cache.spans[slot_of(batch, element, lane)]
    volume = batch.elements.volume[element] / batch.elements.modulus[element, lane]
    if batch.elements.width[element] == 1:
        batch.plastic[element, 0, lane] += growth[0]
        weight = splat_single(volume * growth[0])
        for k in range(first, last):
            place = cache.chunks[k] * LANES
            store(change, place, fma(load_single(cache.values, k * LANES), weight, load_single(change, place)))
        return
    for i in range(BASIC):
        batch.plastic[element, i, lane] += growth[i]
    for k in range(first, last, BASIC):
        place = cache.chunks[k] * LANES
        part = load_single(change, place)
        for i in range(BASIC):
            part = fma(load_single(cache.values, (k + i) * LANES), splat_single(volume * growth[i]), part)
        store(change, place, part)


@kernel
def turn_tiles(y: Array, dofs: int) -> None:
    """From (DOF, lane) to (chunk, lane, LANES), or back."""
    for tile in range(0, dofs * LANES, _TILE):
        transpose(y, tile)


@kernel
def apply_changes(batch: Batch, lane: int) -> None:
    """Move the sweeps' changes into the lane's correction, while the tiles are turned."""
    change = batch.active.change
    for chunk in range(len(change)):
        place = chunk * _TILE + lane * LANES
        store(batch.correction, place, load_single(batch.correction, place) + load_single(change, chunk * LANES))
        store(change, chunk * LANES, splat_single(0.0))
