"""Run a user's script with OpenSeesPy's functions wrapped, until its dynamic or pushover analysis. For a child only."""

import inspect
import os
import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from structsim.commands.allowed import Command, allowed
from structsim.commands.arguments import dimensions, named
from structsim.commands.coordinates import Coordinates, Units, Up
from structsim.commands.live import check_size, tangent
from structsim.commands.script import Script, constrained_pairs, has_chains
from structsim.conversion.loads import weighing_masses
from structsim.conversion.reference import Reference, reference_of
from structsim.conversion.survey import Survey, survey
from structsim.conversion.tape import Tape
from structsim.errors import InputError
from structsim.solvers.opensees.child import Beat, finish, give
from structsim.solvers.opensees.library import load_opensees

_FILE_FLAGS = "-file", "-fileCSV", "-xml", "-binary"  # of a recorder
_PENALTY = 1e5  # times the largest stiffness. More would leave too few digits for a model in millimetres
_FREE_TAGS = 2_000_000_000  # for our own patterns and time series, beside the script's


class Request(NamedTuple):
    path: Path
    arguments: tuple[str, ...]
    units: Units
    up: Up | None
    skip: int
    masses_from_gravity: bool


@dataclass(frozen=True)
class Capture:
    script: Script
    stop: str | None  # the analysis that was about to begin
    place: str  # where that is, as "model.py, line 80"
    notes: list[str]
    reference: Reference
    survey: Survey


def capture(request: Request, beat: Beat) -> Capture:
    """The child ends from within the script if that begins an analysis, so that no handler of its own can go on."""
    recorder = _Recorder(request, Path(sys.argv[1]), beat)
    os.environ["MPLBACKEND"] = "agg"  # so that no window waits to be closed
    os.chdir(request.path.parent)
    sys.path.insert(0, str(request.path.parent))
    sys.argv = [request.path.name, *request.arguments]
    sys.dont_write_bytecode = True
    try:
        runpy.run_path(str(request.path), run_name="__main__")
    except SystemExit as ending:
        if ending.code:
            raise InputError(f"the script ended itself with {ending.code!r}") from None
    except Exception as error:
        raise InputError(_failure(error)) from None
    finally:
        recorder.clear_recordings()
    return recorder.captured(None, "")


def _failure(error: Exception) -> str:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame.filename)]
    place = f" at {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
    cause = traceback.format_exception_only(error)[-1].strip()
    return f"the script failed{place}, before any dynamic or pushover analysis: {cause}"


def _is_users(file: str) -> bool:
    return not file.startswith(("<", sys.prefix, sys.base_prefix, str(Path(__file__).parents[1])))


def _plain(arguments: Any) -> Iterator[Any]:
    for argument in arguments:
        if isinstance(argument, list | tuple | np.ndarray):
            yield from _plain(argument)
        else:
            yield argument.item() if isinstance(argument, np.generic) else argument


