"""A structure's state, and the loads that move it on: gravity, static loads, a pushover and shaking."""

import copy
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.kernels.newton.elements import evaluate
from structsim.kernels.newton.sparse import Entries, add_product
from structsim.kernels.newton.stepping import advance
from structsim.kernels.newton.tables import CONTROLLED, MOST_BASIC, Snapshot, Steps, Work
from structsim.kernels.simd import LANES, aligned_empty, aligned_zeros
from structsim.model import gravity
from structsim.model.members import BASIC
from structsim.model.structure import Structure
from structsim.solvers.interface import Readout
from structsim.solvers.newton.model import NewtonModel
from structsim.solvers.newton.readings import Readings

# On the residual forces, as a share of the forces' change in one step. What is left is carried into the next step,
# so errors do not add up.
DYNAMIC_TOLERANCE = 1e-2
STATIC_TOLERANCE = 1e-6
_SMALL_VIBRATION = 1e-3  # of a spring's yield deformation: about what wind and traffic give it
_CYCLE = 2 * np.pi * np.arange(1, 33) / 32  # the phases at which such a vibration is followed
_CYCLES = 3  # the loop has settled by the last
_NO_VALUES = np.zeros(0)


class VibrationStiffness(NamedTuple):
    """What small vibrations about a state feel."""

    whole: Sparse  # K on the structure's DOFs, with the P-delta of the present axial forces
    members: Array  # (member, 6, 6): on each one's basic deformations, without P-delta
    at_rest: Array  # the same before any load, but after imposed damage and conditions
    rows: Sparse  # (6 member + deformation, dof): those deformations
    damping: Sparse  # C, of which a part may follow the stiffness


class Pushed(NamedTuple):
    """The steps of a push that converged."""

    factors: Array  # on the load pattern, by step
    outputs: Array  # (step, output)


