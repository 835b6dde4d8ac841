"""Average-acceleration steps of a batch of runs."""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.dampers import commit_damper
from structsim.kernels.nonlinear.influence import apply_changes
from structsim.kernels.nonlinear.screening import enlist, screen
from structsim.kernels.nonlinear.sections import commit_fibres
from structsim.kernels.nonlinear.state import BASIC, TOLERANCE, Batch, Scheme
from structsim.kernels.nonlinear.sweeps import deformation, equilibrate
from structsim.kernels.panels import multiply
from structsim.kernels.simd import LANES, flush_tiny, fma, larger_size, load, splat, store

_NEARLY = 0.99  # members this near to yield are listed at once, since others may push them over


@kernel
def advance(batch: Batch, scheme: Scheme, first: int, loads: Array, outputs: Array, shares: Array) -> None:
    """Take a step for each of loads (step, input, lane), and fill outputs (step, output, lane). `shares` is scratch."""
    x, parts = batch.x, batch.parts
    for k in range(len(loads)):
        for row in range(loads.shape[1]):
            store(x, (parts.loads + row) * LANES, load(loads[k], row * LANES))
        _solve_step(batch, scheme, first + k)
        _commit_elements(batch, scheme.rate, first + k)
        _commit_motion(batch, scheme.rate)
        _gauge(batch, first + k, shares)
        multiply(scheme.gauges, x)
        _expect_shears(batch)
        for row in range(outputs.shape[1]):
            store(outputs[k], row * LANES, load(x, (parts.outputs + row) * LANES))


@kernel
def _solve_step(batch: Batch, scheme: Scheme, step: int) -> None:
    """Solve with the last step's pseudo-forces, then correct them until no lane finds another member that yields."""
    active, clock, x = batch.active, batch.clock, batch.x
    for lane in range(LANES):
        active.length[lane] = 0
        for damper, coefficient in enumerate(batch.dampers.coefficient):
            if scheme.rate and coefficient and step < clock.stop[lane]:
                enlist(batch, len(batch.members.strength) + damper, lane, step)
    multiply(scheme.forward, x)
    threshold, corrected = _NEARLY, True
    while corrected:
        multiply(scheme.backward, x)
        for dof in range(batch.parts.w if scheme.carry else 0):
            u = fma(splat(scheme.carry), load(x, (batch.parts.w + dof) * LANES), load(x, dof * LANES))
            store(x, dof * LANES, u)
        screen(batch, step, threshold)
        threshold, corrected = 1 + 10 * TOLERANCE, False
        for lane in range(LANES):
            if active.waiting[lane]:
                active.waiting[lane], corrected = False, True
                if not equilibrate(batch, scheme, lane):
                    clock.stop[lane], clock.failed[lane], active.length[lane] = step, True, 0
        apply_changes(batch)


@kernel
def _commit_elements(batch: Batch, rate: float, step: int) -> None:
    members, clock = len(batch.members.strength), batch.clock
    for lane in range(LANES):
        # A plastic strain counts toward the late mean for as many of the late steps as it lasts.
        late_share = min(max((clock.end[lane] - step) / (clock.end[lane] - clock.late[lane]), 0.0), 1.0)
        for element in batch.active.elements[lane, : batch.active.length[lane]]:
            if element < members:
                commit_fibres(batch.members, batch.steel, element, lane, late_share, step < clock.end[lane])
        for damper in range(batch.dashpots.shape[1] if step < clock.stop[lane] else 0):
            stroke, force = deformation(batch, members + damper, 0, lane), -batch.plastic[members + damper, 0, lane]
            gauged = clock.begin[lane] <= step < clock.end[lane] and rate * batch.dampers.coefficient[damper] > 0
            commit_damper(batch.dashpots[lane, damper], stroke, force, rate, gauged)


@kernel
def _commit_motion(batch: Batch, rate: float) -> None:
    """Newmark's update, in terms of w and z. The new velocity is rate u - w, and the acceleration rate^2 u - z."""
    x, parts = batch.x, batch.parts
    for dof in range(parts.w):
        u, w, z = load(x, dof * LANES), load(x, (parts.w + dof) * LANES), load(x, (parts.z + dof) * LANES)
        store(x, (parts.w + dof) * LANES, flush_tiny(splat(2 * rate) * u - w))
        store(x, (parts.z + dof) * LANES, flush_tiny(splat(4 * rate * rate) * u - splat(2 * rate) * w - z))


@kernel
def _gauge(batch: Batch, step: int, shares: Array) -> None:
    """Keep each member's peak stress, and the late mean of u."""
    steel, clock, late = batch.steel, batch.clock, False
    for lane in range(LANES):
        shares[0, lane] = step < clock.end[lane]
        shares[1, lane] = (clock.late[lane] <= step < clock.end[lane]) / (clock.end[lane] - clock.late[lane])
        late |= shares[1, lane] > 0
    running, share = load(shares, 0), load(shares, LANES)
    for place in range(0, steel.peak.size, LANES):
        store(steel.peak, place, larger_size(load(steel.peak, place), running * load(steel.stress, place)))
    for place in range(0, batch.late_u.size if late else 0, LANES):
        store(batch.late_u, place, fma(share, load(batch.x, place), load(batch.late_u, place)))


@kernel
def _expect_shears(batch: Batch) -> None:
    """The part of P-delta that comes from changing axial forces is small, and is extrapolated from two steps."""
    x, parts, columns = batch.x, batch.parts, batch.columns
    for column, member in enumerate(columns.member):
        stress = load(x, (parts.columns + 3 * column) * LANES) - splat(columns.standing[column])
        if batch.steel.touched[member]:
            stress = stress - load(batch.plastic, member * BASIC * LANES)
        for side in range(2):
            shear = splat(columns.stiffness[column]) * stress * load(x, (parts.columns + 3 * column + 1 + side) * LANES)
            place = (2 * column + side) * LANES
            store(x, parts.shears * LANES + place, shear + shear - load(columns.shears, place))
            store(columns.shears, place, shear)
