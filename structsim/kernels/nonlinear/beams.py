"""A force-based member that yields, held by the rest of the structure, which is elastic.

The unknowns are the plastic deformations of its sections. They give p, and with it the forces, since the structure
takes back (I - H) of each change in p. Newton's method makes them agree with what the fibres say.
"""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.sections import (
    interpolation,
    plastic_deformation,
    section_deformation,
    section_stresses,
)
from structsim.kernels.nonlinear.state import BASIC, RESULTANT_OF, RESULTANTS, SECTIONS, TOLERANCE, History, MemberTable
from structsim.kernels.nonlinear.tangent import linearise
from structsim.kernels.simd import LANES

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
_ASKED = 3  # sum(w b^T g)
_RESIDUAL = 4  # r, by section
_D_PLASTIC = _RESIDUAL + SECTIONS  # by section
_D_WHOLE = _D_PLASTIC + SECTIONS  # by section
WORK_ROWS = _D_WHOLE + SECTIONS


@kernel
def solve_member(members: MemberTable, history: History, member: int, lane: int, own: Array, work: Array) -> bool:
    """From the forces s in work[FORCE], find the change of p, as work[GROWTH]. `own` is H. It says if it converged."""
    work[GROWTH] = 0.0
    descent = 0.0  # at the start of the current step
    length = 0.0  # of that step, as a share of Newton's
    for _ in range(_ITERATIONS):
        misfit, yielding = _residual(members, history, member, lane, work)
        if misfit < _MISFIT * members.strength[member, lane]:
            return True
        # The energy is convex, so a step that passed its lowest point is drawn back, by the secant rule.
        slope = _descent(members, member, work)
        if length and slope < -_UPHILL * descent:
            back = length * min(max(slope / (slope - descent), _LEAST_RETREAT), _MOST_RETREAT)
            _move(members, history, member, -back, work)
            length -= back
        else:
            if yielding != history.yielding:
                linearise(members, history, member, lane, own)
                history.yielding = yielding
            _direction(members, history, member, work)
            descent = _descent(members, member, work)
            length = 1.0
            _move(members, history, member, length, work)
    return False


@kernel
def _residual(members: MemberTable, history: History, member: int, lane: int, work: Array) -> tuple[float, int]:
    """Find what the fibres would add to each section's plastic deformation.

    It returns the sum of its sizes, and a number whose bits say which fibres yield.
    """
    misfit = 0.0
    yielding = 1  # so that it is never zero
    for section in range(SECTIONS):
        plastic = history.sections[section]
        d = section_deformation(members, member, section, work[FORCE], plastic)
        found, fibres = plastic_deformation(members, history, member, lane, section, d)
        yielding = yielding << LANES | fibres
        for i in range(RESULTANTS):
            residual = found[i] - plastic[i]
            history.strains[section, i] = d[i]
            work[_RESIDUAL + section, i] = residual
            misfit += abs(residual)
    return misfit, yielding


@kernel
def _descent(members: MemberTable, member: int, work: Array) -> float:
    """How fast the energy falls along the current direction."""
    rate = 0.0
    for section in range(SECTIONS):
        for i in range(RESULTANTS):
            rate += members.weights[member, section] * work[_D_WHOLE + section, i] * work[_RESIDUAL + section, i]
    return rate


@kernel
def _move(members: MemberTable, history: History, member: int, length: float, work: Array) -> None:
    """Go this far along the current direction."""
    for i in range(BASIC):
        work[FORCE, i] += length * work[_D_FORCE, i]
    for section in range(SECTIONS):
        plastic = work[_D_PLASTIC + section]
        for i in range(RESULTANTS):
            history.sections[section, i] += length * plastic[i]
        weight = length * members.weights[member, section]
        b = interpolation(members, member, section)
        for i in range(BASIC):
            work[GROWTH, i] += weight * b[i] * plastic[RESULTANT_OF[i]]


@kernel
def _direction(members: MemberTable, history: History, member: int, work: Array) -> None:
    """Newton's step. A section with plastic flexibility T and residual r gains g + T b ds, where g = r + T r.

    The forces change by ds = A sum(w b^T g).
    """
    asked = work[_ASKED]
    asked[:] = 0.0
    for section in range(SECTIONS):
        t = history.flexibility[section]
        r = work[_RESIDUAL + section]
        g = work[_D_PLASTIC + section]
        for i in range(RESULTANTS):
            g[i] = r[i] + t[i, 0] * r[0] + t[i, 1] * r[1] + t[i, 2] * r[2]
        b = interpolation(members, member, section)
        for i in range(BASIC):
            asked[i] += members.weights[member, section] * b[i] * g[RESULTANT_OF[i]]

    for i in range(BASIC):
        force = 0.0
        for j in range(BASIC):
            force += history.restraint[i, j] * asked[j]
        work[_D_FORCE, i] = force

    for section in range(SECTIONS):
        t = history.flexibility[section]
        g = work[_D_PLASTIC + section]
        stresses = section_stresses(members, member, section, work[_D_FORCE])
        for i in range(RESULTANTS):
            g[i] += t[i, 0] * stresses[0] + t[i, 1] * stresses[1] + t[i, 2] * stresses[2]
            work[_D_WHOLE + section, i] = g[i] + stresses[i]
