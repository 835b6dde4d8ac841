"""A study as a list of runs, with the file that holds them."""

import hashlib
import json
import platform
from collections.abc import Iterable
from importlib import import_module
from itertools import chain, groupby
from typing import Any, NamedTuple

import numpy as np

from structsim.dataset.format import OK, VARIABLES
from structsim.dataset.writer import Layout, Row
from structsim.model.frame import rigid_outlines
from structsim.solvers.opensees.solver import opensees_version
from structsim.studies.study import Study

_PACKAGES = ("structsim", "numpy", "scipy", "numba", "h5py")


class Run(NamedTuple):
    scenario: str
    point: int
    number: int


def _hash(*parts: object) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(parts).encode(), digest_size=16).digest())


class Plan:
    def __init__(self, study: Study) -> None:
        self.study = study
        self.runs = [Run(name, 0, number) for name, count in study.counts.items() for number in range(count)]
        self._simulations = {name: study.simulation(name) for name in study.scenarios}
        self._first = next(iter(self._simulations.values()))
        self._truths = {name: self._truth(name) for name in study.scenarios}
        self.layout = self._layout()

    def seed(self, run: Run) -> int:
        """From the run's identity alone, so that adding a scenario or a run changes no other."""
        swept: dict[str, Any] = {}
        return _hash(self.study.seed, run.scenario, swept, run.number)

    @property
    def slow(self) -> bool:
        """Whether a single run is worth the writer's attention."""
        return self._first.solver.name == "opensees"

    def seconds_a_run(self) -> float:
        return self._first.seconds()

    def prepare(self) -> None:
        self._first.excitation.prepare()

    def compute(self, indices: Iterable[int]) -> list[Row]:
        rows, indices = [], list(indices)
        groups = groupby((self.runs[index] for index in indices), lambda run: run.scenario)
        batches = (self._simulations[name].runs([(self.seed(r), r.number) for r in runs]) for name, runs in groups)
        for index, response in zip(indices, chain.from_iterable(batches), strict=True):
            run = self.runs[index]
            stored = self.study.recording.store if response.status == OK else ()
            signals: dict[str, Any] = {name: getattr(response, name) for name in stored}
            rows.append(
                self.layout.row(index, response.status, {**signals, **response.results, **self._truths[run.scenario]})
            )
        return rows

    def _truth(self, scenario: str) -> dict[str, Any]:
        structure = self.study.states[scenario]
        frequencies = np.full(len(self.study.healthy.modes(self.study.modes).frequencies), np.nan)
        found = structure.modes(len(frequencies)).frequencies
        frequencies[: len(found)] = found
        return {"frequencies": frequencies, **({"loss": structure.loss} if structure.locations else {})}

    def _layout(self) -> Layout:
        study, first = self.study, self._first
        truth = next(iter(self._truths.values()))
        sources = [first.excitation.source(run.number) for run in self.runs]
        # Repeats of a planned test are separate measurements, unless too little sensor noise tells them apart.
        noisy = study.recording.noise >= 0.01 or (study.recording.snr is not None and study.recording.snr <= 40)
        sources = [source._replace(shared="") if source.planned and noisy else source for source in sources]
        # 48 bits: a spreadsheet keeps all the digits, and the same excitation has the same group in any file.
        groups = [
            (_hash(s.shared) if s.shared else self.seed(run)) >> 80 for run, s in zip(self.runs, sources, strict=True)
        ]
        known = {
            "run": np.arange(len(self.runs)),
            **dict(zip(Run._fields, zip(*self.runs, strict=True), strict=True)),
            "length": [first.samples(run.number) for run in self.runs],
            "group": groups,
            "parent": [source.parent for source in sources],
            "time": np.arange(first.longest) / study.recording.rate,
            "mode": np.arange(len(truth["frequencies"])) + 1,
            "channel": first.channels.names,
            "floor": first.channels.floors,
            "direction": first.channels.directions,
            "input": first.loading.names if "excitation" in study.recording.store else (),
            "storey": first.storeys,
            "damper": [damper.name for damper in study.healthy.frame.dampers] if study.healthy.frame else (),
            "location": list(study.healthy.locations),
            **self._drawing(),
        }
        attributes = {
            "sampling_rate": study.recording.rate,
            "study": json.dumps(study.resolved()),
            "digests": json.dumps({"structure": study.healthy.digest(), "excitation": first.excitation.digest()}),
            "versions": json.dumps(
                {"python": platform.python_version(), **{name: import_module(name).__version__ for name in _PACKAGES}}
                | ({"openseespy": opensees_version()} if self.slow else {})
            ),
        }
        return Layout(
            {name: values for name, values in known.items() if len(values)},
            (*dict.fromkeys(study.recording.store), *truth, *first.result_names),
            attributes,
            {"excitation": VARIABLES["excitation"]._replace(units=first.loading.units)},
        )

    def _drawing(self) -> dict[str, Any]:
        frame = self.study.healthy.frame
        if frame is None:
            return {}
        return {
            "xyz": ["x", "y", "z"],
            "end": ["start", "end"],
            "node": frame.nodes,
            "member": self.study.healthy.members,
            "state": list(self.study.states),
            "channel_position": self._first.channels.positions,
            "node_position": frame.coordinates,
            "member_nodes": [(member.start, member.end) for member in frame.members],
            "edge": np.arange(len(outlines := rigid_outlines(frame))),
            "edge_nodes": outlines,
            "member_loss": [state.member_loss for state in self.study.states.values()],
        }
