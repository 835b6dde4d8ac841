"""A model's commands, and the calls that make OpenSees build it, load it and stand ready for a time history."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

from scipy import sparse

from structsim.arrays import Array, Sparse
from structsim.commands.allowed import CARRY, LOADS, Command
from structsim.commands.arguments import named, split
from structsim.commands.coordinates import Coordinates

LOAD_COMMANDS = LOADS, "load", "eleLoad", CARRY
MODAL_DAMPING = "modalDamping", "modalDampingQ"
NEWMARK = "integrator", "Newmark", 0.5, 0.25
ALGORITHM = "algorithm", "KrylovNewton"
MASS_ROUNDING = 1e-9  # of the largest

_SMALL = 600  # DOFs up to which a banded solver beats a sparse one
_TOLERANCE = 1e-9  # m, in the norm of a correction
_PENALISED_TOLERANCE = 1e-6  # m; the rounding of penalties allows no less
_ITERATIONS = 50


@dataclass(frozen=True, eq=False)
class Script:
    """What OpenSees needs to run a model that our own solvers cannot."""

    commands: tuple[Command, ...]
    coordinates: Coordinates
    constraints: Command  # the handler's name and arguments
    node_dofs: Mapping[int, int]  # how many each node has, by its tag
    element_nodes: Mapping[int, Sequence[int]] = field(default_factory=dict)  # by tags
    mass: Sparse | None = None  # the structure's, which must stay as the commands give it
    support_mass: Array | None = None  # (dof, axis): what masses that reach a support add to the ground's load
    fixed_stiffness: tuple[str, ...] = ()  # the elements whose stiffness cannot be scaled
    ratios: tuple[float, ...] = ()  # that its damping commands give the lowest modes

    def takes(self, condition: str) -> bool:
        """Whether its commands can follow a change in this key of a study's [vary]."""
        if condition == "floor_mass":
            return self.mass is not None and is_diagonal(self.mass)
        if condition == "stiffness":
            return not self.fixed_stiffness
        return condition != "mode_damping"

    def solution(self) -> list[Command]:
        """How the equations are formed and solved."""
        tolerance = _PENALISED_TOLERANCE if self.constraints[0] in ("Penalty", "Auto") else _TOLERANCE
        return [
            ("wipeAnalysis",),
            ("constraints", *self.constraints),
            ("numberer", "RCM"),
            ("system", "BandGeneral" if sum(self.node_dofs.values()) <= _SMALL else "UmfPack"),
            ("test", "NormDispIncr", tolerance / self.coordinates.units.length, _ITERATIONS),
            ALGORITHM,
        ]

    def transient(self) -> list[Command]:
        return [*self.solution(), NEWMARK, ("analysis", "Transient")]

    def calls(self, commands: Iterable[Command], first_pattern: int = 1) -> Iterator[Command]:
        """OpenSees's own calls for its commands, or for a variant of them. An "analyze" that fails must end them."""
        patterns = count(first_pattern)
        for command in commands:
            name, *arguments = command
            if name == LOADS:
                tag = next(patterns)
                yield "timeSeries", "Linear", tag, "-factor", float(arguments[0])
                yield "pattern", "Plain", tag, tag
            elif name == CARRY:
                steps = max(int(arguments[0]), 1)
                yield from self.solution()
                yield from [("integrator", "LoadControl", 1 / steps), ("analysis", "Static"), ("analyze", steps)]
                yield "loadConst", "-time", 0.0
            elif name == "eigen":
                yield from [*self.transient(), command]
            elif name in MODAL_DAMPING:
                yield "modalDampingQ", *arguments  # as a force, since no banded or sparse matrix can hold it
            else:
                yield command


def is_diagonal(mass: Sparse) -> bool:
    return bool(abs(mass - sparse.diags_array(mass.diagonal())).max() <= MASS_ROUNDING * mass.max())


def unloaded(commands: Iterable[Command]) -> list[Command]:
    return [command for command in commands if command[0] not in LOAD_COMMANDS]


def with_damping_times(commands: Iterable[Command], factor: float) -> Iterator[Command]:
    """With a factor on Rayleigh and modal damping. Dashpots stay as they are."""
    for command in commands:
        name = command[0]
        if name == "rayleigh" or name in MODAL_DAMPING:
            first = 1
        elif name == "setElementRayleighDampingFactors":
            first = 2
        elif name == "region" and "-rayleigh" in command:
            first = command.index("-rayleigh") + 1
        else:
            yield command
            continue
        values = split(command[first:]).values
        yield *command[:first], *(factor * value for value in values), *command[first + len(values) :]


def is_damped(commands: Sequence[Command]) -> bool:
    """Whether they set any Rayleigh or modal damping."""
    return list(with_damping_times(commands, 0.0)) != list(commands)


def constrained_pairs(commands: Iterable[Command]) -> Iterator[tuple[int, int]]:
    """The leader and the follower of each constraint."""
    for name, *arguments in named(commands, "equalDOF", "equalDOF_Mixed", "rigidLink", "rigidDiaphragm"):
        leader, *rest = arguments[1:] if name.startswith("rigid") else arguments[:2]
        yield from ((leader, follower) for follower in rest)


def has_chains(pairs: Sequence[tuple[int, int]]) -> bool:
    """Whether a node follows two others, or follows one and leads another. Transformation mistakes both."""
    leaders = {leader for leader, _ in pairs}
    followers = Counter(follower for _, follower in pairs)
    return any(times > 1 or node in leaders for node, times in followers.items())
