"""Newmark's method for any linear system, M a + C v + K u = f."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy import sparse

from structsim.arrays import Array, Sparse, finite_array, real_array
from structsim.errors import InputError
from structsim.kernels.modal import ModalFilter
from structsim.kernels.oscillators import MOST_SUBSTEPS, Oscillators, Quantity
from structsim.linalg.matrices import dense, system_matrices
from structsim.model.modes import complete_basis, uncoupled_damping
from structsim.settings import Count, NonNegative, Number, Positive, checked
from structsim.solvers.direct import Direct
from structsim.solvers.massless import PartitionedEquations

MODAL_LIMIT = 3000  # DOFs up to which every mode is found
_DENSE_SELECTION = 200  # DOFs up to which making a sparse matrix costs more than it saves
_SHIFT = 1e-6  # of the mean omega^2 on the diagonal: enough to make K definite, and little enough to cost no digits
_UNREACHED = 1e-9  # of the largest: a force's or a state's share in a shape that is only rounding
_GLANCE = 64  # samples that are looked at first, since most rows of a force that act at all act at once


class History:
    """The motion that `newmark` finds, as (output, time). Each quantity is computed when it is first read.

    Attributes:
        dt: The time between samples, in s.
        method: How it was solved: "modal" or "direct".
    """

    def __init__(self, compute: Callable[[Quantity], Array], dt: float, samples: int, method: str) -> None:
        self._compute = functools.cache(compute)
        self._samples = samples
        self.dt = dt
        self.method = method

    @property
    def time(self) -> Array:
        """Of each sample, in s."""
        return np.arange(self._samples) * self.dt

    @property
    def displacement(self) -> Array:
        """In m or rad, if the matrices and forces are in SI units."""
        return self._compute("displacement")

    @property
    def velocity(self) -> Array:
        """In m/s or rad/s, likewise."""
        return self._compute("velocity")

    @property
    def acceleration(self) -> Array:
        """In m/s² or rad/s², likewise."""
        return self._compute("acceleration")


@checked
def newmark(
    M: Any,
    C: Any,
    K: Any,
    force: Any,
    dt: Annotated[Positive, Field(le=1e9)],
    *,
    beta: NonNegative = 0.25,
    gamma: Annotated[Number, Field(ge=0.5)] = 0.5,
    u0: Any = None,
    v0: Any = None,
    inputs: Any = None,
    outputs: Any = None,
    substeps: Annotated[Count, Field(le=MOST_SUBSTEPS)] | None = None,
) -> History:
    """Integrate M a + C v + K u = force, for plain matrices in any consistent units.

    With gamma = 1/2 the method is of second order, and for 2 beta >= gamma it is stable at any step.

    Args:
        M: The mass matrix, which may be singular. All three are symmetric, and dense or sparse.
        C: The damping matrix, or None.
        K: The stiffness matrix.
        force: (dof, time), taken as linear between samples. With `inputs`, it is (input, time).
        dt: The time between samples, in s.
        beta: Newmark's. The default is that of average acceleration.
        gamma: Newmark's. Over 1/2, it adds numerical damping.
        u0: Each DOF's displacement at the start. The default is zero.
        v0: Each DOF's velocity at the start. The default is zero.
        inputs: The DOFs that the force's rows act on, counted from 0; or a (dof, input) matrix that spreads them.
        outputs: The DOFs to return, or an (output, dof) matrix that combines them. The default is all.
        substeps: Newmark steps a sample. The default takes enough that the step leaves an error under 0.1%.

    Example:
        ```python
        import numpy as np
        import structsim as ss

        step_load = np.full((1, 200), 1000.0)  # N
        history = ss.newmark([[100.0]], None, [[4e4]], step_load, dt=0.01)
        print(history.displacement.max())  # twice the static 0.025 m
        ```
    """
    mass, damping, stiffness = system_matrices(M, C, K)
    size = mass.shape[0]
    pattern, loads = _loads(force, inputs, size)
    rows = _selection("outputs", slice(None) if outputs is None else outputs, size)
    start = (_start("u0", u0, size), _start("v0", v0, size))

    modes = None
    if size <= MODAL_LIMIT:
        modes = _uncouple(dense(mass), dense(damping), dense(stiffness), pattern, start)
    if modes is None:
        equations = PartitionedEquations(*map(sparse.csr_array, (mass, damping, stiffness, pattern)))
        motion = Direct(equations, dt, beta, gamma, substeps).respond(loads, sparse.csr_array(rows), *start)
        if not np.isfinite(motion["acceleration"]).all():
            raise InputError("the response diverged: the system is unstable, or the step too long for beta and gamma")
        return History(motion.__getitem__, dt, loads.shape[1], "direct")

    # A sub-step h is stable while (omega h)^2 (gamma / 2 - beta) <= 1.
    needed = dt * np.sqrt(max(gamma / 2 - beta, 0) * max(modes.stiffness.max(), 0))
    if substeps and substeps < needed:
        raise InputError(f"beta = {beta} and gamma = {gamma} are unstable here under substeps={int(needed) + 1}")
    oscillators = Oscillators.fold(modes.stiffness, modes.damping, dt, beta=beta, gamma=gamma, substeps=substeps)
    return History(_superposition(modes, oscillators, pattern, loads, rows), dt, loads.shape[1], "modal")


class _Uncoupled(NamedTuple):
    """A system as one oscillator of unit mass for each mode."""

    shapes: Array  # of unit modal mass
    stiffness: Array
    damping: Array
    state: Array  # (mode, 2): the initial displacement and velocity


def _superposition(
    modes: _Uncoupled, oscillators: Oscillators, pattern: Array | Sparse, loads: Array, rows: Array | Sparse
) -> Callable[[Quantity], Array]:
    """From a quantity to its history in the outputs `rows`, summed over the modes."""
    shares = (pattern.T @ modes.shapes).T  # (mode, input)
    shapes = rows @ modes.shapes
    state = modes.state - oscillators.lead * (shares @ loads[:, 0])[:, None]
    gain = shares[:, :, None, None] * oscillators.gain[:, None, None]

    def compute(quantity: Quantity) -> Array:
        reading, through = oscillators.reading(quantity)
        recurrence = ModalFilter(oscillators.transition, gain, reading)
        return recurrence.superpose(loads, shapes, (shapes * through) @ shares, loads.shape[1], state=state)

    return compute


def _uncouple(
    mass: Array, damping: Array, stiffness: Array, pattern: Array | Sparse, start: tuple[Array, Array]
) -> _Uncoupled | None:
    """The modes, if they alone give the whole response."""
    # The shift lets a free body, whose K is singular, be solved like any other.
    carried = np.diagonal(mass) > 0
    shift = _SHIFT * np.abs(np.diagonal(stiffness)[carried] / np.diagonal(mass)[carried]).mean() or 1.0
    shifted = stiffness + shift * mass
    try:
        basis = complete_basis(mass, shifted)
    except np.linalg.LinAlgError:
        return None
    coefficients = uncoupled_damping(basis, damping)
    if coefficients is None:
        return None

    # Motions without mass stay at rest unless the force or the initial state reaches them.
    massive = basis.masses > 0
    state = (np.array(start) @ shifted @ basis.shapes).T
    reach = np.abs(np.vstack([pattern.T @ basis.shapes, state.T]))
    if (reach[:, ~massive] > _UNREACHED * reach.max(axis=1, keepdims=True)).any():
        return None

    masses = basis.masses[massive]
    roots = np.sqrt(masses)
    return _Uncoupled(
        shapes=basis.shapes[:, massive] / roots,
        stiffness=1 / masses - shift,
        damping=coefficients[massive] / masses,
        state=state[massive] * roots[:, None],
    )


def _loads(force: ArrayLike, inputs: Any, size: int) -> tuple[Array | Sparse, Array]:
    """The (dof, input) pattern, and a copy of the force's rows that are not all zero."""
    loads = np.atleast_2d(real_array("force", dense(force)))
    pattern = None if inputs is None else _selection("inputs", inputs, size, transposed=True)
    expected = size if pattern is None else pattern.shape[0]
    if loads.ndim != 2 or len(loads) != expected or loads.shape[1] < 2:
        raise InputError(
            f"force has shape {loads.shape}; it needs {expected} rows, one for each "
            f"{'DOF' if pattern is None else 'input'}, and at least 2 samples along the last axis"
        )
    acting = [row for row, load in enumerate(loads) if _acts(load)]
    if not acting:
        acting = [0]  # the solvers need one input, even if it is zero
    pattern = _selection("inputs", acting, size) if pattern is None else pattern[acting]
    return pattern.T, finite_array("force", loads[acting])


