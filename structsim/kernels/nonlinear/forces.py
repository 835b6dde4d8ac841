"""From the nodes' displacements to the elements' deformations, and from the elements' forces back to the nodes."""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.block_sparse import HEIGHT, row_product, substitute_transposed
from structsim.kernels.nonlinear.state import BASIC, PAIRS, Basic, Batch, ElementTable, Scheme
from structsim.kernels.simd import LANES, Vector, fma, load, splat, store

Pair = tuple[Vector, Vector]


@kernel
def deformations(batch: Batch, element: int, lane: int) -> Basic:
    """e = modulus rows^T u, in one lane."""
    stretch, _ = _lane_pair(batch, element, 0, lane)
    strong = _lane_pair(batch, element, 1, lane)
    weak = _lane_pair(batch, element, 2, lane)
    return stretch, strong[0], strong[1], weak[0], weak[1]


@kernel
def _lane_pair(batch: Batch, element: int, pair: int, lane: int) -> tuple[float, float]:
    _, starts, dofs, rows, modulus, _ = batch.elements
    first = second = 0.0
    for k in range(starts[element, pair], starts[element, pair + 1]):
        u = batch.x[dofs[k] // LANES, lane]
        first += rows[k, 0] * u
        second += rows[k, 1] * u
    return modulus[element, lane] * first, modulus[element, lane] * second


@kernel
def deformed_pair(elements: ElementTable, element: int, pair: int, x: Array) -> Pair:
    """Two of e = modulus rows^T u, in every lane."""
    _, starts, dofs, rows, modulus, _ = elements
    first = second = splat(0.0)
    for k in range(starts[element, pair], starts[element, pair + 1]):
        u = load(x, dofs[k])
        first = fma(splat(rows[k, 0]), u, first)
        second = fma(splat(rows[k, 1]), u, second)
    own = load(modulus, element * LANES)
    return own * first, own * second


@kernel
def plastic_pair(plastic: Array, element: int, pair: int) -> Pair:
    """The same two of p."""
    first = element * BASIC * LANES
    if pair == 0:
        return load(plastic, first), splat(0.0)
    return load(plastic, first + (2 * pair - 1) * LANES), load(plastic, first + 2 * pair * LANES)


@kernel
def add_to_nodes(elements: ElementTable, element: int, pair: int, s: Pair, forces: Array) -> None:
    """forces += volume rows s, for two of s."""
    _, starts, dofs, rows, _, volume = elements
    own = volume[element]
    for k in range(starts[element, pair], starts[element, pair + 1]):
        force = fma(splat(own * rows[k, 0]), s[0], load(forces, dofs[k]))
        store(forces, dofs[k], fma(splat(own * rows[k, 1]), s[1], force))


@kernel
def find_unbalanced(batch: Batch, scheme: Scheme) -> None:
    """The forces that the present u and p leave unbalanced, into `correction`. They are small, so it may round them."""
    forces = batch.forces
    dofs = batch.parts.w
    for element in range(len(batch.steel.touched)):
        if batch.steel.touched[element]:
            for pair in range(PAIRS):
                add_to_nodes(batch.elements, element, pair, plastic_pair(batch.plastic, element, pair), forces.held)

    # The members' elastic and viscous forces are K (u + b v), where v = rate u - w.
    b = load(scheme.viscosity, 0)
    on_u = fma(splat(scheme.rate), b, splat(1.0))
    for dof in range(dofs):
        place = dof * LANES
        resisting = on_u * load(forces.of_u, place) - b * load(forces.of_w, place) - load(forces.held, place)
        store(batch.correction, place, row_product(scheme.outer_forces, dof, batch.x) - resisting)
        store(forces.held, place, splat(0.0))

    if len(scheme.full_damping.columns):
        for place in range(0, dofs * LANES, LANES):
            velocity = splat(scheme.rate) * load(batch.x, place) - load(batch.x, dofs * LANES + place)
            store(batch.correction, dofs * LANES + place, velocity)
        substitute_transposed(scheme.full_damping, dofs // HEIGHT, batch.correction)
