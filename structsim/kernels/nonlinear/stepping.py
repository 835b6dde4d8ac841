"""Average-acceleration steps of a batch of runs."""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.block_sparse import row_product, substitute, substitute_transposed
from structsim.kernels.nonlinear.forces import find_unbalanced
from structsim.kernels.nonlinear.influence import apply_changes, turn_tiles
from structsim.kernels.nonlinear.lists import begin_step, commit_dampers, commit_members
from structsim.kernels.nonlinear.screening import screen
from structsim.kernels.nonlinear.state import BASIC, COLUMN_GAUGES, SWAYS, Batch, Scheme
from structsim.kernels.nonlinear.sweeps import equilibrate
from structsim.kernels.simd import (
    LANES,
    flush_subnormals,
    fma,
    larger_size,
    load,
    load_single,
    restore_subnormals,
    splat,
    stack_array,
    store,
)


@kernel
def advance(batch: Batch, scheme: Scheme, first: int, loads: Array, outputs: Array) -> None:
    """Take a step for each of loads (step, input, lane), and fill outputs (step, output, lane)."""
    mode = flush_subnormals()
    x = batch.x
    parts = batch.parts
    for k in range(len(loads)):
        step = first + k
        for row in range(loads.shape[1]):
            store(x, (parts.loads + row) * LANES, load(loads[k], row * LANES))
        begin_step(batch, scheme, step)
        for _ in range(scheme.rounds):
            _balance(batch, scheme, step)
        for lane in range(LANES):
            if step < batch.clock.stop[lane]:
                commit_members(batch, scheme, step, lane)
                commit_dampers(batch, scheme.rate, step, lane)
        _keep_gauges(batch, step)
        _commit_motion(batch, scheme.rate)
        for row in range(len(scheme.gauges.starts) - 1):
            value = row_product(scheme.gauges, row, x)
            if row < len(batch.columns.gauges):
                store(batch.columns.gauges, row * LANES, value)
            else:
                store(outputs[k], (row - len(batch.columns.gauges)) * LANES, value)
        _expect_shears(batch)
    restore_subnormals(mode)


@kernel
def _balance(batch: Batch, scheme: Scheme, step: int) -> None:
    """Correct u and p for the forces that they leave unbalanced, and again while a lane finds another member yields."""
    active = batch.active
    find_unbalanced(batch, scheme)
    substitute_transposed(scheme.factor, 0, batch.correction)
    for lane in range(LANES):
        active.waiting[lane] = active.length[lane] > 0
    unsettled = True
    while unsettled:
        if _any_waiting(batch):
            _equilibrate_lanes(batch, scheme, step)
        substitute(scheme.factor, batch.correction)
        for place in range(0, batch.parts.w * LANES, LANES):
            store(batch.x, place, load(batch.x, place) + load(batch.correction, place))
            store(batch.correction, place, splat(0.0))
        screen(batch, scheme, step)
        unsettled = _any_waiting(batch)


@kernel
def _any_waiting(batch: Batch) -> bool:
    found = False
    for lane in range(LANES):
        found |= batch.active.waiting[lane]
    return found


@kernel
def _equilibrate_lanes(batch: Batch, scheme: Scheme, step: int) -> None:
    """Add to the correction what the waiting lanes' elements ask for. A lane that does not converge stops."""
    active = batch.active
    turn_tiles(batch.correction, batch.parts.w)
    for lane in range(LANES):
        if not active.waiting[lane]:
            continue
        if not equilibrate(batch, scheme, lane):
            batch.clock.stop[lane] = step
            batch.clock.failed[lane] = True
            active.length[lane] = 0
        apply_changes(batch, lane)
        active.waiting[lane] = False
    turn_tiles(batch.correction, batch.parts.w)


@kernel
def _commit_motion(batch: Batch, rate: float) -> None:
    """Newmark's update, in terms of w and z. The new velocity is rate u - w, and the acceleration rate^2 u - z.

    The next step starts from the guess that u changes as in this one. K is linear, so K u and K w follow alike.
    """
    x = batch.x
    parts = batch.parts
    forces = batch.forces
    ahead = splat(1.0 if rate else 0.0)
    for dof in range(parts.w):
        place = dof * LANES
        u = load(x, place)
        w = load(x, (parts.w + dof) * LANES)
        z = load(x, (parts.z + dof) * LANES)
        store(x, (parts.w + dof) * LANES, splat(2 * rate) * u - w)
        store(x, (parts.z + dof) * LANES, splat(4 * rate * rate) * u - splat(2 * rate) * w - z)
        store(x, place, fma(ahead, u - load(x, (parts.last + dof) * LANES), u))
        store(x, (parts.last + dof) * LANES, u)

        of_u = load(forces.of_u, place)
        store(forces.of_w, place, splat(2 * rate) * of_u - load(forces.of_w, place))
        store(forces.of_u, place, fma(ahead, of_u - load(forces.of_last, place), of_u))
        store(forces.of_last, place, of_u)


@kernel
def _keep_gauges(batch: Batch, step: int) -> None:
    """Keep each member's peak stress, and the late mean of u."""
    steel = batch.steel
    clock = batch.clock
    shares = stack_array(2, LANES)  # each lane's weights in the two
    any_late = False
    for lane in range(LANES):
        late = clock.late[lane] <= step < clock.end[lane]
        shares[0, lane] = 1.0 if step < clock.end[lane] else 0.0
        shares[1, lane] = 1 / (clock.end[lane] - clock.late[lane]) if late else 0.0
        any_late |= late
    running = load_single(shares, 0)
    for place in range(0, steel.peak.size, LANES):
        stress = load_single(steel.stress, place)
        store(steel.peak, place, larger_size(load_single(steel.peak, place), running * stress))
        store(steel.last_stress, place, stress)
    if any_late:
        share = load(shares, LANES)
        for place in range(0, batch.late_u.size, LANES):
            store(batch.late_u, place, fma(share, load(batch.x, place), load(batch.late_u, place)))


@kernel
def _expect_shears(batch: Batch) -> None:
    """The part of P-delta that comes from changing axial forces is small, and is extrapolated from two steps."""
    columns = batch.columns
    for column, member in enumerate(columns.member):
        gauges = COLUMN_GAUGES * column
        stress = load(batch.elements.modulus, member * LANES) * load(columns.gauges, gauges * LANES)
        added_stress = stress - load(columns.standing, column * LANES)
        if batch.steel.touched[member]:
            added_stress = added_stress - load(batch.plastic, member * BASIC * LANES)
        for side in range(SWAYS):
            sway = load(columns.gauges, (gauges + 1 + side) * LANES)
            shear = splat(columns.stiffness[column]) * added_stress * sway
            place = (SWAYS * column + side) * LANES
            expected = shear + shear - load(columns.shears, place)
            store(batch.x, batch.parts.shears * LANES + place, expected)
            store(columns.shears, place, shear)
