"""Static and average-acceleration steps, solved by Newton's method with a line search.

A step that fails is tried again with positive tangents, for which each correction lowers the energy. If that fails
too, the step is cut in half, again and again.
"""

import math
from typing import Any

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.newton.elements import evaluate, station_changes
from structsim.kernels.newton.factor import factorise, substitute
from structsim.kernels.newton.sparse import add_product, copy, fill
from structsim.kernels.newton.tables import CONTROLLED, GRAVITY, Elements, Equations, Gauges, Snapshot, Steps, Work
from structsim.kernels.simd import LANES, fma, larger_size, load, size, splat, store, total

_PLAIN_EVALUATIONS = 20  # Newton's method needs under ten, unless it is cycling
_CAREFUL_EVALUATIONS = 400  # with tangents that are not the true ones, convergence is only linear
_LEAST_TANGENT = 1e-3  # in a careful try, as a share of the stiffness at rest. More is safer, and slower
_SMALLEST_PIECE = 1 / 256  # of a step
_STALE = 0.02  # the change in a spring's stiffness from which factoring again is quicker than iterating
_PATIENCE = 2  # corrections in a step, after which every one gets a new factor
_OVERSHOOT = 0.5  # a correction is drawn back if the energy rises at its end by this share of the fall at its start
_SEARCHES = 8  # the most times that one correction is drawn back
_LEAST_KEPT = 0.1  # of a correction, each time
# Evaluations in a step for which damping follows the current tangent. It jumps at a law's corner, so that a step may
# have no equilibrium unless it is then held.
_FOLLOWED = 4
_ROUND_OFF = 1e-17  # of the deformations' elastic energy: forces are right to nine digits, as the laws' powers are


@kernel
def _begin(equations: Equations, steps: Steps, step: int, piece: float, now: Snapshot, spare: Array) -> None:
    """Apply a piece of a step's load, and the inertia and damping that act if the DOFs stay where they are."""
    now.factors[GRAVITY] += piece * steps.gravity_change
    fill(spare, 0.0)
    add_product(steps.pattern, steps.changes[step], spare)
    for dof in range(len(spare)):
        now.driving[dof] += piece * spare[dof]
    if steps.dt == 0:
        return
    dt = piece * steps.dt
    for dof in range(len(spare)):
        spare[dof] = 4 / dt * now.velocity[dof] + 2 * now.acceleration[dof]
    add_product(equations.mass, spare, now.driving)
    for dof in range(len(spare)):
        spare[dof] = 2 * now.velocity[dof]
    add_product(equations.damping, spare, now.driving)
    if len(equations.lagged_damping.values):
        for dof in range(len(spare)):
            spare[dof] = now.velocity[dof] + dt * now.acceleration[dof]
        fill(now.lagged, 0.0)
        add_product(equations.lagged_damping, spare, now.lagged)
    elif len(now.viscosity):
        fill(now.lagged, 0.0)


@kernel
def _gather(equations: Equations, now: Snapshot, before: Snapshot, rate: float) -> None:
    """The motion that goes with the displacements, and the forces on the DOFs."""
    for dof in range(0, len(now.velocity), LANES):
        moved = load(now.displacement, dof) - load(before.displacement, dof)
        velocity = splat(rate) * moved - load(before.velocity, dof)
        store(now.velocity, dof, velocity)
        store(
            now.acceleration,
            dof,
            splat(rate) * (velocity - load(before.velocity, dof)) - load(before.acceleration, dof),
        )
        store(now.resisting, dof, splat(0.0))
        store(now.lagged, dof, splat(0.0))
    add_product(equations.gather, now.force, now.resisting)
    add_product(equations.lagged_damping, now.velocity, now.lagged)


@kernel
def _follow_tangents(equations: Equations, now: Snapshot, before: Snapshot) -> None:
    """Rayleigh's damping on the committed and the current tangents."""
    for entry in range(len(now.viscosity)):
        committed = equations.on_committed[entry] * before.stiffness[entry]
        now.viscosity[entry] = committed + equations.on_current[entry] * now.stiffness[entry]


@kernel
def _add_viscous_forces(equations: Equations, now: Snapshot, before: Snapshot, work: Work, rate: float) -> None:
    """Those of that damping, and what it adds to the tangents."""
    for dof in range(len(work.spare)):
        work.spare[dof] = rate * (now.displacement[dof] - before.displacement[dof]) - before.velocity[dof]
    fill(work.deformation_rate, 0.0)
    fill(work.force_change, 0.0)
    add_product(equations.deform, work.spare, work.deformation_rate)
    for entry in range(len(now.viscosity)):
        force = now.viscosity[entry] * work.deformation_rate[equations.stiffness_columns[entry]]
        work.force_change[equations.stiffness_rows[entry]] += force
        now.tangent[entry] = now.stiffness[entry] + rate * now.viscosity[entry]
    add_product(equations.gather, work.force_change, now.lagged)


