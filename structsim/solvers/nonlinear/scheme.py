"""The matrices of a step, made once for all steps and runs."""

import math
from collections.abc import Iterable, Sequence
from itertools import accumulate

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels.block_sparse import HEIGHT, BlockSparseRows
from structsim.kernels.nonlinear.state import BASIC, COLUMN_GAUGES, SWAYS, Parts, Scheme
from structsim.kernels.simd import LANES
from structsim.linalg.dissection import dissect
from structsim.model.damping import Rayleigh
from structsim.model.structure import Structure
from structsim.solvers.interface import Readout
from structsim.solvers.nonlinear.elements import tables
from structsim.solvers.nonlinear.factor import single_factor

_LEAF = 40  # DOFs; the smaller, the fewer entries the factor has
_WHOLE = math.lcm(HEIGHT, LANES)  # DOFs that make whole block rows and whole chunks
_STEP_ERROR = 2e-5  # of a step's correction, which is itself a small share of the motion


class Model:
    """A structure with its DOFs in the order of elimination, and padded to whole block rows and chunks."""

    def __init__(self, structure: Structure, pattern: Array, readouts: Iterable[Readout]) -> None:
        """`pattern` is (dof, input): the forces of a unit of each input."""
        assembly = structure.assembly
        self.structure = structure
        self._readouts = list(readouts)
        self._stiffness = structure.elastic_stiffness
        nodes = assembly.dofs // 6
        self.order = np.concatenate([part.rows for part in dissect(self._stiffness, nodes, _LEAF)])
        self.tables = tables(structure, self.order)
        self._pattern = sparse.csr_array(np.column_stack([pattern, structure.weight]))
        self.inputs = self._pattern.shape[1] - 1  # without gravity
        self.outputs = sum(readout.rows.shape[0] for readout in self._readouts)
        self.parts = self._parts()

    def _parts(self) -> Parts:
        dofs = math.ceil(self.structure.size / _WHOLE) * _WHOLE
        sizes = {
            **dict.fromkeys(("u", "w", "z", "last"), dofs),
            "loads": self.inputs + 1,
            "shears": SWAYS * len(self.structure.p_delta.members),
        }
        return Parts(0, *accumulate(sizes.values()))

    def scheme(self, rate: float) -> Scheme:
        """For steps of 2 / rate seconds, or for a static analysis if rate is zero."""
        parts = self.parts
        p_delta = self.structure.p_delta
        mass = self._ordered(self.structure.assembly.mass)
        a, b, full = self._damping(rate)
        besides_members = (rate**2 + rate * a) * mass + self._ordered(p_delta.stiffness)
        effective = (1 + rate * b) * self._ordered(self._stiffness) + besides_members + rate * full
        factor, error = single_factor(effective, parts.w)

        # The acceleration is rate^2 u - z, and the velocity rate u - w.
        outer_forces = {
            parts.u: -besides_members,
            parts.w: a * mass,
            parts.z: mass,
            parts.loads: self._pattern[self.order],
            parts.shears: sparse.csr_array(-p_delta.sway.T)[self.order],
        }
        full.resize((parts.w, parts.w))  # with the padding
        full_damping = sparse.vstack([sparse.csr_array(full.shape), -full], "csr")
        gauges = sparse.vstack([self._column_gauges(), *self._output_gauges(rate)], "csr")
        return Scheme(
            outer_forces=BlockSparseRows.of(self._stacked(outer_forces, parts.w)),
            full_damping=BlockSparseRows.of(full_damping, HEIGHT, np.float32),
            factor=factor,
            gauges=BlockSparseRows.of(gauges),
            rate=rate,
            viscosity=np.full(LANES, b),
            rounds=math.ceil(math.log(_STEP_ERROR) / math.log(error)),
        )

    def _damping(self, rate: float) -> tuple[float, float, Sparse]:
        """a, b and a full matrix, in the order of elimination, where C = a M + b K + that matrix."""
        structure = self.structure
        nothing = sparse.csr_array((structure.size, structure.size))
        if not rate:
            return 0.0, 0.0, nothing
        if isinstance(structure.damping, Rayleigh):
            return *structure.rayleigh, nothing
        return 0.0, 0.0, self._ordered(structure.damping_matrix())

    def displaced_outputs(self, u: Array) -> Array:
        """The outputs at rest, for displacements in the order of elimination."""
        in_own_order = u[np.argsort(self.order)]
        return np.concatenate([own.rows @ in_own_order * (own.quantity == "displacement") for own in self._readouts])

    def _ordered(self, matrix: Sparse) -> Sparse:
        return matrix[self.order][:, self.order]

    def _stacked(self, matrices: dict[int, Sparse], height: int) -> Sparse:
        """A matrix for the stacked vector, from those for the parts that start at these rows."""
        blocks = {start: sparse.coo_array(matrix) for start, matrix in matrices.items()}
        values = np.concatenate([block.data for block in blocks.values()])
        rows = np.concatenate([block.row for block in blocks.values()])
        columns = np.concatenate([block.col + start for start, block in blocks.items()])
        stacked = sparse.csr_array((values, (rows, columns)), shape=(height, self.parts.end))
        stacked.eliminate_zeros()
        return stacked

    def _column_gauges(self) -> Sparse:
        """The rows that give each column's stretch and its two sways, column after column."""
        p_delta = self.structure.p_delta
        count = len(p_delta.members)
        rows = sparse.vstack([self.tables.rows[BASIC * p_delta.members], p_delta.sway[:, self.order]], "csr")
        stretches = np.arange(count)
        sways = count + np.arange(SWAYS * count).reshape(-1, SWAYS)
        by_column = np.column_stack([stretches, sways]).ravel()
        return self._stacked({self.parts.last: rows[by_column]}, COLUMN_GAUGES * count)

    def _output_gauges(self, rate: float) -> Iterable[Sparse]:
        """The rows of each readout, on the u of a finished step and the w and z of the next."""
        parts = self.parts
        weights = {
            "displacement": {parts.last: 1.0},
            "velocity": {parts.last: -rate, parts.w: 1.0},
            "acceleration": {parts.last: rate**2, parts.w: -2 * rate, parts.z: 1.0},
        }
        for readout in self._readouts:
            rows = sparse.csr_array(readout.rows)[:, self.order]
            terms = {start: weight * rows for start, weight in weights[readout.quantity].items()}
            yield self._stacked(terms, rows.shape[0])


def side_by_side(lanes: Sequence[Scheme]) -> Scheme:
    """The scheme of a batch, from that of each lane's structure."""
    first = lanes[0]
    if all(lane is first for lane in lanes):
        return first
    return first._replace(
        outer_forces=BlockSparseRows.side_by_side([lane.outer_forces for lane in lanes]),
        full_damping=BlockSparseRows.side_by_side([lane.full_damping for lane in lanes]),
        factor=BlockSparseRows.side_by_side([lane.factor for lane in lanes]),
        gauges=BlockSparseRows.side_by_side([lane.gauges for lane in lanes]),
        viscosity=np.array([lane.viscosity[0] for lane in lanes]),
    )
