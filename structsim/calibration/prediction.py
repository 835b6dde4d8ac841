"""A model's modes at the sensors, and how they move with its parameters."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from structsim.arrays import Array, Sparse
from structsim.calibration.measured import MeasuredModes, rows_of, unit_length
from structsim.calibration.parameters import Family
from structsim.identification.matching import pair
from structsim.model.modes import Modes
from structsim.model.structure import SMALL, Structure
from structsim.solvers.probes import Probes

_STEP = 1e-5  # of a parameter's logarithm, for the slopes of K and M
_INVISIBLE = 1e-4  # of the largest shape at the sensors: a mode that moves them less cannot have been measured
_REPEATED = 1e-4  # the relative gap between eigenvalues, under which shapes mix freely and so have no slope
_HEADROOM = 2.0  # the model's modes reach this many times the highest measured frequency, since it may start too stiff
_FEWEST_MODES = 12
_MOST_MODES = 96  # of a large structure, where more would take long
_MASSES_A_MODE = 6  # a large structure gives at most one mode for this many DOFs with mass


@dataclass(frozen=True, eq=False)
class Prediction:
    """The model at one `change` of its parameters."""

    change: Array
    structure: Structure
    modes: Modes
    rows: Sparse  # (channel, dof)

    @property
    def frequencies(self) -> Array:
        return self.modes.frequencies

    @cached_property
    def at_sensors(self) -> Array:
        """(channel, mode), of unit modal mass."""
        shapes = self.rows @ self.modes.shapes
        lengths = np.linalg.norm(shapes, axis=0)
        return np.where(lengths > _INVISIBLE * lengths.max(), shapes, 0)

    @cached_property
    def shapes(self) -> Array:
        """(channel, mode), of unit length, or zero where the sensors do not feel the mode."""
        return unit_length(self.at_sensors)

    def counterparts(self, earlier: "Prediction") -> Array:
        """For each mode of a nearby prediction, the one here that continues it. Modes may have changed places."""
        overlaps = earlier.modes.shapes.T @ (self.structure.assembly.mass @ self.modes.shapes)
        return pair(-(overlaps**2))[1]


class Predictor:
    """Gives a family's modes at the measured channels."""

    def __init__(self, family: Family, measured: MeasuredModes) -> None:
        self.family = family
        self._channels = measured.channels
        self._count = _mode_count(family.study.healthy, measured)
        self._rows = self._rows_on(family.study.healthy)

    def __call__(self, change: Array) -> Prediction:
        structure = self.family.structure(change)
        rows = self._rows if self.family.keeps_geometry else self._rows_on(structure)
        return Prediction(change, structure, structure.modes(self._count), rows)

    def _rows_on(self, structure: Structure) -> Sparse:
        located = Probes(structure, self.family.study.sensors).channels
        return located.rows[rows_of(self._channels, located.names)]

    def slopes(self, prediction: Prediction, chosen: Array) -> tuple[Array, Array]:
        """Of some modes' log frequencies (mode, parameter) and of their `shapes` (channel, mode, parameter).

        It is first-order perturbation (Fox and Kapoor), with a static correction for the modes that are left out.
        """
        structure = prediction.structure
        modes = structure.modes(structure.size) if structure.size <= SMALL else prediction.modes
        eigenvalues = (2 * np.pi * modes.frequencies) ** 2
        forces = self._unbalanced_forces(prediction, modes.shapes[:, chosen], eigenvalues[chosen])
        modal_forces = np.tensordot(modes.shapes.T, forces, 1)  # (every mode, chosen mode, parameter)
        own_forces = modal_forces[chosen, np.arange(len(chosen))]
        frequency_slopes = own_forces / (2 * eigenvalues[chosen, None])

        gaps = eigenvalues[chosen] - eigenvalues[:, None]
        mixing = gaps / (gaps**2 + (_REPEATED * eigenvalues[chosen]) ** 2)
        at_sensors = prediction.rows @ modes.shapes
        moves = np.tensordot(at_sensors, mixing[:, :, None] * modal_forces, 1)
        if len(at_sensors):
            flexibility = structure.factor.solve(prediction.rows.T.toarray()).T
            moves -= np.tensordot(flexibility - (at_sensors / eigenvalues) @ modes.shapes.T, forces, 1)

        shapes = prediction.shapes[:, chosen, None]
        across = moves - shapes * (shapes * moves).sum(axis=0)
        return frequency_slopes, across / np.linalg.norm(at_sensors[:, chosen], axis=0)[:, None]

    def _unbalanced_forces(self, prediction: Prediction, shapes: Array, eigenvalues: Array) -> Array:
        """(dK - eigenvalue dM) shape, as (dof, mode, parameter)."""

        def imbalance(structure: Structure) -> Array:
            return structure.stiffness_matrix() @ shapes - (structure.assembly.mass @ shapes) * eigenvalues

        here = imbalance(prediction.structure)
        forces = np.zeros((*shapes.shape, len(self.family)))
        for number, step in enumerate(_STEP * np.eye(len(self.family))):
            forces[:, :, number] = (imbalance(self.family.structure(prediction.change + step)) - here) / _STEP
        return forces


def _mode_count(structure: Structure, measured: MeasuredModes) -> int:
    """Enough modes to hold a counterpart for each measured one."""
    if structure.size <= SMALL:
        frequencies = structure.modes(structure.size).frequencies
        within_reach = np.count_nonzero(frequencies < _HEADROOM * measured.frequencies.max())
        return max(int(within_reach), 2 * len(measured), _FEWEST_MODES)
    most = min(_MOST_MODES, int(np.count_nonzero(structure.assembly.mass.diagonal())) // _MASSES_A_MODE)
    count = max(2 * len(measured), _FEWEST_MODES)
    while count < most and structure.modes(count).frequencies[-1] < measured.frequencies.max():
        count *= 2
    return max(min(count, most), _FEWEST_MODES)
