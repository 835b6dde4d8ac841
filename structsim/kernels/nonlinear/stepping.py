"""Average-acceleration steps of a batch of runs."""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.block_sparse import multiply
from structsim.kernels.nonlinear.dampers import commit_damper
from structsim.kernels.nonlinear.influence import apply_changes
from structsim.kernels.nonlinear.screening import enlist, screen
from structsim.kernels.nonlinear.sections import commit_fibres
from structsim.kernels.nonlinear.state import BASIC, COLUMN_GAUGES, SWAYS, TOLERANCE, Batch, Parts, Scheme
from structsim.kernels.nonlinear.sweeps import deformation, equilibrate
from structsim.kernels.simd import LANES, flush_tiny, fma, larger_size, load, splat, store

_NEARLY = 0.99  # members this near to yield are listed at once, since others may push them over
_SURELY = 1 + 10 * TOLERANCE  # after a correction, only those past yield by more than its error are added


@kernel
def advance(batch: Batch, scheme: Scheme, first: int, loads: Array, outputs: Array, shares: Array) -> None:
    """Take a step for each of loads (step, input, lane), and fill outputs (step, output, lane). `shares` is scratch."""
    x = batch.x
    parts = batch.parts
    for k in range(len(loads)):
        step = first + k
        for row in range(loads.shape[1]):
            store(x, (parts.loads + row) * LANES, load(loads[k], row * LANES))
        _solve_step(batch, scheme, step)
        _commit_elements(batch, scheme.rate, step)
        _commit_motion(batch, scheme.rate)
        _gauge(batch, step, shares)
        multiply(scheme.gauges, x)
        _expect_shears(batch)
        for row in range(outputs.shape[1]):
            store(outputs[k], row * LANES, load(x, (parts.outputs + row) * LANES))


@kernel
def _solve_step(batch: Batch, scheme: Scheme, step: int) -> None:
    """Solve with the last step's pseudo-forces, then correct them until no lane finds another member that yields."""
    active = batch.active
    clock = batch.clock
    _list_dampers(batch, scheme.rate, step)
    multiply(scheme.forward, batch.x)
    threshold = _NEARLY
    corrected = True
    while corrected:
        _solve_displacements(scheme, batch.parts, batch.x)
        screen(batch, step, threshold)
        threshold = _SURELY
        corrected = False
        for lane in range(LANES):
            if active.waiting[lane]:
                active.waiting[lane] = False
                corrected = True
                if not equilibrate(batch, scheme, lane):
                    clock.stop[lane] = step
                    clock.failed[lane] = True
                    active.length[lane] = 0
        apply_changes(batch)


@kernel
def _list_dampers(batch: Batch, rate: float, step: int) -> None:
    """Start each lane's list with the dampers that work. In a static analysis none does."""
    dampers = batch.dashpots.shape[1]
    for lane in range(LANES):
        batch.active.length[lane] = 0
        for damper in range(dampers):
            if rate and batch.dampers.coefficient[lane * dampers + damper] and step < batch.clock.stop[lane]:
                enlist(batch, len(batch.members.strength) + damper, lane, step)


@kernel
def _solve_displacements(scheme: Scheme, parts: Parts, x: Array) -> None:
    """u = L^-T y + carry w"""
    multiply(scheme.backward, x)
    carry = load(scheme.carry, 0)
    for dof in range(parts.w):
        w = load(x, (parts.w + dof) * LANES)
        store(x, dof * LANES, fma(carry, w, load(x, dof * LANES)))


@kernel
def _commit_elements(batch: Batch, rate: float, step: int) -> None:
    """Make the step's plastic strains and damper forces the start of the next."""
    members = len(batch.members.strength)
    dampers = batch.dashpots.shape[1]
    clock = batch.clock
    for lane in range(LANES):
        # A plastic strain counts toward the late mean for as many of the late steps as it lasts.
        late_share = min(max((clock.end[lane] - step) / (clock.end[lane] - clock.late[lane]), 0.0), 1.0)
        for element in batch.active.elements[lane, : batch.active.length[lane]]:
            if element < members:
                commit_fibres(batch.members, batch.steel, element, lane, late_share, step < clock.end[lane])
        if step >= clock.stop[lane]:
            continue
        recording = clock.begin[lane] <= step < clock.end[lane]
        for damper in range(dampers):
            stroke = deformation(batch, members + damper, 0, lane)
            force = -batch.plastic[members + damper, 0, lane]
            working = rate * batch.dampers.coefficient[lane * dampers + damper] > 0
            commit_damper(batch.dashpots[lane, damper], stroke, force, rate, recording and working)


@kernel
def _commit_motion(batch: Batch, rate: float) -> None:
    """Newmark's update, in terms of w and z. The new velocity is rate u - w, and the acceleration rate^2 u - z."""
    x = batch.x
    parts = batch.parts
    for dof in range(parts.w):
        u = load(x, dof * LANES)
        w = load(x, (parts.w + dof) * LANES)
        z = load(x, (parts.z + dof) * LANES)
        next_w = splat(2 * rate) * u - w
        next_z = splat(4 * rate * rate) * u - splat(2 * rate) * w - z
        store(x, (parts.w + dof) * LANES, flush_tiny(next_w))
        store(x, (parts.z + dof) * LANES, flush_tiny(next_z))


@kernel
def _gauge(batch: Batch, step: int, shares: Array) -> None:
    """Keep each member's peak stress, and the late mean of u. `shares` takes each lane's weights in the two."""
    steel = batch.steel
    clock = batch.clock
    any_late = False
    for lane in range(LANES):
        late = clock.late[lane] <= step < clock.end[lane]
        shares[0, lane] = 1.0 if step < clock.end[lane] else 0.0
        shares[1, lane] = 1 / (clock.end[lane] - clock.late[lane]) if late else 0.0
        any_late |= late
    running = load(shares, 0)
    for place in range(0, steel.peak.size, LANES):
        store(steel.peak, place, larger_size(load(steel.peak, place), running * load(steel.stress, place)))
    if any_late:
        share = load(shares, LANES)
        for place in range(0, batch.late_u.size, LANES):
            store(batch.late_u, place, fma(share, load(batch.x, place), load(batch.late_u, place)))


@kernel
def _expect_shears(batch: Batch) -> None:
    """The part of P-delta that comes from changing axial forces is small, and is extrapolated from two steps."""
    x = batch.x
    parts = batch.parts
    columns = batch.columns
    for column, member in enumerate(columns.member):
        gauges = parts.columns + COLUMN_GAUGES * column
        added_stress = load(x, gauges * LANES) - load(columns.standing, column * LANES)
        if batch.steel.touched[member]:
            added_stress = added_stress - load(batch.plastic, member * BASIC * LANES)
        for side in range(SWAYS):
            sway = load(x, (gauges + 1 + side) * LANES)
            shear = splat(columns.stiffness[column]) * added_stress * sway
            place = (SWAYS * column + side) * LANES
            expected = shear + shear - load(columns.shears, place)
            store(x, parts.shears * LANES + place, expected)
            store(columns.shears, place, shear)
