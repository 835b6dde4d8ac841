"""Find the members that yield in a step: every member in every lane at once, and fibres only where they may."""

from structsim.arrays import Array
from structsim.kernels import kernel, simd
from structsim.kernels.nonlinear.beams import FORCE
from structsim.kernels.nonlinear.sections import demand, section_deformation
from structsim.kernels.nonlinear.state import BASIC, ENDS, SECTIONS, Batch, ElementTable, MemberTable
from structsim.kernels.simd import LANES, Vector, fma, lanes_above, larger_size, load, size, splat, store

Basic = tuple[Vector, Vector, Vector, Vector, Vector]  # a member's deformations or forces, in every lane


@kernel
def screen(batch: Batch, step: int, threshold: float) -> None:
    """List the members whose trial stress passes `threshold` times the yield stress."""
    members = batch.members
    steel = batch.steel
    for member in range(len(members.strength)):
        s = _deformations(batch.elements, member, batch.x)
        strength = load(members.strength, member * LANES)
        limit = strength
        if steel.touched[member]:
            s = _less_plastic(s, batch.plastic, member)
            limit = load(steel.limit, member * LANES)
        stress = size(s[0])
        if batch.elements.width[member] > 1:
            stress = stress + _bending_stress(members, member, s)
        store(steel.stress, member * LANES, stress)
        suspects = lanes_above(stress, limit - splat(1 - threshold) * strength)
        if not suspects:
            continue
        for lane in range(LANES):
            suspect = (suspects >> lane) & 1
            if suspect and step < batch.clock.stop[lane] and batch.active.stamp[lane, member] != step:
                for i, force in enumerate(s):
                    batch.work[FORCE, i] = simd.lane(force, lane)
                if _yields(batch, member, lane, threshold):
                    enlist(batch, member, lane, step)
                    steel.touched[member] = True


@kernel
def enlist(batch: Batch, element: int, lane: int, step: int) -> None:
    """Add an element to those that the lane iterates on in this step."""
    active = batch.active
    active.elements[lane, active.length[lane]] = element
    active.length[lane] += 1
    active.stamp[lane, element] = step
    active.waiting[lane] = True


@kernel
def _deformations(elements: ElementTable, member: int, x: Array) -> Basic:
    """e = modulus rows^T u"""
    e0 = e1 = e2 = e3 = e4 = splat(0.0)
    dofs = elements.dofs[member]
    rows = elements.rows[member]
    if elements.width[member] == 1:
        for k in range(elements.reach[member]):
            e0 = fma(splat(rows[k, 0]), load(x, dofs[k] * LANES), e0)
    else:
        for k in range(elements.reach[member]):
            u = load(x, dofs[k] * LANES)
            e0 = fma(splat(rows[k, 0]), u, e0)
            e1 = fma(splat(rows[k, 1]), u, e1)
            e2 = fma(splat(rows[k, 2]), u, e2)
            e3 = fma(splat(rows[k, 3]), u, e3)
            e4 = fma(splat(rows[k, 4]), u, e4)
    modulus = load(elements.modulus, member * LANES)
    return modulus * e0, modulus * e1, modulus * e2, modulus * e3, modulus * e4


@kernel
def _less_plastic(e: Basic, plastic: Array, member: int) -> Basic:
    """s = e - p"""
    first = member * BASIC * LANES
    return (
        e[0] - load(plastic, first),
        e[1] - load(plastic, first + LANES),
        e[2] - load(plastic, first + 2 * LANES),
        e[3] - load(plastic, first + 3 * LANES),
        e[4] - load(plastic, first + 4 * LANES),
    )


@kernel
def _bending_stress(members: MemberTable, member: int, s: Basic) -> Vector:
    """In the worst fibre. Moments are linear along a member, so it lies at an end."""
    stress = splat(0.0)
    corners = members.corners[members.shape[member]]
    for section in ENDS:
        b = members.moments[member, section]
        strong = size(fma(splat(b[0]), s[1], splat(b[1]) * s[2]))
        weak = size(fma(splat(b[2]), s[3], splat(b[3]) * s[4]))
        for corner in range(len(corners)):
            stress = larger_size(stress, fma(splat(corners[corner, 0]), strong, splat(corners[corner, 1]) * weak))
    return stress


@kernel
def _yields(batch: Batch, member: int, lane: int, threshold: float) -> bool:
    """Whether any fibre passes the threshold under the forces in work[FORCE]."""
    for section in range(SECTIONS):
        plastic = batch.steel.sections[lane, member, section]
        d = section_deformation(batch.members, member, section, batch.work[FORCE], plastic)
        if demand(batch.members, member, lane, d, batch.steel.fibres[lane, member, section]) > threshold:
            return True
    return False
