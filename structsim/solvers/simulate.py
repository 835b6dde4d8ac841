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
    """Shake a structure once, and record it.

    Args:
        structure: With any damage that it should have.
        excitation: A load, its table, or a list of loads that act together. The default is white noise.
        sensors: The `Places` to read. The default is the structure's own.
        recording: What to keep. The default is 250 Hz without sensor noise, for 40 s or the excitation's own length.
        stages: In place of an excitation, a list of `Stage`. The response is that of the last recorded one, and its
            `earlier` holds those of the others.
        solver: "auto" and "newmark" are ours, linear or nonlinear as the structure is. "opensees" is the slow
            reference.
        step: The integration step, in s. By default a linear run is exact, and a nonlinear one shortens its step until
            its error is under 0.5%. `{"error": 0.01}` allows another error, and "fine" is a short, unchecked step.
        seed: The same seed gives the same run.

    Example:
        ```python
        import structsim as ss

        building = ss.structures.shear(masses=120e3, stiffnesses=[320e6, 300e6, 260e6])
        quake = ss.Recorded(records="synthetic-ordinary", pga=2.0)
        run = ss.simulate(building, quake, recording=ss.Recording(rate=50, store=["acceleration", "drift"]))
        print(run.channels, run.acceleration.shape, run.results["peak_drift"])
        ```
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
    """As `simulate`, once for each of the `seeds`, with the excitation's records in turn.

    Sixteen runs of plain bilinear steel go at once, and cost little more than one.

    Returns:
        A response for each seed, in their order.
    """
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
