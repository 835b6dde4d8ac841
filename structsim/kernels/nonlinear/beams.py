"""A force-based member that yields, held by the rest of the structure, which is elastic.

The unknowns are the plastic deformations of its sections. They give p, and with it the forces, since the structure
takes back (I - H) of each change in p. Newton's method makes them agree with what the fibres say.
"""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.sections import (
    plastic_deformation,
    plastic_flexibility,
    section_deformation,
    section_stresses,
)
from structsim.kernels.nonlinear.state import (
    BASIC,
    RESULTANT_OF,
    RESULTANTS,
    SECTIONS,
    TOLERANCE,
    MemberTable,
    Steel,
)

_ITERATIONS = 100  # a few are usual; this only ends a search that cannot succeed
_MISFIT = 0.1 * TOLERANCE  # of the yield stress: finer than the sweeps' tolerance, so that they can settle
_UPHILL = 1e-4  # of the first slope: an opposite slope under this does not count as having passed the lowest energy
# The share of a step that is drawn back lies between these, so that the search neither stalls nor undoes the step.
_LEAST_RETREAT = 0.05
_MOST_RETREAT = 0.9

# Rows of the scratch array. A name that starts with _D_ is a part of Newton's direction.
FORCE = 0  # s
GROWTH = 1  # the change of p so far
_D_FORCE = 2
_D_GROWTH = 3
_RESIDUAL = 4  # r, by section
_D_PLASTIC = _RESIDUAL + SECTIONS  # by section
_D_WHOLE = _D_PLASTIC + SECTIONS  # by section
_SECTION_FLEXIBILITY = _D_WHOLE + SECTIONS  # T: a matrix for each section
_MEMBER_FLEXIBILITY = _SECTION_FLEXIBILITY + RESULTANTS * SECTIONS  # F
_SYSTEM = _MEMBER_FLEXIBILITY + BASIC  # I + (I - H) F
WORK_ROWS = _SYSTEM + BASIC


@kernel
def solve_member(members: MemberTable, steel: Steel, member: int, lane: int, own: Array, work: Array) -> bool:
    """From the forces s in work[FORCE], find the change of p, as work[GROWTH]. `own` is H. It says if it converged."""
    work[GROWTH] = 0.0
    descent = 0.0  # at the start of the current step
    length = 0.0  # of that step, as a share of Newton's
    for _ in range(_ITERATIONS):
        if _residual(members, steel, member, lane, work) < _MISFIT * members.strength[member, lane]:
            return True
        # The energy is convex, so a step that passed its lowest point is drawn back, by the secant rule.
        slope = _descent(members, member, work)
        if length and slope < -_UPHILL * descent:
            back = length * min(max(slope / (slope - descent), _LEAST_RETREAT), _MOST_RETREAT)
            _move(steel, member, lane, -back, work)
            length -= back
        else:
            _direction(members, steel, member, lane, own, work)
            descent = _descent(members, member, work)
            length = 1.0
            _move(steel, member, lane, length, work)
    return False


@kernel
def _residual(members: MemberTable, steel: Steel, member: int, lane: int, work: Array) -> float:
    """What the fibres would add to each section's plastic deformation, and the sum of its sizes."""
    misfit = 0.0
    for section in range(SECTIONS):
        plastic = steel.sections[lane, member, section]
        d = section_deformation(members, member, section, work[FORCE], plastic)
        found = plastic_deformation(members, member, lane, d, steel.fibres[lane, member, section])
        for i in range(RESULTANTS):
            residual = found[i] - plastic[i]
            steel.strains[lane, member, section, i] = d[i]
            work[_RESIDUAL + section, i] = residual
            misfit += abs(residual)
    return misfit


@kernel
def _descent(members: MemberTable, member: int, work: Array) -> float:
    """How fast the energy falls along the current direction."""
    rate = 0.0
    for section in range(SECTIONS):
        for i in range(RESULTANTS):
            rate += members.weights[member, section] * work[_D_WHOLE + section, i] * work[_RESIDUAL + section, i]
    return rate


@kernel
def _move(steel: Steel, member: int, lane: int, length: float, work: Array) -> None:
    """Go this far along the current direction."""
    for i in range(BASIC):
        work[FORCE, i] += length * work[_D_FORCE, i]
        work[GROWTH, i] += length * work[_D_GROWTH, i]
    for section in range(SECTIONS):
        for i in range(RESULTANTS):
            steel.sections[lane, member, section, i] += length * work[_D_PLASTIC + section, i]


