"""A study as a list of runs, with the file that holds them."""

import json
import platform
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import groupby
from typing import Any

import numpy as np

from structsim.dataset.format import TEXT, VARIABLES, Variable
from structsim.dataset.writer import Layout
from structsim.errors import InputError, within
from structsim.kernels.simd import LANES
from structsim.model.conditions import levels
from structsim.model.frame import rigid_outlines
from structsim.solvers.simulation import Simulation
from structsim.studies.cases import Cases, Run, array_name, hashed
from structsim.studies.keys import CONDITIONS, split_key
from structsim.studies.study import Study
from structsim.studies.variants import Variants

_PACKAGES = ("structsim", "numpy", "scipy", "numba", "h5py")
_TASK_BYTES, _TASK_RUNS = 1 << 23, 32
_AXES = {"floor_mass": "level", "member_stiffness": "member"}
_UNITS = {"excitation.pga": "m/s2", "recording.duration": "s", "recording.snr": "dB", "step": "s"}

Task = list[tuple[int, Run]]  # runs, with their rows


class Plan:
    def __init__(self, study: Study) -> None:
        self.study, self.cases = study, Cases(Variants(study))
        self._points = range(study.sweep.size if study.sweep else 1)
        self.runs = [
            Run(name, point, number)
            for name, count in study.counts.items()
            for point in self._points
            for number in range(count)
        ]
        self._axes: dict[str, Sequence[Any]] = {}
        self._results: dict[str, None] = {}
        self._first = self._survey(0)
        self._contents = dict(self._survey_sweep())
        self._check_draws()
        self.layout = self._layout()

    def _survey(self, point: int) -> Simulation:
        """Check the settings at a point, and gather the axes and results that they need."""
        cases, setup = self.cases, self.cases.variants.at(point)
        healthy = setup.structure
        for scenario in self.study.scenarios:
            with within(f"scenarios.{scenario}"):
                cases.case(Run(scenario, point, 0), {})
        settings = setup.excitation, self.study.sensors, cases.recording(setup), setup.step, self.study.solver
        simulation = Simulation(healthy, *settings)
        by_member = self._damage_varies or simulation.time_stepping or "member_stiffness" in self._varied
        axes = {
            "channel": simulation.channels.names,
            "input": simulation.loading.names if "excitation" in setup.recording.store else (),
            "storey": simulation.storeys,
            "damper": healthy.damper_names.members,
            "location": tuple(healthy.locations),
            "member": healthy.members if by_member else (),
            "level": levels(healthy) if "floor_mass" in self._varied else (),
        }
        for axis, names in axes.items():
            if names and self._axes.setdefault(axis, names) != names:
                raise InputError(f"it changes the {axis}s, which all runs of a dataset share; make one for each value")
        self._results |= dict.fromkeys(simulation.result_names if self.study.history else ())
        return simulation

    def _survey_sweep(self) -> Iterator[tuple[str, str]]:
        """Check each swept value on its own, and give a digest of those that may stand for a file's content."""
        stride = len(self._points)
        for key, labels in self.study.sweep.labels.items() if self.study.sweep else ():
            stride //= len(labels)
            for place, label in enumerate(labels if key not in CONDITIONS else ()):
                with within(f"sweep: {key} = {label}"):
                    self._survey(place * stride)
                    if (part := split_key(key)[0]) in ("structure", "excitation") and isinstance(label, str):
                        yield f"{key} = {label}", self.cases.variants.alone(part, key, place).digest()

    def _check_draws(self) -> None:
        """Try each varied key at both ends of its range."""
        for key, distribution in self.study.vary.values.items() if self.study.vary else ():
            for value in {distribution.quantile(0), distribution.quantile(1)}:
                with within(f"vary: {key} could be drawn as {value:.4g}"):
                    self.cases.case(self.runs[0], {key: value})

    @property
    def _varied(self) -> list[str]:
        return list(self.study.vary.values) if self.study.vary else []

    @property
    def _damage_varies(self) -> bool:
        keys = (*self._varied, *self.cases.variants.lists)
        return any(split_key(key)[0] == "scenarios" for key in keys) or any(
            self.cases.is_random(name, 0) for name in self.study.scenarios
        )

    @property
    def time_stepping(self) -> bool:
        """Whether its runs take every step, and so take long."""
        return "peak_stress" in self._results

    def trial(self) -> Simulation | None:
        """The first simulation that is ready to run, among up to eight spread runs. If none is, it raises why."""
        errors = []
        for run in self.runs[:: -(-len(self.runs) // 8)] if self.study.history else ():
            try:
                simulation = self.cases.simulation(*self.cases.case(run, self.cases.drawn(run))[:2])
                simulation.check()
                return simulation
            except InputError as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return None

    def prepare(self) -> None:
        """Do once the work that all runs share."""
        self.trial()
        for excitation in self.cases.variants.excitations.values() if self.study.history else ():
            excitation.prepare()

    def tasks(self, rows: Sequence[int], workers: int) -> Iterator[Task]:
        """The runs, in the lots that workers take. A nonlinear batch holds runs of one structure."""
        groups: Any = [rows]
        size = max(
            min(
                _TASK_BYTES // self.layout.run_bytes,
                _TASK_RUNS * (1 if self.study.history else 8),
                len(rows) // workers,
            ),
            1,
        )
        if self.time_stepping:
            size, kin = 1 if self.study.solver == "opensees" else LANES, dict[Any, list[int]]()
            for row in rows:
                kin.setdefault(self.cases.kin(self.runs[row]), []).append(row)
            groups = kin.values()
        for group in groups:
            for first in range(0, len(group), size):
                yield [(row, self.runs[row]) for row in group[first : first + size]]

    def _identities(self) -> Iterator[tuple[int, int, str, int]]:
        """Each run's length, group, parent and parent's id."""
        variants = self.cases.variants
        for point, runs in groupby(self.runs, lambda run: run.point):
            excitation, recording = (variants.part(name, point) for name in ("excitation", "recording"))
            # Repeats of a planned test are separate measurements, unless too little sensor noise tells them apart.
            noisy = recording.noise >= 0.01 or (recording.snr is not None and recording.snr <= 40)
            for run in runs:
                source = excitation.source(run.number)
                if source.planned:
                    source = source._replace(shared="" if noisy else self._first.excitation.source(0).shared)
                # 48 bits: a spreadsheet keeps all the digits, and the same excitation has the same group in any file.
                group = (hashed(source.shared) if source.shared else self.cases.load_seed(run)) >> 80
                yield recording.samples(source.duration), group, source.parent, int(source.waveform[:12] or "0", 16)

    def _layout(self) -> Layout:
        study, first = self.study, self._first
        lengths, groups, parents, ids = zip(*self._identities(), strict=True)
        store = tuple(dict.fromkeys(study.recording.store)) if study.history else ()
        swept = {array_name(key): values for key, values in self._swept_columns()}
        known = {
            "run": np.arange(len(self.runs)),
            **dict(zip(Run._fields, zip(*self.runs, strict=True), strict=True)),
            "length": lengths,
            "group": groups,
            "parent": parents,
            "parent_id": ids if any(ids) else (),
            "time": np.arange(max(lengths)) / study.recording.rate,
            "mode": np.arange(len(study.healthy.modes(study.modes).frequencies)) + 1,
            "floor": first.channels.floors,
            "direction": first.channels.directions,
            **self._drawing(),
            **self._axes,
            **swept,
        }
        varied = list(map(array_name, self._varied))
        truths = "frequencies", "mac", *["loss"] * ("location" in self._axes)
        truths += ("damage", "damaged", "severity") * self._damage_varies
        digests = {"structure": study.healthy.digest(), "excitation": study.excitation.resolved(study.healthy).digest()}
        versions = {
            "python": platform.python_version(),
            **{name: import_module(name).__version__ for name in _PACKAGES},
        }
        if study.solver == "opensees":
            from structsim.solvers.opensees.solver import opensees_version

            versions["openseespy"] = opensees_version()
        attributes = {
            "study": study.resolved(),
            "digests": digests | self._contents,
            "versions": versions,
            **({"swept": list(swept)} if swept else {}),
            **({"varied": varied} if varied else {}),
        }
        return Layout(
            {name: values for name, values in known.items() if len(values)},
            (*store, *truths, *varied, *self._results),
            {"sampling_rate": study.recording.rate} | {name: json.dumps(value) for name, value in attributes.items()},
            {"excitation": VARIABLES["excitation"]._replace(units=first.loading.units), **self._parameters(swept)},
        )

    def _swept_columns(self) -> Iterator[tuple[str, list[Any]]]:
        at_points = [self.cases.swept(point) for point in self._points]
        for key, labels in self.study.sweep.labels.items() if self.study.sweep else ():
            kind = str if any(isinstance(label, str) for label in labels) else float
            yield key, [kind(at_points[run.point][key]) for run in self.runs]

    def _parameters(self, swept: dict[str, list[Any]]) -> dict[str, Variable]:
        described = {}
        for key in (*self._varied, *self.cases.variants.lists):
            name = array_name(key)
            _, units, meaning = CONDITIONS.get(key, (None, _UNITS.get(key, "SI"), key))
            axes = ("run", _AXES[key]) if key in _AXES and name not in swept else ("run",)
            text = name in swept and isinstance(swept[name][0], str)
            described[name] = Variable(axes, TEXT if text else np.float64, "" if text else units, meaning)
        return described

    def _drawing(self) -> dict[str, Any]:
        healthy = self.study.healthy
        if (frame := healthy.frame) is None:
            return {}
        firsts = (Run(name, 0, 0) for name in self.study.scenarios)
        losses = [self.cases.case(run, self.cases.drawn(run))[1].structure.member_loss for run in firsts]
        if any(len(loss) != len(frame.members) for loss in losses):  # the sweep starts with another structure
            return {}
        return {
            "xyz": ["x", "y", "z"],
            "end": ["start", "end"],
            "node": frame.nodes,
            "member": healthy.members,
            "state": list(self.study.scenarios),
            "channel_position": self._first.channels.positions,
            "node_position": frame.coordinates,
            "member_nodes": [(member.start, member.end) for member in frame.members],
            "edge": np.arange(len(outlines := rigid_outlines(frame))),
            "edge_nodes": outlines,
            "member_loss": losses,
        }
