"""Find the members that yield in a step: every member in every lane at once, and fibres only where they may."""

from typing import Any

from structsim.kernels import kernel
from structsim.kernels.nonlinear.beams import FORCE
from structsim.kernels.nonlinear.sections import demand, section_stresses
from structsim.kernels.nonlinear.state import BASIC, SECTIONS, Batch, Elements, Members
from structsim.kernels.simd import LANES, fma, lane, lanes_above, larger_size, load, size, splat, store


@kernel
def screen(batch: Batch, step: int, threshold: float) -> None:
    """List the members whose trial stress passes `threshold` times the yield stress."""
    members, steel, plastic = batch.members, batch.steel, batch.plastic
    for member in range(len(members.strength)):
        s0, s1, s2, s3, s4 = _deformations(batch.elements, member, batch.x)
        limit = splat(members.strength[member])
        if steel.touched[member]:
            first = member * BASIC * LANES
            s0, s1 = s0 - load(plastic, first), s1 - load(plastic, first + LANES)
            s2, s3 = s2 - load(plastic, first + 2 * LANES), s3 - load(plastic, first + 3 * LANES)
            s4, limit = s4 - load(plastic, first + 4 * LANES), load(steel.limit, member * LANES)
        stress = size(s0)
        if batch.elements.width[member] > 1:
            stress = stress + _bending_stress(members, member, s1, s2, s3, s4)
        store(steel.stress, member * LANES, stress)
        suspects = lanes_above(stress, limit - splat((1 - threshold) * members.strength[member]))
        if suspects:
            for k in range(LANES):
                if suspects >> k & 1 and step < batch.clock.stop[k] and batch.active.stamp[k, member] != step:
                    for i, force in enumerate((s0, s1, s2, s3, s4)):
                        batch.work[FORCE, i] = lane(force, k)
                    if _yields(batch, member, k, threshold):
                        enlist(batch, member, k, step)
                        steel.touched[member] = True


@kernel
def enlist(batch: Batch, element: int, k: int, step: int) -> None:
    active = batch.active
    active.elements[k, active.length[k]] = element
    active.length[k] += 1
    active.stamp[k, element], active.waiting[k] = step, True


@kernel
def _deformations(elements: Elements, member: int, x: Any) -> Any:
    e0 = e1 = e2 = e3 = e4 = splat(0.0)
    dofs, rows = elements.dofs[member], elements.rows[member]
    if elements.width[member] == 1:
        for k in range(elements.reach[member]):
            e0 = fma(splat(rows[k, 0]), load(x, dofs[k] * LANES), e0)
    else:
        for k in range(elements.reach[member]):
            u = load(x, dofs[k] * LANES)
            e0, e1, e2 = fma(splat(rows[k, 0]), u, e0), fma(splat(rows[k, 1]), u, e1), fma(splat(rows[k, 2]), u, e2)
            e3, e4 = fma(splat(rows[k, 3]), u, e3), fma(splat(rows[k, 4]), u, e4)
    return e0, e1, e2, e3, e4


@kernel
def _bending_stress(members: Members, member: int, s1: Any, s2: Any, s3: Any, s4: Any) -> Any:
    """In the worst fibre. Moments are linear along a member, so it lies at an end."""
    stress, corners = splat(0.0), members.corners[members.shape[member]]
    for section in (0, SECTIONS - 1):
        b = members.moments[member, section]
        strong, weak = size(fma(splat(b[0]), s1, splat(b[1]) * s2)), size(fma(splat(b[2]), s3, splat(b[3]) * s4))
        for corner in range(len(corners)):
            stress = larger_size(stress, fma(splat(corners[corner, 0]), strong, splat(corners[corner, 1]) * weak))
    return stress


@kernel
def _yields(batch: Batch, member: int, k: int, threshold: float) -> bool:
    for section in range(SECTIONS):
        s = section_stresses(batch.members, member, section, batch.work[FORCE])
        plastic = batch.steel.sections[k, member, section]
        d = s[0] + plastic[0], s[1] + plastic[1], s[2] + plastic[2]
        if demand(batch.members, member, d, batch.steel.fibres[k, member, section]) > threshold:
            return True
    return False
