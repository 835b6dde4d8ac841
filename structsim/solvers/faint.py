"""A stationary stage, solved linearly about the structure's state of rest."""

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.model.places import Places
from structsim.solvers.at_rest import AtRest
from structsim.solvers.interface import Problem, Readout, Solution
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

    def _problem(self) -> Problem:
        """With the lowest modes' displacements, where the response must be checked."""
        problem = super()._problem()
        if self._state.is_always_linear:
            return problem
        rows = sparse.csr_array((self.structure.assembly.mass @ self.structure.modes().shapes).T)
        modal = Readout.of_displacement(rows, self.loading)
        return problem._replace(recorded={**problem.recorded, _MODAL: modal}, limits=[])

    def response_if_linear(self, draw: Draw) -> Response | None:
        """None if the true structure would not follow the linear one to its largest deflection."""
        load = self.solver_load(draw)
        (solution,) = self.solver.solve([load])
        if _MODAL in solution.recorded and not self._state.is_linear_to(self._largest(solution.recorded[_MODAL])):
            return None
        return self.response(draw, load, self._about_rest(solution))

    def _largest(self, modal: Array) -> Array:
        """The deflection at the moment of most strain energy."""
        modes = self.structure.modes()
        moment = (modes.frequencies**2 @ modal**2).argmax()
        return modes.shapes @ modal[:, moment].astype(float)

    def _about_rest(self, solution: Solution) -> Solution:
        """Displacements, drifts and strains include what earlier stages left."""

        def shifted(signals: dict[str, Array], readouts: dict[str, Readout]) -> dict[str, Array]:
            found = {name: signal for name, signal in signals.items() if name != _MODAL}
            for name, signal in found.items():
                if readouts[name].quantity == "displacement":
                    signal += (readouts[name].rows @ self._state.offset).astype(np.float32)[:, None]
            return found

        problem = self.solver.problem
        return solution._replace(
            recorded=shifted(dict(solution.recorded), dict(problem.recorded)),
            detailed=shifted(dict(solution.detailed), dict(problem.detailed)),
        )