@kernel
def _residual(now: Snapshot, residual: Array) -> None:
    for dof in range(0, len(residual), LANES):
        store(residual, dof, load(now.driving, dof) - load(now.resisting, dof) - load(now.lagged, dof))


@kernel
def _converged(elements: Elements, now: Snapshot, before: Snapshot, work: Work, tolerance: float) -> bool:
    """Whether the energy of the residual forces is small against that of the step's own change.

    Measured so, faint vibration of a damaged structure is solved as exactly as the earthquake was.
    """
    error = splat(0.0)
    for dof in range(0, len(work.residual), LANES):
        residual = load(work.residual, dof)
        error = fma(residual * residual, load(work.compliance, dof), error)
    for own in range(elements.first_station, len(now.force), LANES):
        unbalance = load(now.unbalance, own)
        error = fma(unbalance * unbalance, load(elements.compliance, own), error)

    change = splat(0.0)
    stored = splat(0.0)
    for own in range(0, len(now.force), LANES):
        deformation = load(now.deformation, own)
        length = load(elements.length, own)
        moved = deformation - load(before.deformation, own)
        change = fma(size(moved * (load(now.force, own) - load(before.force, own))), length, change)
        stored = fma(deformation * deformation * load(elements.at_rest, own), length, stored)
    return bool(total(error) <= tolerance**2 * total(change) + _ROUND_OFF * total(stored))


@kernel
def _fall(elements: Elements, now: Snapshot, work: Work) -> float:
    """How fast the energy falls along the correction."""
    fall = splat(0.0)
    for dof in range(0, len(work.residual), LANES):
        fall = fma(load(work.residual, dof), load(work.correction, dof), fall)
    for own in range(elements.first_station, len(now.force), LANES):
        fall = fma(load(now.unbalance, own) * load(work.deformation_change, own), load(elements.length, own), fall)
    return float(total(fall))


@kernel
def _is_stale(elements: Elements, now: Snapshot, work: Work, corrections: int) -> bool:
    """Whether the matrix should be factored again.

    A spring's corner counts at once. Beams change a little all the time, so the last factor serves a step's first
    correction. P-delta is too small to count.
    """
    if corrections >= _PATIENCE or (corrections > 0 and len(elements.beams) > 0):
        return True
    changed = 0
    for spring in range(elements.first_sway):
        changed += abs(now.tangent[spring] - work.factored[spring]) > _STALE * abs(work.factored[spring])
    return changed > 0


@kernel
def _factor(equations: Equations, now: Snapshot, work: Work, rate: float) -> None:
    """Factor K + rate C + rate^2 M."""
    linear = equations.linear
    for entry in range(len(work.factor)):
        work.factor[entry] = linear[0, entry] + rate * (linear[1, entry] + rate * linear[2, entry])
    add_product(equations.scatter, now.tangent, work.factor)
    for dof in range(len(equations.diagonal)):
        present = abs(work.factor[equations.triangle.starts[dof]])
        work.compliance[dof] = 1 / min(present, equations.diagonal[dof])
    factorise(equations.triangle, work.factor, work.spare)
    copy(now.tangent, work.factored)
    work.factored_rate[0] = rate


@kernel
def _control(equations: Equations, steps: Steps, target: float, now: Snapshot, work: Work) -> None:
    """Add as much of the controlled load as makes the correction reach the target."""
    copy(steps.controlled_load, work.spare)
    substitute(equations.triangle, work.factor, work.spare)
    missing = target
    reach = 0.0
    for dof in range(len(steps.control)):
        missing -= steps.control[dof] * (now.displacement[dof] + work.correction[dof])
        reach += steps.control[dof] * work.spare[dof]
    added = missing / reach
    now.factors[CONTROLLED] += added
    for dof in range(len(steps.control)):
        work.correction[dof] += added * work.spare[dof]
        work.residual[dof] += added * steps.controlled_load[dof]
        now.driving[dof] += added * steps.controlled_load[dof]


@kernel
def _follow_correction(elements: Elements, equations: Equations, now: Snapshot, work: Work) -> None:
    """What the correction does to the deformations and to the driving forces.

    At its end, those forces balance the elements' linearised ones. So the linear matrices need no product.
    """
    for own in range(0, elements.first_station, LANES):
        store(work.deformation_change, own, splat(0.0))
        store(work.force_change, own, splat(0.0))
    add_product(equations.deform, work.correction, work.deformation_change)
    station_changes(elements, now, work.deformation_change, work.small)
    for entry in range(len(work.factored)):
        change = work.factored[entry] * work.deformation_change[equations.stiffness_columns[entry]]
        work.force_change[equations.stiffness_rows[entry]] += change
    for dof in range(0, len(work.residual), LANES):
        store(work.driving_change, dof, splat(0.0) - load(work.residual, dof))
    add_product(equations.gather, work.force_change, work.driving_change)


@kernel
def _add_multiple(out: Array, multiple: float, change: Array) -> None:
    for index in range(0, len(out), LANES):
        store(out, index, fma(splat(multiple), load(change, index), load(out, index)))


