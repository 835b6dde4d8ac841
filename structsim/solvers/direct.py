"""Newmark's method for damping that modes do not uncouple, and for systems too large to find every mode of."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from structsim.arrays import Array, Sparse
from structsim.errors import InputError
from structsim.kernels.direct import Csr, LuFactors, folded_steps, sparse_steps
from structsim.kernels.oscillators import Quantity, fine_substeps
from structsim.solvers.massless import PartitionedEquations

FOLD_LIMIT = 600  # DOFs up to which sub-steps are folded into one dense step
_MOST_FOLDED = 1 << 20  # sub-steps; more would lose to rounding what they gain
_TOLERANCE = 5e-4  # the relative error of the sub-steps: half of the 0.1% that `newmark` promises
_MOST_SUBSTEPS = 1024  # when each is taken; past this, a warning serves better than a longer wait
_MARGIN = 1.1  # on the sub-steps that the error seems to ask for, so that one more round is usually the last
_MOST_REFINEMENT = 4  # in one round, since an estimate from coarse steps is rough
_DIVERGED = 1e9  # stands for the error of a response that is not finite
_BLOCK = 1 << 19  # state values held at a time
_SHORTEST_BLOCK = 16  # samples, so that a huge system is not started again at every one

Motion = dict[Quantity, Array]
Stepper = Callable[[Array, Array], None]  # under loads (time, input), it fills states[1:] from states[0]


def _csr(matrix: Sparse) -> Csr:
    matrix = sparse.csr_array(matrix)
    return Csr(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data)


@dataclass(frozen=True, eq=False)
class Direct:
    """Steps on the coupled equations, `substeps` to a sample of `dt` seconds. By default it chooses how many."""

    equations: PartitionedEquations
    dt: float
    beta: float = 0.25
    gamma: float = 0.5
    substeps: int | None = None

    def respond(self, loads: Array, outputs: Sparse, u0: Array | None = None, v0: Array | None = None) -> Motion:
        """The outputs' motion as (output, time), under loads (input, time)."""
        turn = self.equations.turn
        start = np.concatenate([np.zeros(turn.shape[0]) if x is None else turn.T @ x for x in (u0, v0)])

        def run(stepper: Stepper) -> Motion:
            with np.errstate(all="ignore"):  # the caller checks for divergence
                return self._march(stepper, loads, outputs @ turn, start)

        if turn.shape[0] <= FOLD_LIMIT:
            return run(self._folded)
        if self.substeps:
            return run(self._sparse(self.substeps))
        return _refine(lambda substeps: run(self._sparse(substeps)))

    def _march(self, stepper: Stepper, loads: Array, outputs: Sparse, start: Array) -> Motion:
        """Step through the load a block of samples at a time, and keep only the outputs."""
        size = len(start) // 2
        samples = loads.shape[1]
        slope = np.gradient(loads, self.dt, axis=1)
        bend = np.pad(np.diff(loads, 2, axis=1) / self.dt**2, ((0, 0), (1, 1)))
        u0, v0 = np.vsplit(start[:, None], 2)
        u, v, _ = self.equations.complete(u0, v0, loads[:, :1], slope[:, :1], bend[:, :1])
        state = np.vstack([u, v]).ravel()
        motion = np.empty((3, outputs.shape[0], samples))
        length = max(_BLOCK // size, _SHORTEST_BLOCK)
        for first in range(0, samples - 1, length):
            span = slice(first, min(first + length + 1, samples))  # it starts on the last block's last sample
            states = np.empty((span.stop - first, 2 * size))
            states[0] = state
            stepper(np.ascontiguousarray(loads[:, span].T), states)
            state = states[-1]
            u, v = np.vsplit(states.T, 2)
            parts = self.equations.complete(u, v, loads[:, span], slope[:, span], bend[:, span])
            motion[:, :, span] = [outputs @ part for part in parts]
        return {"displacement": motion[0], "velocity": motion[1], "acceleration": motion[2]}

    def _sparse(self, substeps: int, span: float | None = None) -> Stepper:
        """Take every sub-step, with sparse factors. The samples are `span` seconds apart, or dt by default."""
        system = self.equations
        h = (span or self.dt) / substeps
        # A DOF without mass has a first-order equation, which the trapezoidal rule integrates.
        beta = np.where(system.massive, self.beta, 0.25)
        gamma = np.where(system.massive, self.gamma, 0.5)
        massive = system.massive.astype(float)
        effective = (
            system.mass
            + system.damping @ sparse.diags_array(gamma * h)
            + system.stiffness @ sparse.diags_array(beta * h**2)
        )
        factors = _factors(effective)
        residual = _csr(sparse.hstack([-system.stiffness, -system.damping, system.pattern]))

        def step(loads: Array, states: Array) -> None:
            u, v = np.split(states[0, :, None], 2)
            load = loads[0, :, None]
            _, _, a = system.complete(u, v, load, 0 * load, 0 * load)
            x = np.concatenate([states[0], loads[0]])
            work = np.empty(len(a))
            sparse_steps(residual, factors, beta, gamma, massive, h, substeps, loads, a.ravel(), states, x, work)

        return step

    @cached_property
    def _folded(self) -> Stepper:
        """One sub-step is a matrix on (u, v, load, the load's rise over a sample). Its power is a whole sample's."""
        system = self.equations
        size = 2 * system.pattern.shape[0]
        inputs = system.pattern.shape[1]
        substeps = self.substeps or self._fine_substeps()
        substep = self._sparse(1, self.dt / substeps)
        step = np.eye(size + 2 * inputs)  # transposed: a row is a unit state, then where it goes
        for row in step:
            load, rise = np.split(row[size:], 2)
            states = np.array([row[:size], row[:size]])
            substep(np.array([load, load + rise / substeps]), states)
            row[:size] = states[1]
            load += rise / substeps
        whole_sample = np.linalg.matrix_power(step, substeps)[:, :size].copy()
        transition, held, rising = np.split(whole_sample, [size, size + inputs])

        def advance(loads: Array, states: Array) -> None:
            states[1:] = loads[:-1] @ held + np.diff(loads, axis=0) @ rising
            folded_steps(transition, states)

        return advance

    def _fine_substeps(self) -> int:
        """Enough for the fastest motion that any DOF has while the others are held."""
        system = self.equations
        k, c, m = (matrix.diagonal()[system.massive] for matrix in (system.stiffness, system.damping, system.mass))
        fastest = max(np.sqrt(np.abs(k) / m).max(), (np.abs(c) / m).max())
        return min(fine_substeps(float(fastest), float(self.dt)), _MOST_FOLDED)


def _factors(effective: Sparse) -> LuFactors:
    """Of the matrix that gives a sub-step's acceleration."""
    try:
        lu = splu(sparse.csc_array(effective), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0)
    except RuntimeError:
        raise InputError("M + gamma h C + beta h^2 K is singular; check K for negative stiffness") from None
    return LuFactors(
        lower=_csr(sparse.tril(lu.L, -1)),
        upper=_csr(sparse.triu(lu.U, 1)),
        pivots=lu.U.diagonal(),
        row_order=lu.perm_r,
        column_order=lu.perm_c,
    )


def _refine(run: Callable[[int], Motion]) -> Motion:
    """Add sub-steps until Richardson's estimate of the error, which falls as their square, is small enough."""
    substeps = 2
    ratio = 2
    coarse = run(substeps)
    while True:
        substeps *= ratio
        fine = run(substeps)
        error = _largest_change(coarse, fine) / (ratio**2 - 1)
        if error <= _TOLERANCE:
            return fine
        if substeps >= _MOST_SUBSTEPS:
            message = f"{substeps} sub-steps leave an error of about {error:.1%}; choose more with substeps="
            warnings.warn(message, stacklevel=2)
            return fine
        ratio = min(math.ceil(_MARGIN * math.sqrt(error / _TOLERANCE)), _MOST_REFINEMENT)
        coarse = fine


def _largest_change(coarse: Motion, fine: Motion) -> float:
    """The relative RMS difference in the quantity that differs most."""
    with np.errstate(all="ignore"):
        changes = [np.linalg.norm(fine[name] - coarse[name]) / (np.linalg.norm(fine[name]) or 1) for name in fine]
    return float(np.nan_to_num(np.max(changes), nan=_DIVERGED, posinf=_DIVERGED))
