"""The public verbs for runs outside a study."""

from collections.abc import Sequence

from structsim.excitation.kinds import AnyExcitation
from structsim.excitation.white_noise import WhiteNoise
from structsim.model.places import Places
from structsim.model.structure import Structure
from structsim.sensors.recording import Recording
from structsim.settings import OneOrMore, Positive, checked
from structsim.solvers.response import Response
from structsim.solvers.simulation import Draw, Seed, Simulation, SolverName, run_together


@checked
def simulate(
    structure: Structure,
    excitation: AnyExcitation | None = None,
    sensors: OneOrMore[Places] | None = None,
    recording: Recording | None = None,
    *,
    solver: SolverName = "auto",
    step: Positive | None = None,
    seed: Seed = 0,
) -> Response:
    """Shake a structure once, and record it. The same seed gives the same run.

    The defaults are white noise, the structure's own sensors, and 40 s at 250 Hz without sensor noise.
    solver: "auto" and "newmark" are ours, linear or nonlinear as the structure is; "opensees" is the slow reference.
    step: the integration step in seconds. By default it is fine enough to make no difference.
    """
    return Simulation(structure, excitation or WhiteNoise(), sensors, recording or Recording(), step, solver).run(seed)


@checked
def simulate_batch(
    structure: Structure,
    excitation: AnyExcitation | None = None,
    sensors: OneOrMore[Places] | None = None,
    recording: Recording | None = None,
    *,
    seeds: Sequence[Seed],
    solver: SolverName = "auto",
    step: Positive | None = None,
) -> list[Response]:
    """As `simulate`, once for each seed, with the excitation's records in turn. Sixteen nonlinear runs go at once."""
    simulation = Simulation(structure, excitation or WhiteNoise(), sensors, recording or Recording(), step, solver)
    return run_together([(simulation, Draw(seed, number)) for number, seed in enumerate(seeds)])