@kernel
def _direction(members: MemberTable, steel: Steel, member: int, lane: int, own: Array, work: Array) -> None:
    """Newton's step. A section with plastic flexibility T and residual r gains g + T b ds, where g = r + T r.

    With F = sum(w b^T T b), the forces follow from (I + (I - H) F) ds = -(I - H) sum(w b^T g).
    """
    _linearise_sections(members, steel, member, lane, work)
    _solve_forces(own, work)
    for section in range(SECTIONS):
        t = work[_SECTION_FLEXIBILITY + RESULTANTS * section :]
        g = work[_D_PLASTIC + section]
        stresses = section_stresses(members, member, section, work[_D_FORCE])
        for i in range(RESULTANTS):
            g[i] += t[i, 0] * stresses[0] + t[i, 1] * stresses[1] + t[i, 2] * stresses[2]
            work[_D_WHOLE + section, i] = g[i] + stresses[i]


@kernel
def _linearise_sections(members: MemberTable, steel: Steel, member: int, lane: int, work: Array) -> None:
    """Find each section's T and g, and the member's F and sum(w b^T g)."""
    flexibility = work[_MEMBER_FLEXIBILITY : _MEMBER_FLEXIBILITY + BASIC]
    growth = work[_D_GROWTH]
    flexibility[:] = 0.0
    growth[:] = 0.0
    for section in range(SECTIONS):
        t = work[_SECTION_FLEXIBILITY + RESULTANTS * section :]
        r = work[_RESIDUAL + section]
        g = work[_D_PLASTIC + section]
        d = steel.strains[lane, member, section]
        plastic_flexibility(members, member, lane, (d[0], d[1], d[2]), steel.fibres[lane, member, section], t)
        for i in range(RESULTANTS):
            g[i] = r[i] + t[i, 0] * r[0] + t[i, 1] * r[1] + t[i, 2] * r[2]
        weight = members.weights[member, section]
        moments = members.moments[member, section]
        b = 1.0, moments[0], moments[1], moments[2], moments[3]  # each column's only entry
        for i in range(BASIC):
            growth[i] += weight * b[i] * g[RESULTANT_OF[i]]
            for j in range(BASIC):
                flexibility[i, j] += weight * b[i] * t[RESULTANT_OF[i], RESULTANT_OF[j]] * b[j]


@kernel
def _solve_forces(own: Array, work: Array) -> None:
    """Find ds, and add F ds to the growth of p."""
    flexibility = work[_MEMBER_FLEXIBILITY : _MEMBER_FLEXIBILITY + BASIC]
    system = work[_SYSTEM : _SYSTEM + BASIC]
    growth = work[_D_GROWTH]
    force = work[_D_FORCE]
    for i in range(BASIC):
        force[i] = -growth[i]
        for j in range(BASIC):
            force[i] += own[i, j] * growth[j]
            identity = 1.0 if i == j else 0.0
            entry = identity + flexibility[i, j]
            for k in range(BASIC):
                entry -= own[i, k] * flexibility[k, j]
            system[i, j] = entry
    _solve(system, force)
    for i in range(BASIC):
        for j in range(BASIC):
            growth[i] += flexibility[i, j] * force[j]


@kernel
def _solve(matrix: Array, right: Array) -> None:
    """Gaussian elimination with partial pivoting, in place."""
    for k in range(BASIC):
        for i in range(k + 1, BASIC):
            if abs(matrix[i, k]) > abs(matrix[k, k]):
                right[i], right[k] = right[k], right[i]
                for j in range(BASIC):
                    matrix[i, j], matrix[k, j] = matrix[k, j], matrix[i, j]
        matrix[k, k] = 1 / matrix[k, k]
        for i in range(k + 1, BASIC):
            factor = matrix[i, k] * matrix[k, k]
            right[i] -= factor * right[k]
            for j in range(k + 1, BASIC):
                matrix[i, j] -= factor * matrix[k, j]
    for k in range(BASIC - 1, -1, -1):
        for j in range(k + 1, BASIC):
            right[k] -= matrix[k, j] * right[j]
        right[k] *= matrix[k, k]
