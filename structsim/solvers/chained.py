"""The stages of a run that are stepped, as one load and one simulation."""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property, partial

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.excitation.base import Loading
from structsim.excitation.chain import Chain, Segment
from structsim.excitation.combined import merged
from structsim.excitation.stages import Stage
from structsim.model.structure import Structure
from structsim.solvers.at_rest import AfterShaking, AtRest
from structsim.solvers.grid import Grid
from structsim.solvers.interface import DRIFT_POINTS, Load, Solution
from structsim.solvers.simulation import Simulation
from structsim.solvers.transfer_function import slowest_decay

# How far free vibration must fall, as a factor on its amplitude:
_TO_LAST_STATE = 30  # for its cycles to change the structure no more. Static steps then take it to rest
_TO_REST = 1e3  # for it to be nothing beside the next earthquake
_TO_SILENCE = 1e6  # for it to be nothing beside ambient vibration, which may be 10,000 times fainter
_LONGEST_DECAY = 1e4  # s; a structure that needs longer has next to no damping


class ChainSimulation(Simulation):
    """It keeps the drifts as signals, so that their RMS can be taken over one stage."""

    excitation: Chain

    @cached_property
    def _grid(self) -> Grid:
        """If no step is recorded, the steps need only follow the structure, and not all of the recorded band."""
        grid = super()._grid
        if self.excitation.is_recorded or not self.time_stepping:
            return grid
        return grid._replace(top=min(grid.top, self._structure_band()))

    @property
    def measured_readouts(self) -> list[str]:
        return [DRIFT_POINTS if name == "drift" else name for name in self.recording.measured]

    def offsets(self, state: AtRest, load: Load, solution: Solution, sample: int) -> dict[str, Array]:
        """What is left of the displacements and forces at a recorded sample, by which the motion has all but ended."""
        if not self.structure.nonlinear:
            return {}
        problem = self.solver.problem
        readouts = {**problem.recorded, **problem.detailed}
        lasting = [name for name, readout in readouts.items() if readout.quantity in ("displacement", "force")]
        if isinstance(state, AfterShaking):
            return {name: state.left_of(readouts[name]) for name in lasting}
        # A mean over the last first-mode period leaves out the vibration that goes on.
        period = max(round(self.structure.modes().periods[0] * self.recording.rate), 1)
        first = max(sample - period, 0)
        stride = load.timeline.stride
        late = {name: signal[:, first * stride : sample * stride] for name, signal in solution.detailed.items()}
        late |= {name: signal[:, load.margin :][:, first:sample] for name, signal in solution.recorded.items()}
        return {name: late[name].mean(axis=1, dtype=float) for name in lasting}


def join_stages(
    stages: Sequence[Stage], alone: Mapping[int, Simulation], taken: range, linear: frozenset[int], recorded: int
) -> tuple[Chain, Loading]:
    """The load of the stages that are taken. One that is taken as linear leaves only a pause, in which motion ends.

    `alone` has each stage with a load as a whole run, by its number.
    """
    # Later earthquakes count too, so that all of a run's rows sample a stage's load alike.
    acting = [
        number for number in alone if number not in linear and (number in taken or not stages[number].is_stationary)
    ]
    first = next(iter(alone.values()))
    samples_to_fall = partial(_samples_to_fall, first.structure, first.recording.rate)
    segments = []
    moving = False  # whether the structure may still vibrate from an earlier stage
    for number in taken:
        stage = stages[number]
        if number in linear:
            goes_on = any(later not in linear for later in taken[number:])
            fall = _TO_REST if goes_on else _TO_LAST_STATE
            segments.append(Segment(stage, number, None, lead=samples_to_fall(fall) if moving else 1, most=0))
            moving = False
        elif stage.excitation is None:
            fallen = _decay(first.structure) * stage.source(0).duration  # as a logarithm
            may_be_cut = fallen > math.log(_TO_REST) and not stage.record
            segments.append(Segment(stage, number, None, most=samples_to_fall(_TO_REST) if may_be_cut else math.inf))
        else:
            fall = _TO_SILENCE if moving else _TO_REST
            lead = samples_to_fall(fall) if stage.is_stationary else 0
            segments.append(Segment(stage, number, acting.index(number), lead))
            moving = True
    sources = [alone[number] for number in acting] or [first]  # a solver needs an input, even an idle one
    loading, rows = merged([source.loading for source in sources])
    chain = Chain(
        loads=tuple(source.excitation for source in sources),
        segments=tuple(segments),
        rate=first.recording.rate,
        is_recorded=recorded not in linear,
    )
    return chain.knowing(rows=rows), loading


def _samples_to_fall(structure: Structure, rate: float, factor: float) -> int:
    """Recorded samples in which free vibration falls by this factor."""
    decay = _decay(structure)
    if decay * _LONGEST_DECAY < math.log(factor):
        raise InputError("a mode has too little damping for its vibration to die away between stages; add damping")
    return math.ceil(math.log(factor) / decay * rate)


def _decay(structure: Structure) -> float:
    """Of the most lasting of the lowest modes, in 1/s."""
    modes = structure.modes()
    omega = 2 * np.pi * modes.frequencies
    return slowest_decay(omega**-2, 2 * structure.damping_ratios(modes) / omega)
