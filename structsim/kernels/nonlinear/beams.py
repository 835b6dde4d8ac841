"""A force-based member that yields, held by the rest of the structure, which is elastic.

The unknowns are the plastic deformations of its sections. They give p, and with it the forces, since the structure
takes back (I - H) of each change in p. Newton's method makes them agree with what the fibres say.
"""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.sections import plastic_deformation, plastic_flexibility, section_stresses
from structsim.kernels.nonlinear.state import BASIC, SECTIONS, TOLERANCE, WEIGHTS, Members, Steel

_ITERATIONS = 100
# Rows of the scratch array
FORCE, GROWTH, _D_FORCE, _D_GROWTH = 0, 1, 2, 3
_RESIDUAL, _D_PLASTIC, _D_WHOLE = 4, 4 + SECTIONS, 4 + 2 * SECTIONS
_FLEXIBILITY = 4 + 3 * SECTIONS
_MEMBER, _SYSTEM = _FLEXIBILITY + 3 * SECTIONS, _FLEXIBILITY + 3 * SECTIONS + BASIC
WORK_ROWS = _SYSTEM + BASIC
_STRESS_OF = (0, 1, 1, 2, 2)  # the section stress that each basic force acts on


@kernel
def solve_member(members: Members, steel: Steel, member: int, lane: int, own: Array, work: Array) -> bool:
    """From the forces s in work[FORCE], find the change of p, as work[GROWTH]. `own` is H."""
    work[GROWTH] = 0.0
    descent = length = 0.0
    for _ in range(_ITERATIONS):
        if _residual(members, steel, member, lane, work) < 0.1 * TOLERANCE * members.strength[member]:
            return True
        # The energy is convex, so a step that passed its lowest point is drawn back.
        slope = _descent(work)
        if length and slope < -1e-4 * descent:
            back = length * min(max(slope / (slope - descent), 0.05), 0.9)
            _move(steel, member, lane, -back, work)
            length -= back
        else:
            _direction(members, steel, member, lane, own, work)
            descent, length = _descent(work), 1.0
            _move(steel, member, lane, 1.0, work)
    return False


@kernel
def _residual(members: Members, steel: Steel, member: int, lane: int, work: Array) -> float:
    """What the fibres would add to each section's plastic deformation, and the sum of its sizes."""
    misfit = 0.0
    for section in range(SECTIONS):
        plastic, whole = steel.sections[lane, member, section], steel.strains[lane, member, section]
        stresses = section_stresses(members, member, section, work[FORCE])
        d = stresses[0] + plastic[0], stresses[1] + plastic[1], stresses[2] + plastic[2]
        found = plastic_deformation(members, member, d, steel.fibres[lane, member, section])
        for i in range(3):
            whole[i], work[_RESIDUAL + section, i] = d[i], found[i] - plastic[i]
            misfit += abs(found[i] - plastic[i])
    return misfit


@kernel
def _descent(work: Array) -> float:
    """How fast the energy falls along the current direction."""
    rate = 0.0
    for section in range(SECTIONS):
        for i in range(3):
            rate += WEIGHTS[section] * work[_D_WHOLE + section, i] * work[_RESIDUAL + section, i]
    return rate


@kernel
def _move(steel: Steel, member: int, lane: int, length: float, work: Array) -> None:
    for i in range(BASIC):
        work[FORCE, i] += length * work[_D_FORCE, i]
        work[GROWTH, i] += length * work[_D_GROWTH, i]
    for section in range(SECTIONS):
        for i in range(3):
            steel.sections[lane, member, section, i] += length * work[_D_PLASTIC + section, i]


@kernel
def _direction(members: Members, steel: Steel, member: int, lane: int, own: Array, work: Array) -> None:
    """Newton's step. A section with plastic flexibility T and residual r gains g + T b ds, where g = r + T r.

    With F = sum(w b^T T b), the forces follow from (I + (I - H) F) ds = -(I - H) sum(w b^T g).
    """
    flexibility, system = work[_MEMBER : _MEMBER + BASIC], work[_SYSTEM : _SYSTEM + BASIC]
    growth, force = work[_D_GROWTH], work[_D_FORCE]
    flexibility[:], growth[:] = 0.0, 0.0
    for section in range(SECTIONS):
        t, r, g = work[_FLEXIBILITY + 3 * section :], work[_RESIDUAL + section], work[_D_PLASTIC + section]
        d, m = steel.strains[lane, member, section], members.moments[member, section]
        plastic_flexibility(members, member, (d[0], d[1], d[2]), steel.fibres[lane, member, section], t)
        for i in range(3):
            g[i] = r[i] + t[i, 0] * r[0] + t[i, 1] * r[1] + t[i, 2] * r[2]
        b = 1.0, m[0], m[1], m[2], m[3]
        for i in range(BASIC):
            growth[i] += WEIGHTS[section] * b[i] * g[_STRESS_OF[i]]
            for j in range(BASIC):
                flexibility[i, j] += WEIGHTS[section] * b[i] * t[_STRESS_OF[i], _STRESS_OF[j]] * b[j]
    for i in range(BASIC):
        force[i] = -growth[i]
        for j in range(BASIC):
            force[i] += own[i, j] * growth[j]
            entry = (i == j) + flexibility[i, j]
            for k in range(BASIC):
                entry -= own[i, k] * flexibility[k, j]
            system[i, j] = entry
    _solve(system, force)
    for i in range(BASIC):
        for j in range(BASIC):
            growth[i] += flexibility[i, j] * force[j]
    for section in range(SECTIONS):
        t, g = work[_FLEXIBILITY + 3 * section :], work[_D_PLASTIC + section]
        stresses = section_stresses(members, member, section, force)
        for i in range(3):
            g[i] += t[i, 0] * stresses[0] + t[i, 1] * stresses[1] + t[i, 2] * stresses[2]
            work[_D_WHOLE + section, i] = g[i] + stresses[i]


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
