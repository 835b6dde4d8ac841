"""What a script tells OpenSees, kept as the commands of its model, its gravity and its damping."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from structsim.commands.allowed import CARRY, LOADS, MODEL_COMMANDS, Command
from structsim.commands.arguments import named, split
from structsim.commands.coordinates import Up
from structsim.commands.script import MODAL_DAMPING
from structsim.conversion.blocks import block_commands
from structsim.conversion.loads import is_lateral

DYNAMIC = "dynamic"
PUSHOVER = "pushover"

_STEPS = 10  # in which gravity is applied where the script itself never does
_STEADY = "Linear", "Constant"  # the time series that gravity may have
# They change a model in ways that its file cannot hold.
_UNKEPT = "damping", "restore", "pressureConstraint", "ShallowFoundationGen", "IGA", "InitialStateAnalysis", "setCreep"
_INITIAL_CONDITIONS = "setNodeDisp", "setNodeVel", "setNodeAccel"


@dataclass
class _Pattern:
    kind: str
    series: tuple[Any, ...]  # its type, its tag and its options
    factor: float
    loads: list[Command] = field(default_factory=list)
    imposes_motion: bool = False
    held: bool = False  # by loadConst
    removed: bool = False
    applied: float = 0.0  # the factor that the model carries so far

    @property
    def is_steady(self) -> bool:
        return self.kind == "Plain" and self.series[0] in _STEADY

    @property
    def full_factor(self) -> float:
        """At a time of 1."""
        return self.factor * split(self.series).options.get("-factor", [1.0])[0]


@dataclass
class _Stage:
    """One static analysis, or several that go on with the same loads."""

    added: dict[int, float]  # to the factor of each pattern, by its place among all
    steps: int


class Tape:
    """One model, from a wipe on. `ops` is OpenSeesPy itself, whose answers are not recorded."""

    def __init__(self, ops: Any, up: Up | None) -> None:
        self._ops = ops
        self._given_up = up
        self._entries: list[Command | _Stage] = []
        self._series: dict[int, tuple[Any, ...]] = {}
        self._patterns: list[_Pattern] = []
        self._places: dict[int, int] = {}  # among the patterns, by the tags that are in use
        self._transient = False
        self._controls_load = True
        self.constraints: Command | None = None
        self.has_elements = False
        self.has_failed = False  # in its last gravity analysis
        self.unkept: list[str] = []
        self.notes: list[str] = []

    def add(self, name: str, arguments: tuple[Any, ...]) -> None:
        """A call that OpenSees has carried out."""
        call: Command = name, *arguments
        match call:
            case "timeSeries", _, tag, *_:
                self._series[tag] = arguments
            case "pattern", kind, tag, *rest:
                series = self._series.get(rest[0], ("",)) if rest else ("",)
                options = split(rest).options
                self._places[tag] = len(self._patterns)
                self._patterns.append(
                    _Pattern(kind, series, (options.get("-fact") or options.get("-factor") or [1])[0])
                )
            case "load", *_:
                values, options = split(arguments)
                place = self._places[options["-pattern"][0]] if "-pattern" in options else -1
                self._patterns[place].loads.append((name, *values))
            case "eleLoad", *_:
                self._patterns[-1].loads.append((name, *arguments))
            case "sp", *_:
                self._patterns[-1].imposes_motion = True
            case "loadConst", *_:
                for pattern in self._patterns:
                    pattern.held = True
            case "remove", "loadPattern" | "pattern", tag if tag in self._places:
                self._patterns[self._places.pop(tag)].removed = True
            case "remove", "loadPattern" | "pattern" | "timeSeries" | "recorder" | "recorders" | "parameter", *_:
                pass
            case "reset", *_:
                self._forget_loading()
            case "constraints", *_:
                self.constraints = arguments
            case "analysis", kind, *_:
                self._transient = kind != "Static"
            case "integrator", kind, *_:
                self._controls_load = kind == "LoadControl"
            case "wipeAnalysis", *_:
                self._controls_load = True
            case "block2D" | "block3D", *_ if meshed := block_commands(self._ops, name, arguments):
                self._entries += meshed
                self.has_elements = True
            case _ if name in _UNKEPT:
                self.unkept.append(name)
            case _ if name in _INITIAL_CONDITIONS:
                self._note("The script's initial conditions are left out: every run starts at rest.")
            case _ if name in MODEL_COMMANDS:
                self._entries.append((name, *arguments))
                self.has_elements |= name in ("element", "mesh", "block2D", "block3D")

    def _note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _forget_loading(self) -> None:
        self._entries = [entry for entry in self._entries if not isinstance(entry, _Stage)]
        for pattern in self._patterns:
            pattern.applied = 0.0

    def analysis_ahead(self) -> str | None:
        """What an analysis would be if it began now, or None if it would apply gravity."""
        if self._transient:
            return DYNAMIC
        growing = [pattern for pattern in self._patterns if not (pattern.held or pattern.removed)]
        return PUSHOVER if not self._controls_load or any(map(self._is_lateral, growing)) else None

    def analysed(self, steps: int) -> None:
        """After a static analysis that applied gravity."""
        factors = {place: self._ops.getLoadFactor(tag) for tag, place in self._places.items()}
        added = {}
        for place, pattern in enumerate(self._patterns):
            factor = factors.get(place, 0.0)
            if factor != pattern.applied:
                added[place] = factor - pattern.applied
                pattern.applied = factor
        last = self._entries[-1]
        if isinstance(last, _Stage) and _signs(last.added) == _signs(added):
            last.added = {place: last.added[place] + added[place] for place in added}
            last.steps += steps
        elif added:
            self._entries.append(_Stage(added, steps))

    @property
    def idle_patterns(self) -> list[int]:
        """The tags of those that the model does not carry."""
        return [tag for tag, place in self._places.items() if not self._patterns[place].applied]

    def pending_gravity(self, stop: str | None) -> list[Command]:
        """The loads that the script has defined as gravity, and has not applied by itself."""
        pushed = stop == PUSHOVER and not self._controls_load  # a growing pattern is then the push, in any direction
        added = {}
        for place, pattern in enumerate(self._patterns):
            if pattern.removed:
                added[place] = -pattern.applied
            elif pattern.applied or not pattern.is_steady or (pushed and pattern.series[0] == "Linear"):
                continue
            elif pattern.loads and not self._is_lateral(pattern):
                added[place] = pattern.full_factor
                self._note("The script had not yet applied some of its gravity loads. They are applied statically.")
        added = {place: factor for place, factor in added.items() if factor}
        return self._stage_commands(_Stage(added, _STEPS)) if added else []

    def commands(self) -> list[Command]:
        """Of all the script's eigenvalue analyses, they keep only those whose modes it damps."""
        commands: list[Command] = []
        modes_wanted = False
        for entry in reversed(self._entries):
            if isinstance(entry, _Stage):
                commands += reversed(self._stage_commands(entry))
            elif entry[0] != "eigen" or modes_wanted:
                commands.append(entry)
                modes_wanted = entry[0] in MODAL_DAMPING or (modes_wanted and entry[0] != "eigen")
        return commands[::-1]

    def _stage_commands(self, stage: _Stage) -> list[Command]:
        commands: list[Command] = []
        for place, factor in stage.added.items():
            commands += [(LOADS, float(f"{factor:.14g}")), *self._patterns[place].loads]  # without the steps' rounding
        return [*commands, (CARRY, stage.steps)]

    @property
    def up(self) -> Up:
        """The axis that diaphragms are normal to, or else the one along which the supports lie lowest."""
        ops = self._ops
        points = np.array([ops.nodeCoord(tag) for tag in ops.getNodeTags()])
        if points.shape[1] < 3:
            return "y"
        if self._given_up:
            return self._given_up
        for command in named((entry for entry in self._entries if isinstance(entry, tuple)), "rigidDiaphragm"):
            return "y" if command[1] == 2 else "z"
        supports = [ops.nodeCoord(tag) for tag in ops.getFixedNodes() if {1, 2, 3} <= set(ops.getFixedDOFs(tag))]
        if not supports:
            return "z"
        extent = np.ptp(points, axis=0)
        lowness = np.where(extent > 0, np.mean(supports, axis=0) - points.min(axis=0), np.inf) / (
            extent + (extent == 0)
        )
        return "y" if lowness[1] < lowness[2] else "z"

    def _is_lateral(self, pattern: _Pattern) -> bool:
        if pattern.kind != "Plain" or pattern.imposes_motion:
            return True
        return is_lateral(self._ops, pattern.loads, self.up)


def _signs(factors: dict[int, float]) -> dict[int, bool]:
    return {place: factor > 0 for place, factor in factors.items()}
