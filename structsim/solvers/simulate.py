"""The public verbs for runs outside a study."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from structsim.errors import InputError
from structsim.excitation.kinds import AnyExcitation
from structsim.excitation.stages import AnyStages
from structsim.excitation.white_noise import WhiteNoise
from structsim.model.places import Places
from structsim.model.structure import Structure
from structsim.sensors.recording import Recording
from structsim.settings import OneOrMore, checked
from structsim.solvers.response import Response
from structsim.solvers.simulation import Draw, Seed, Simulation, SolverName
from structsim.solvers.staged import StagedSimulation, run_all
from structsim.solvers.step_choice import Step


@checked
def simulate(
    structure: Structure,
    excitation: AnyExcitation | None = None,
    sensors: OneOrMore[Places] | None = None,
    recording: Recording | None = None,
    *,
    stages: AnyStages | None = None,
    solver: SolverName = "auto",
    step: Step | None = None,
    seed: Seed = 0,
) -> Response:
    """Shake a structure once, and record it. The same seed gives the same run.

    The defaults are white noise, the structure's own sensors, and 40 s at 250 Hz without sensor noise.
    solver: "auto" and "newmark" are ours, linear or nonlinear as the structure is; "opensees" is the slow reference.
    step: the integration step in seconds. By default a linear run is exact, and a nonlinear one shortens its
        step until its error is under 0.5%. {"error": 0.01} allows another error, and "fine" is a short, unchecked step.
    stages: instead of an excitation, a list of `Stage`. The response is that of the last recorded one, and its
        `earlier` holds those of the others.
    """
    settings: dict[str, Any] = {"stages": stages, "solver": solver, "step": step}
    return simulate_batch(structure, excitation, sensors, recording, seeds=[seed], **settings)[0]


@checked
def simulate_batch(
    structure: Structure,
    excitation: AnyExcitation | None = None,
    sensors: OneOrMore[Places] | None = None,
    recording: Recording | None = None,
    *,
    seeds: Sequence[Seed],
    stages: AnyStages | None = None,
    solver: SolverName = "auto",
    step: Step | None = None,
) -> list[Response]:
    """As `simulate`, once for each seed, with the excitation's records in turn. Sixteen nonlinear runs go at once."""
    settings = sensors, recording or Recording(), step, solver
    draws = [Draw(seed, number) for number, seed in enumerate(seeds)]
    if stages is None:
        simulation = Simulation(structure, excitation or WhiteNoise(), *settings)
        return run_all([(simulation, draw) for draw in draws])
    if excitation:
        raise InputError("give an excitation or stages, not both; each stage has its own excitation")
    staged = StagedSimulation(structure, stages, *settings)
    by_stage = [run_all([(staged, draw._replace(stage=stage)) for draw in draws]) for stage in stages.recorded]
    return [dataclasses.replace(last, earlier=tuple(earlier)) for *earlier, last in zip(*by_stage, strict=True)]
