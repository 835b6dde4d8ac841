"""The runs of a converted model that only OpenSees can run: its own commands, with its damage and its damping."""

import numpy as np
from scipy import sparse

from structsim.arrays import Array
from structsim.commands.allowed import LOADS, Command
from structsim.commands.arguments import named, node_masses, split
from structsim.commands.script import ALGORITHM, MASS_ROUNDING, Script, with_damping_times
from structsim.commands.softening import Softener
from structsim.errors import InputError
from structsim.model.damping import Rayleigh
from structsim.model.structure import Structure
from structsim.solvers.interface import Problem, Readout
from structsim.solvers.opensees.child import Job, NodeOutput
from structsim.solvers.opensees.solver import ChildSolver, opensees_version
from structsim.solvers.results import MEMBER_RESULTS

_GIVE_MASS = "node", "mass", "block2D", "block3D", "mesh"


def script_commands(structure: Structure) -> list[Command]:
    """Builds the model, applies gravity and damping, and sets up a transient analysis that lacks only its load."""
    script = structure.script
    assert script
    factors = dict(zip(map(int, structure.members), structure.moduli.tolist(), strict=True))
    _check_scalable(structure, script, factors)
    commands = list(Softener(script.commands).commands(factors))
    commands = _damped(structure, script, _weighted(structure, script, commands))
    return [("wipe",), *script.calls(commands), *script.transient()]


def _check_scalable(structure: Structure, script: Script, factors: dict[int, float]) -> None:
    if structure.scale != 1 and not script.takes("stiffness"):
        raise InputError(
            f"the whole model's stiffness cannot change, since that of element {script.fixed_stiffness[0]} cannot be "
            "scaled; vary member_stiffness instead of the stiffness or the temperature"
        )
    for command in named(script.commands, "eleLoad"):
        if any(factors.get(tag) == 0 for tag in split(command).options.get("-ele", ())):
            raise InputError("a beam with a load cannot lose all its stiffness, since nothing would carry the load")


def _weighted(structure: Structure, script: Script, commands: list[Command]) -> list[Command]:
    """With what the structure's masses differ by from the script's, added at the nodes. The loads stay."""
    assembly = structure.assembly
    added = (assembly.mass - script.mass).diagonal()
    rows = np.flatnonzero(np.abs(added) > MASS_ROUNDING * assembly.mass.max()).tolist()
    if rows and not script.takes("floor_mass"):
        raise InputError(
            "floor_mass can change only lumped masses in a model that runs in OpenSees, and these are consistent or "
            "off-centre; leave it out"
        )
    given = node_masses(commands)
    changed: dict[int, list[float]] = {}
    for row in rows:
        node, dof = _place(structure, script, row)
        own = given.get(node, [])
        masses = changed.setdefault(node, [*own, *[0.0] * (script.node_dofs[node] - len(own))])
        masses[dof - 1] += float(added[row] * script.coordinates.motion(dof) / script.coordinates.force(dof))
    # They come before any modes are found for damping, unless the script's own masses come later.
    after = max(place for place, command in enumerate(commands) if command[0] in _GIVE_MASS) + 1
    return [*commands[:after], *(("mass", node, *masses) for node, masses in changed.items()), *commands[after:]]


def _place(structure: Structure, script: Script, row: int) -> tuple[int, int]:
    """The node's tag and its DOF, for a row of the matrices."""
    node, component = divmod(int(structure.assembly.dofs[row]), 6)
    return int(structure.assembly.nodes[node]), script.coordinates.dof(component)


def _damped(structure: Structure, script: Script, commands: list[Command]) -> list[Command]:
    """A ratio scales the model's own damping to give that in its first mode. Rayleigh damping takes its place."""
    if isinstance(structure.damping, Rayleigh):
        a, b = structure.rayleigh
        return [*with_damping_times(commands, 0.0), ("rayleigh", float(a), 0.0, float(b), 0.0)]
    if not structure.damping:
        return list(with_damping_times(commands, 0.0)) if script.ratios else commands
    if not script.ratios:
        raise InputError("the model has no damping to scale; give structure.damping, such as 0.02")
    own_factors = np.divide(script.ratios, script.ratios[0])
    if structure.damping_factors is not None and not np.array_equal(structure.damping_factors, own_factors):
        raise InputError("the modes of a model that runs in OpenSees cannot be damped singly; leave out mode_damping")
    return list(with_damping_times(commands, structure.damping / script.ratios[0]))


class ScriptSolver(ChildSolver):
    """It reads the nodes alone, since every type of element reports its forces in its own way."""

    def __init__(self, problem: Problem) -> None:
        opensees_version()
        structure = problem.structure
        assert structure.script
        self._script = structure.script
        self._commands = script_commands(structure)
        super().__init__(problem)
        coordinates = self._script.coordinates
        self._places = [_place(structure, self._script, row) for row in range(structure.size)]
        self._motions = np.array([coordinates.motion(dof) for _, dof in self._places])
        self._forces = np.array([coordinates.force(dof) for _, dof in self._places])

    @classmethod
    def result_names(cls, structure: Structure) -> tuple[str, ...]:
        return tuple(name for name in super().result_names(structure) if name not in MEMBER_RESULTS)

    def _job(self, loads: Array, recorded: range) -> Job:
        return Job(
            commands=[*self._commands, *self._patterns(loads)],
            algorithm=ALGORITHM,
            dt=self.dt,
            samples=loads.shape[1],
            start=-recorded.start * self.dt,
            gauged=range(0),
            late=0,
            outputs=[self._node_output(readout) for readout in self.readouts.values()],
        )

    def _node_output(self, readout: Readout) -> NodeOutput:
        used = np.unique(sparse.csr_array(readout.rows).indices)
        weights = readout.rows[:, used] @ sparse.diags_array(self._motions[used])
        return NodeOutput(readout.quantity, [self._places[dof] for dof in used], weights)

    def _patterns(self, loads: Array) -> list[Command]:
        """Ground shaking acts as its inertia forces, so that the motion is relative."""
        first = 1 + len(list(named(self._script.commands, LOADS)))
        loading = self.problem.loading
        patterns = loading.pattern - self._script.support_mass @ loading.ground[:, :3].T
        commands: list[Command] = []
        for tag, (load, pattern) in enumerate(zip(loads, patterns.T, strict=True), first):
            commands.append(("timeSeries", "Path", tag, "-dt", self.dt, "-values", *load.tolist(), "-useLast"))
            commands.append(("pattern", "Plain", tag, tag))
            by_node: dict[int, list[float]] = {}
            for row in np.flatnonzero(pattern):
                node, dof = self._places[row]
                forces = by_node.setdefault(node, [0.0] * self._script.node_dofs[node])
                forces[dof - 1] = float(pattern[row] / self._forces[row])
            commands += [("load", node, *forces) for node, forces in by_node.items()]
        return commands