def _acts(load: Array) -> bool:
    """Whether a row of float64 is not all zero. Testing its bits is quicker than comparing its numbers."""
    return bool(load[:_GLANCE].any() or np.bitwise_or.reduce(load.view(np.uint64)))


def _selection(name: str, chosen: Any, size: int, *, transposed: bool = False) -> Array | Sparse:
    """DOF numbers, a mask, a slice or a matrix, as a (row, dof) matrix."""
    if not isinstance(chosen, slice) and np.ndim(chosen) == 2:
        return _given_matrix(name, chosen, size, transposed=transposed)
    try:
        numbers = np.atleast_1d(np.arange(size)[chosen if isinstance(chosen, slice) else np.asarray(chosen)])
    except IndexError as error:
        raise InputError(f"{name} must be DOF numbers from 0 to {size - 1}, or a matrix: {error}") from None
    if size <= _DENSE_SELECTION:
        return np.eye(size)[numbers]
    return sparse.csr_array((np.ones(len(numbers)), numbers, np.arange(len(numbers) + 1)), shape=(len(numbers), size))


def _given_matrix(name: str, given: Any, size: int, *, transposed: bool) -> Array | Sparse:
    """The user's (row, dof) matrix, checked. With `transposed` it comes as (dof, row)."""
    if sparse.issparse(given):
        finite_array(name, given.tocoo().data)
        matrix = sparse.csr_array(given, dtype=float)
    else:
        matrix = finite_array(name, given)
    by_row = matrix.T if transposed else matrix
    if by_row.shape[1] != size:
        raise InputError(f"{name} has shape {matrix.shape}; it needs {size} {'rows' if transposed else 'columns'}")
    return by_row


def _start(name: str, values: ArrayLike | None, size: int) -> Array:
    """An initial displacement or velocity, checked. It is zero by default."""
    start = np.zeros(size) if values is None else finite_array(name, values).ravel()
    if len(start) != size:
        raise InputError(f"{name} has {len(start)} values; it needs {size}, one for each DOF")
    return start
