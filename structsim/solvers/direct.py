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
from structsim.solvers.massless import Equations

FOLD_LIMIT = 600  # DOFs up to which sub-steps are folded into one dense step
_TOLERANCE = 5e-4
_MOST_SUBSTEPS = 1024
_BLOCK = 1 << 19  # state values held at a time

Motion = dict[Quantity, Array]
Stepper = Callable[[Array, Array], None]


def _csr(matrix: Sparse) -> Csr:
    matrix = sparse.csr_array(matrix)
    return Csr(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data)


@dataclass(frozen=True, eq=False)
class Direct:
    equations: Equations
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
        size, samples = len(start) // 2, loads.shape[1]
        slope = np.gradient(loads, self.dt, axis=1)
        bend = np.pad(np.diff(loads, 2, axis=1) / self.dt**2, ((0, 0), (1, 1)))
        u, v, _ = self.equations.complete(
            start[:size, None], start[size:, None], loads[:, :1], slope[:, :1], bend[:, :1]
        )
        state = np.vstack([u, v]).ravel()
        motion = np.empty((3, outputs.shape[0], samples))
        for first in range(0, samples - 1, length := max(_BLOCK // size, 16)):
            span = slice(first, min(first + length + 1, samples))
            states = np.empty((span.stop - first, 2 * size))
            states[0] = state
            stepper(np.ascontiguousarray(loads[:, span].T), states)
            state = states[-1]
            u, v = np.vsplit(states.T, 2)
            parts = self.equations.complete(u, v, loads[:, span], slope[:, span], bend[:, span])
            motion[:, :, span] = [outputs @ part for part in parts]
        return {"displacement": motion[0], "velocity": motion[1], "acceleration": motion[2]}

    def _sparse(self, substeps: int, span: float | None = None) -> Stepper:
        system, h = self.equations, (span or self.dt) / substeps
        # A DOF without mass has a first-order equation, which the trapezoidal rule integrates.
        beta, gamma = np.where(system.massive, self.beta, 0.25), np.where(system.massive, self.gamma, 0.5)
        effective = (
            system.mass
            + system.damping @ sparse.diags_array(gamma * h)
            + system.stiffness @ sparse.diags_array(beta * h**2)
        )
        try:
            lu = splu(sparse.csc_array(effective), "MMD_AT_PLUS_A", diag_pivot_thresh=0.0)
        except RuntimeError:
            raise InputError("M + gamma h C + beta h^2 K is singular; check K for negative stiffness") from None
        factors = LuFactors(
            _csr(sparse.tril(lu.L, -1)), _csr(sparse.triu(lu.U, 1)), lu.U.diagonal(), lu.perm_r, lu.perm_c
        )
        residual = sparse.csr_array(sparse.hstack([-system.stiffness, -system.damping, system.pattern]))
        balance = _csr(residual)

        def step(loads: Array, states: Array) -> None:
            u, v = np.split(states[0, :, None], 2)
            load = loads[0, :, None]
            a = system.complete(u, v, load, 0 * load, 0 * load)[2].ravel()
            x, work = np.concatenate([states[0], loads[0]]), np.empty_like(a)
            sparse_steps(balance, factors, beta, gamma, system.massive * 1.0, h, substeps, loads, a, states, x, work)

        return step

    @cached_property
    def _folded(self) -> Stepper:
        """One sub-step is a matrix on (u, v, load, the load's rise over a sample). Its power is a whole sample's."""
        system = self.equations
        size, inputs = 2 * system.pattern.shape[0], system.pattern.shape[1]
        k, c, m = (matrix.diagonal()[system.massive] for matrix in (system.stiffness, system.damping, system.mass))
        fastest = max(np.sqrt(np.abs(k) / m).max(), (np.abs(c) / m).max())
        substeps = self.substeps or min(int(fine_substeps(fastest, self.dt)), 1 << 20)
        substep = self._sparse(1, self.dt / substeps)
        step = np.eye(size + 2 * inputs)  # transposed: a row is a unit state, then where it goes
        for row in step:
            load, rise = np.split(row[size:], 2)
            states = np.array([row[:size], row[:size]])
            substep(np.array([load, load + rise / substeps]), states)
            row[:size] = states[1]
            load += rise / substeps
        transition, held, rising = np.split(
            np.linalg.matrix_power(step, substeps)[:, :size].copy(), [size, size + inputs]
        )

        def advance(loads: Array, states: Array) -> None:
            states[1:] = loads[:-1] @ held + np.diff(loads, axis=0) @ rising
            folded_steps(transition, states)

        return advance


def _refine(run: Callable[[int], Motion]) -> Motion:
    """Add sub-steps until Richardson's estimate of the error, which falls as their square, is small enough."""
    substeps, ratio, coarse = 2, 2, run(2)
    while True:
        substeps *= ratio
        fine = run(substeps)
        with np.errstate(all="ignore"):
            changes = [np.linalg.norm(fine[name] - coarse[name]) / (np.linalg.norm(fine[name]) or 1) for name in fine]
        error = np.nan_to_num(np.max(changes), nan=1e9, posinf=1e9) / (ratio**2 - 1)
        if error <= _TOLERANCE:
            return fine
        if substeps >= _MOST_SUBSTEPS:
            message = f"{substeps} sub-steps leave an error of about {error:.1%}; choose more with substeps="
            warnings.warn(message, stacklevel=2)
            return fine
        ratio, coarse = min(math.ceil(1.1 * math.sqrt(error / _TOLERANCE)), 4), fine