class _Recorder:
    """It puts its own functions in every module that has OpenSeesPy's, so that any way of importing finds them."""

    def __init__(self, request: Request, folder: Path, beat: Beat) -> None:
        self._request = request
        self._folder = folder
        self._beat = beat
        self._process = os.getpid()
        module = load_opensees()
        functions = dict(inspect.getmembers(module, inspect.isbuiltin))
        self._ops = SimpleNamespace(**functions)
        self._tape = Tape(self._ops, request.up)
        self._wiped = False  # by the script. OpenSees itself keeps the model until the script starts another
        self._to_skip = request.skip
        self._skipping = False
        self._recorded: list[Path] = []
        self._modules: list[ModuleType] = [own for name, own in sys.modules.items() if name.startswith("openseespy")]
        self._install({name: self._wrapped(name, function) for name, function in functions.items()})
        # A local build is imported as `opensees`, and xara as `opensees.openseespy`.
        module.openseespy = module
        sys.modules["opensees"] = sys.modules["opensees.openseespy"] = module

    def _install(self, functions: dict[str, Any]) -> None:
        for module in self._modules:
            vars(module).update({name: function for name, function in functions.items() if name in vars(module)})

    def _wrapped(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            if os.getpid() != self._process:
                return function(*arguments)
            self._beat()
            return self._called(name, function, arguments)

        call.__name__ = name
        return call

    def _called(self, name: str, function: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        if name == "wipe" and self._tape.has_elements and not self._skipping:
            self._wiped = True
            self._ops.remove("recorders")  # which closes their files, as the script expects
            return None
        if name == "wipe" or (self._wiped and name in ("model", "node", "uniaxialMaterial")):
            self._start_anew()
        if self._skipping:
            return function(*arguments)
        if name == "logFile" or (name == "recorder" and not self._may_record(arguments)):
            return 0
        if name == "analyze" and (stop := self._tape.analysis_ahead()):
            if not self._to_skip:
                self._stop(stop)
            self._to_skip -= 1
            self._skipping = True
            return function(*arguments)
        answer = function(*arguments)
        if name == "analyze":
            self._tape.analysed(int(arguments[0]))
            self._tape.has_failed = bool(answer)
        else:
            self._tape.add(name, tuple(_plain(arguments)))
        return answer

    def _may_record(self, arguments: tuple[Any, ...]) -> bool:
        """A recorder would empty the results of the script's last whole run, so it may only start a new file."""
        files = [Path(name).absolute() for flag, name in pairwise(arguments) if flag in _FILE_FLAGS]
        if not files or (files[0].exists() and files[0] not in self._recorded):
            return False
        self._recorded.append(files[0])
        return True

    def clear_recordings(self) -> None:
        self._ops.remove("recorders")
        for file in self._recorded:
            file.unlink(missing_ok=True)

    def _start_anew(self) -> None:
        self._ops.wipe()
        self._tape = Tape(self._ops, self._request.up)
        self._wiped = False
        self._skipping = False

    def _stop(self, stop: str) -> None:
        caller = next(frame for frame in reversed(traceback.extract_stack()) if _is_users(frame.filename))
        self.clear_recordings()
        outcome: Capture | InputError
        try:
            outcome = self.captured(stop, f"{Path(caller.filename).name}, line {caller.lineno}")
        except InputError as error:
            outcome = InputError(str(error))
        except Exception:  # it must not reach the script, which might catch it
            traceback.print_exc()
            os._exit(1)
        finish(self._folder, outcome)

    def captured(self, stop: str | None, place: str) -> Capture:
        """Bring the script's own model to rest under its gravity, and try it."""
        ops = self._ops
        tape = self._tape
        self._install(vars(ops))
        if self._skipping or not tape.has_elements:
            after = " after those that were skipped" if self._request.skip else ""
            raise InputError(f"the script built no model{after}; if it only defines a function, call that at its end")
        if tape.unkept:
            raise InputError(f"the script uses the command {tape.unkept[0]}, which a model file cannot hold")
        if tape.has_failed:
            raise InputError(
                "the script's own gravity analysis did not converge, so its model lacks some of its weight"
            )
        check_size(ops)
        pending = tape.pending_gravity(stop)
        commands = tuple(allowed(command) for command in (*tape.commands(), *pending))
        coordinates = Coordinates(self._request.units, dimensions(commands), tape.up)
        if self._request.masses_from_gravity:
            masses = weighing_masses(ops, commands, coordinates)
            commands += tuple(masses)
            pending += masses
            tape.notes.append("Each loaded node has the mass that weighs as much as its gravity load.")
        node_dofs = {tag: len(ops.nodeDisp(tag)) for tag in ops.getNodeTags()}
        for tag in tape.idle_patterns:
            ops.remove("loadPattern", tag)
        ops.loadConst("-time", 0.0)

        script = Script(commands, coordinates, self._sound_constraints(commands), node_dofs)
        notes = list(dict.fromkeys(tape.notes))
        calls = script.calls(pending, _FREE_TAGS)
        if tape.constraints and tape.constraints != script.constraints:
            notes.append(
                f"The script's {tape.constraints[0]} handler drops some of these constraints, or loses mass along "
                "their chains. The converted model holds them all. It is checked against the script's commands under "
                f"{script.constraints[0]}, and may differ from the script's own results."
            )
            ops.wipe()
            calls = script.calls(commands)
        if not give(ops, calls):
            raise InputError("the model does not converge under its gravity loads")
        reference = reference_of(ops, script, _FREE_TAGS + len(pending), self._beat)
        return Capture(script, stop, place, notes, reference, survey(script, self._beat))

    def _sound_constraints(self, commands: tuple[Command, ...]) -> Command:
        """The script's handler of constraints, unless that would get this model wrong."""
        own = self._tape.constraints
        if own and own[0] not in ("Plain", "Transformation"):
            return own
        pairs = list(constrained_pairs(commands))
        if has_chains(pairs):
            return self._penalties(pairs)
        if own and own[0] == "Plain" and not any(named(commands, "rigidLink", "rigidDiaphragm", "equalDOF_Mixed")):
            return own
        return ("Transformation",)

    def _penalties(self, pairs: list[tuple[int, int]]) -> Command:
        """Auto suits each penalty to the elements at its nodes. In OpenSees 3.7 it gives none where there are none."""
        stiff = {node for tag in self._ops.getEleTags() for node in self._ops.eleNodes(tag)}
        if all(stiff.intersection(pair) for pair in pairs):
            return ("Auto",)
        penalty = _PENALTY * float(tangent(self._ops, stiffness=1.0).max())
        return "Penalty", penalty, penalty