@kernel
def _follow(values: Array, peak: Array) -> None:
    for index in range(0, len(peak), LANES):
        store(peak, index, larger_size(load(peak, index), load(values, index)))


@kernel
def _gauge(gauges: Gauges, now: Snapshot, before: Snapshot, work: Work, late_share: float) -> None:
    """Follow a step that has converged."""
    fill(gauges.readings, 0.0)
    add_product(gauges.forces, now.values, gauges.readings)
    add_product(gauges.stresses, gauges.readings, gauges.readings)
    _follow(gauges.readings, gauges.peak_reading)
    _follow(work.strain, gauges.peak_strain)
    _follow(work.stress, gauges.peak_stress)
    _follow(now.deformation, gauges.peak_deformation)
    for own in range(0, len(gauges.work), LANES):
        mean_force = splat(0.5) * (load(now.force, own) + load(before.force, own))
        moved = load(now.deformation, own) - load(before.deformation, own)
        store(gauges.work, own, fma(mean_force, moved, load(gauges.work, own)))
    if late_share > 0:
        _add_multiple(gauges.late_reading, late_share, gauges.readings)
        _add_multiple(gauges.late_stress, late_share, work.stress)


@kernel
def _iterate(
    laws: Any,
    elements: Elements,
    equations: Equations,
    steps: Steps,
    snapshots: tuple[Snapshot, Snapshot],
    work: Work,
    dt: float,
    target: float,
    careful: bool,
) -> int:
    """Bring a step to equilibrium. Returns the number of evaluations, which is negative if it failed."""
    now, before = snapshots
    rate = 2 / dt if dt > 0 else 0.0
    least = _LEAST_TANGENT if careful else 0.0
    limit = _CAREFUL_EVALUATIONS if careful else _PLAIN_EVALUATIONS
    linearised = dt > 0 and not careful  # the last step's tangents serve for the first correction
    evaluations = 0
    corrections = 0
    searches = 0
    first_fall = 0.0
    taken = 0.0  # the share of the correction
    while evaluations < limit:
        if corrections > 0 or not linearised:
            evaluate(laws, elements, now, work, dt, least)
            _gather(equations, now, before, rate)
            evaluations += 1
        if len(now.viscosity):
            if evaluations <= _FOLLOWED:
                _follow_tangents(equations, now, before)
            _add_viscous_forces(equations, now, before, work, rate)
        _residual(now, work.residual)
        if corrections > 0 and _converged(elements, now, before, work, steps.tolerance):
            return evaluations

        fall = _fall(elements, now, work) if corrections > 1 else 0.0
        if math.isnan(fall):
            break
        if first_fall > 0 and fall < -_OVERSHOOT * first_fall and searches < _SEARCHES:
            kept = max(first_fall / (first_fall - fall), _LEAST_KEPT)
            move = (kept - 1) * taken
            searches += 1
        else:
            if not linearised or rate != work.factored_rate[0] or _is_stale(elements, now, work, corrections):
                _factor(equations, now, work, rate)
            copy(work.residual, work.correction)
            substitute(equations.triangle, work.factor, work.correction)
            if len(steps.control):
                _control(equations, steps, target, now, work)
            _follow_correction(elements, equations, now, work)
            first_fall = _fall(elements, now, work) if corrections > 0 else 0.0
            corrections += 1
            searches = 0
            taken = 0.0
            move = 1.0
        taken += move
        _add_multiple(now.displacement, move, work.correction)
        _add_multiple(now.deformation, move, work.deformation_change)
        _add_multiple(now.driving, move, work.driving_change)
    return -evaluations


@kernel
def advance(
    laws: Any,
    elements: Elements,
    equations: Equations,
    steps: Steps,
    snapshots: tuple[Snapshot, Snapshot],
    work: Work,
    gauges: Gauges,
) -> int:
    """Take the steps, and return how many converged. Both snapshots then hold the last state of equilibrium."""
    now, before = snapshots
    for step in range(len(steps.changes)):
        left = 1.0
        piece = 1.0
        careful = False
        while left > 0:
            target = piece * steps.control_changes[step]
            for dof in range(len(steps.control)):
                target += steps.control[dof] * now.displacement[dof]
            _begin(equations, steps, step, piece, now, work.spare)
            evaluations = _iterate(laws, elements, equations, steps, snapshots, work, piece * steps.dt, target, careful)
            gauges.evaluations[0] += abs(evaluations)
            if evaluations > 0:
                if steps.counted:
                    _gauge(gauges, now, before, work, piece * steps.late_share)
                work.committed[0] = 1 - work.committed[0]
                copy(now.values, before.values)
                left -= piece
                continue
            copy(before.values, now.values)
            work.factored_rate[0] = math.nan
            if careful:
                piece /= 2
            else:
                gauges.retried[0] += 1
            careful = True
            if piece < _SMALLEST_PIECE:
                return step
        fill(steps.outputs[step], 0.0)
        add_product(steps.readout, now.values, steps.outputs[step])
    return len(steps.changes)
