"""A stationary stage, solved linearly about the structure's state of rest."""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.model.places import Places
from structsim.solvers.at_rest import AtRest
from structsim.solvers.interface import Problem, Readout
from structsim.solvers.response import Response
from structsim.solvers.simulation import Draw, Simulation

_MODAL = "modal displacements"  # the name of a readout


class FaintSimulation(Simulation):
    """It is exact for the linear structure, whatever step the other stages take."""

    def __init__(self, state: AtRest, stage: Simulation, sensors: tuple[Places, ...] | None) -> None:
        """`stage` is the same stage as a whole run of the true structure."""
        settings = stage.excitation, sensors, stage.recording
        super().__init__(state.structure, *settings, probes=stage.probes, loading=stage.loading)
        self._state = state
        self._stage = stage

    @property
    def actions(self) -> tuple[str, ...]:
        return self._stage.actions

    def readout(self, signal: str) -> Readout:
        true = self._stage.readout(signal)
        if true.quantity != "force":
            return true
        return Readout.of_displacement(sparse.csr_array(true.rows @ self._state.basic_forces), self.loading)

    def _problem(self) -> Problem:
        """With the lowest modes' displacements, where the response must be checked."""
        problem = super()._problem()
        if self._state.is_always_linear:
            return problem
        rows = sparse.csr_array((self.structure.assembly.mass @ self.structure.modes().shapes).T)
        modal = Readout.of_displacement(rows, self.loading)
        return problem._replace(recorded={**problem.recorded, _MODAL: modal}, limits=[])

    def response_if_linear(self, draw: Draw, offsets: Mapping[str, Array]) -> Response | None:
        """None if the true structure would not follow the linear one to its largest deflection.

        `offsets` are what earlier stages have left of each signal, such as a displacement.
        """
        load = self.solver_load(draw)
        (solution,) = self.solver.solve([load])
        if _MODAL in solution.recorded and not self._state.is_linear_to(self._largest(solution.recorded[_MODAL])):
            return None
        recorded = _shifted(solution.recorded, offsets)
        detailed = _shifted(solution.detailed, offsets)
        return self.response(draw, load, solution._replace(recorded=recorded, detailed=detailed))

    def _largest(self, modal: Array) -> Array:
        """The deflection at the moment of most strain energy."""
        modes = self.structure.modes()
        moment = (modes.frequencies**2 @ modal**2).argmax()
        return modes.shapes @ modal[:, moment].astype(float)


def _shifted(signals: Mapping[str, Array], offsets: Mapping[str, Array]) -> dict[str, Array]:
    found = {name: signal for name, signal in signals.items() if name != _MODAL}
    for name in found.keys() & offsets.keys():
        found[name] += offsets[name].astype(np.float32)[:, None]
    return found