class Analysis:
    """One structure with its memory. Every method carries on from where the last one left it.

    A new one is unloaded, so `carry_weight` comes first. Forces and rows are on the structure's own DOFs. A method
    that takes steps returns an output for each one that converged, so a short array tells of a failure. The state is
    then the last one in equilibrium. Outputs are whole values, gravity's part included.
    """

    def __init__(self, structure: Structure) -> None:
        self.model = NewtonModel(structure)
        self._readings = Readings(self.model)
        self._gauges = self._readings.new_gauges()
        self._snapshots = self._new_snapshot(), self._new_snapshot()
        self._work = self._new_work()
        self._applied = np.zeros(structure.size)  # the load that the next one replaces
        self._evaluate(self.model.layout.trial_functions, self._now, self._work)
        self._snapshots[1].values[:] = self._now.values

    def copy(self) -> "Analysis":
        """One that goes on by itself from this state. It is far quicker than a new one."""
        other = copy.copy(self)
        other._snapshots = self._new_snapshot(self._now.values), self._new_snapshot(self._now.values)
        other._work = _copied(self._work)
        other._gauges = _copied(self._gauges)
        return other

    def readout(self, readouts: Iterable[Readout]) -> Sparse:
        """Some readouts, stacked, as the methods below take them. Their `through` is left to the caller."""
        model = self.model
        parts = [sparse.csr_array((0, model.snapshot_size))]
        for readout in readouts:
            if readout.quantity == "force":
                parts.append(readout.rows @ model.basic_forces[: readout.rows.shape[1]])
            else:
                parts.append(model.reading(readout.quantity, readout.rows))
        return sparse.csr_array(sparse.vstack(parts))

    def read(self, readout: Sparse) -> Array:
        """The outputs now."""
        return readout @ self._now.values

    def read_at_rest(self, readout: Sparse) -> Array:
        """The outputs now, as if nothing had velocity or acceleration."""
        still = self._new_snapshot(self._now.values)
        still.velocity[:] = 0.0
        still.acceleration[:] = 0.0
        return readout @ still.values

    @property
    def displacements(self) -> Array:
        """By DOF."""
        return self.model.by_dof(self._now.displacement)

    @property
    def evaluations(self) -> int:
        """How often the laws have been evaluated, which is what takes the time."""
        return int(self._gauges.evaluations[0])

    def carry_weight(self) -> bool:
        """Apply gravity, if the structure has it, once and for good. Returns whether it stands."""
        if not self.model.structure.has_gravity:
            return True
        share = 1 / gravity.STEPS
        steps = self._steps(0.0, self.model.weight()[:, None], np.full((1, 1), share), None)
        for _ in range(gravity.STEPS):
            for spring, row in self.model.layout.spring_rows:
                for snapshot in self._snapshots:
                    snapshot.deformation[row] += share * spring.offset
            if not len(self._advance(steps._replace(gravity_change=share))):
                return False
        return True

    def apply(
        self,
        pattern: Array,
        loads: Array,
        dt: float = 0.0,
        readout: Sparse | None = None,
        *,
        counted: bool = True,
        late_share: float = 0.0,
    ) -> Array:
        """Take a step to each row of `loads`, (step, input), and return the outputs, (step, output).

        `pattern` is (dof, input). The load takes the place of the last one, unless that was held.
        dt: the steps' length in s. With 0 they are static, and any motion is first stopped where it is.
        counted: whether the steps count in the peaks and energies of `results`.
        late_share: the weight of each step in the residual stresses.
        """
        changes = np.zeros((len(loads), pattern.shape[1] + 1))
        changes[:, :-1] = np.diff(loads, axis=0, prepend=0.0)
        changes[:1, -1] = -1.0  # takes the last load away
        steps = self._steps(dt, np.column_stack([pattern, self._applied]), changes, readout)
        outputs = self._advance(steps._replace(counted=counted, late_share=late_share))
        if len(outputs):
            self._applied = pattern @ loads[len(outputs) - 1]
        return outputs

    def push(self, pattern: Array, control: Array, targets: Array, readout: Sparse | None = None) -> Pushed:
        """Static steps under displacement control: `control` times the displacements reaches each target in turn.

        `pattern` and `control` are by DOF. The targets count from the present state, and the factors from the present
        load, to which the pattern is added. It follows a falling curve, but not one that snaps back.
        """
        model = self.model
        factor = model.reading("factors", sparse.csr_array(np.eye(LANES)[[CONTROLLED]]))
        rows = factor if readout is None else sparse.vstack([factor, readout])
        for snapshot in self._snapshots:
            snapshot.factors[CONTROLLED] = 0.0
        steps = self._steps(0.0, np.zeros((len(pattern), 1)), np.zeros((len(targets), 1)), rows)._replace(
            control=model.in_order(control),
            controlled_load=model.in_order(pattern),
            control_changes=np.diff(np.asarray(targets, float), prepend=0.0),
        )
        outputs = self._advance(steps)
        self._applied = self._applied + self._now.factors[CONTROLLED] * pattern
        return Pushed(outputs[:, 0], outputs[:, 1:])

    def hold(self) -> None:
        """Keep the present load on the structure, under all that follow."""
        self._applied = np.zeros_like(self._applied)

    def come_to_rest(self) -> bool:
        """Stop the motion, take away the load that is not held, and find equilibrium. Returns whether there is one.

        It stands for a long rest once the strong shaking has died down: what is still moving then unloads statically.
        """
        return len(self.apply(np.zeros((len(self._applied), 1)), np.zeros((1, 1)))) == 1

    def vibration_stiffness(self) -> VibrationStiffness:
        """From each law's `unloading_stiffness`, or its loop where it rests at a corner. Dashpots have none."""
        model = self.model
        unloading = self._unloading().stiffness
        self._soften_at_corners(unloading)
        own = model.of_elements(unloading)
        whole = model.linear_stiffness + model.deform.T @ own @ model.deform

        members = model.parts.linear.copy()
        of_members = model.selection[:, : BASIC * len(members)]
        basic = sparse.coo_array(of_members.T @ own @ of_members)
        np.add.at(members, (basic.row // BASIC, basic.row % BASIC, basic.col % BASIC), basic.data)
        symmetric = sparse.csr_array((whole + whole.T) / 2)
        damping = model.constant_damping
        if model.on_tangents.size:
            viscosity = model.of_elements(model.on_tangents.sum(axis=0) * unloading)
            damping = sparse.csr_array(damping + model.deform.T @ viscosity @ model.deform)
        return VibrationStiffness(symmetric, members, model.parts.elastic, model.parts.basic_rows, damping)

    def results(self) -> dict[str, Any]:
        """What the members and dampers have been through, in all steps that counted. docs/concrete.md lists them."""
        return self._readings.results(self._gauges, self._now, self._unloading())

    def forget_residuals(self) -> None:
        """Start the mean that gives the residual stresses anew."""
        self._gauges.late_reading[:] = 0.0
        self._gauges.late_stress[:] = 0.0

    @property
    def _now(self) -> Snapshot:
        return self._snapshots[0]

    def _new_snapshot(self, values: Array | float = 0.0) -> Snapshot:
        own = aligned_zeros(self.model.snapshot_size)
        own[:] = values
        return self.model.snapshot(own)

    def _new_work(self) -> Work:
        layout = self.model.layout
        states = aligned_zeros(2, len(layout.states))
        states[:] = layout.states
        by_dof = "compliance", "residual", "correction", "driving_change", "spare"
        return Work(
            states=states,
            committed=np.zeros(1, np.int64),
            **{name: aligned_zeros(layout.gauged_fibres + layout.scratch_fibres) for name in ("strain", "stress")},
            tangent=aligned_zeros(layout.scratch_fibres),
            factor=aligned_zeros(len(self.model.equations.triangle.rows)),
            factored=aligned_zeros(layout.stiffnesses),
            factored_rate=np.full(1, np.nan),
            **{name: aligned_zeros(self.model.dofs) for name in by_dof},
            **{name: aligned_zeros(layout.deformations) for name in ("deformation_change", "force_change")},
            deformation_rate=aligned_zeros(layout.first_station),
            small=aligned_zeros(2 * MOST_BASIC * LANES),
        )

    def _evaluate(self, laws: tuple[Any, ...], snapshot: Snapshot, work: Work) -> None:
        evaluate(laws, self.model.elements, snapshot, work, 0.0, 0.0)

    def _unloading(self) -> Snapshot:
        """The present snapshot, with the stiffnesses and flexibilities of small vibrations. Its forces mean nothing."""
        snapshot = self._new_snapshot(self._now.values)
        self._evaluate(self.model.layout.unloading_functions, snapshot, _copied(self._work))
        sways = slice(self.model.layout.first_sway, self.model.layout.first_beam)
        snapshot.stiffness[sways] = self._now.stiffness[sways]
        return snapshot

    def _soften_at_corners(self, stiffness: Array) -> None:
        """Give the peak-oriented springs that carry no force the stiffness of their small loops.

        Shaking that dies down often leaves them so. However small a vibration is, it then takes them from unloading
        to the far softer reloading twice in every cycle. The part of the force that is in phase sets the frequency.
        """
        amplitudes = {
            row: _SMALL_VIBRATION * spring.law.yield_strain
            for spring, row in self.model.layout.spring_rows
            if spring.law.peak_oriented and spring.law.yield_strain
        }
        rows = [row for row, own in amplitudes.items() if abs(self._now.force[row]) < stiffness[row] * own]
        if not rows:
            return
        amplitude = np.array([amplitudes[row] for row in rows])
        snapshot = self._new_snapshot(self._now.values)
        work = _copied(self._work)
        for _ in range(_CYCLES):
            in_phase = np.zeros(len(rows))
            for swing in np.sin(_CYCLE):
                snapshot.deformation[rows] = self._now.deformation[rows] + swing * amplitude
                self._evaluate(self.model.layout.trial_functions, snapshot, work)
                work.committed[0] = 1 - work.committed[0]
                in_phase += 2 * swing * snapshot.force[rows] / len(_CYCLE)
        stiffness[rows] = in_phase / amplitude

    def _steps(self, dt: float, pattern: Array, changes: Array, readout: Sparse | None) -> Steps:
        rows = sparse.csr_array((0, self.model.snapshot_size)) if readout is None else readout
        return Steps(
            dt=float(dt),
            tolerance=DYNAMIC_TOLERANCE if dt else STATIC_TOLERANCE,
            pattern=Entries.of(pattern[self.model.order]),
            changes=changes,
            gravity_change=0.0,
            control=_NO_VALUES,
            controlled_load=_NO_VALUES,
            control_changes=np.zeros(len(changes)),
            readout=Entries.of(rows),
            outputs=np.empty((len(changes), rows.shape[0])),
            counted=True,
            late_share=0.0,
        )

    def _advance(self, steps: Steps) -> Array:
        model = self.model
        if not steps.dt:
            self._stop_motion()
        laws = model.layout.trial_functions
        taken = advance(laws, model.elements, model.equations, steps, self._snapshots, self._work, self._gauges)
        return steps.outputs[:taken]

    def _stop_motion(self) -> None:
        """What inertia and damping carried is left for the next step to balance."""
        now, before = self._snapshots
        add_product(self.model.equations.mass, now.acceleration, now.driving)
        add_product(self.model.equations.damping, now.velocity, now.driving)
        for part in (now.velocity, now.acceleration, now.lagged):
            part[:] = 0.0
        before.values[:] = now.values


def _copied(arrays: Any) -> Any:
    """A NamedTuple with copies of its arrays."""
    return type(arrays)(*(_aligned_copy(item) if isinstance(item, np.ndarray) else item for item in arrays))


def _aligned_copy(array: Array) -> Array:
    own = aligned_empty(*array.shape, dtype=array.dtype)
    own[:] = array
    return own
