"""A member's tangent, which changes only when another set of its fibres yields, and so is kept in its history."""

from structsim.arrays import Array
from structsim.kernels import kernel
from structsim.kernels.nonlinear.sections import interpolation, plastic_flexibility
from structsim.kernels.nonlinear.state import BASIC, RESULTANT_OF, SECTIONS, History, MemberTable
from structsim.kernels.simd import stack_array

_AUGMENTED = 2 * BASIC  # columns: a matrix, and its right-hand sides


@kernel
def linearise(members: MemberTable, history: History, member: int, lane: int, own: Array) -> None:
    """Find each section's plastic flexibility T, and the member's restraint A. `own` is H.

    With F = sum(w b^T T b), a plastic deformation g that the fibres ask for changes the forces by A g, where
    (I + (I - H) F) A = -(I - H).
    """
    flexibility = stack_array(BASIC, BASIC)
    flexibility[:] = 0.0
    for section in range(SECTIONS):
        t = history.flexibility[section]
        d = history.strains[section]
        plastic_flexibility(members, member, lane, (d[0], d[1], d[2]), history.fibres[section], t)
        weight = members.weights[member, section]
        b = interpolation(members, member, section)
        for i in range(BASIC):
            for j in range(BASIC):
                flexibility[i, j] += weight * b[i] * t[RESULTANT_OF[i], RESULTANT_OF[j]] * b[j]

    system = stack_array(BASIC, _AUGMENTED)
    for i in range(BASIC):
        for j in range(BASIC):
            identity = 1.0 if i == j else 0.0
            entry = identity + flexibility[i, j]
            for k in range(BASIC):
                entry -= own[i, k] * flexibility[k, j]
            system[i, j] = entry
            system[i, BASIC + j] = own[i, j] - identity
    _eliminate(system)
    for i in range(BASIC):
        for j in range(BASIC):
            history.restraint[i, j] = system[i, BASIC + j]


@kernel
def _eliminate(system: Array) -> None:
    """Gauss-Jordan elimination with partial pivoting, which leaves the solutions in place of the right-hand sides."""
    for k in range(BASIC):
        pivot = k
        for i in range(k + 1, BASIC):
            if abs(system[i, k]) > abs(system[pivot, k]):
                pivot = i
        if pivot != k:
            for j in range(_AUGMENTED):
                system[pivot, j], system[k, j] = system[k, j], system[pivot, j]
        scale = 1 / system[k, k]
        for j in range(_AUGMENTED):
            system[k, j] *= scale
        for i in range(BASIC):
            factor = system[i, k] if i != k else 0.0
            for j in range(_AUGMENTED):
                system[i, j] -= factor * system[k, j]
