"""What a study's dataset holds: the arrays that are known before any run, the results, and the attributes."""

import json
import platform
from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from structsim.dataset.format import RESULTS_VERSION, TEXT, VARIABLES, Variable
from structsim.dataset.writer import Layout
from structsim.excitation.base import Excitation, Source
from structsim.excitation.ground import MEASURES
from structsim.excitation.stages import Stages
from structsim.model.drift import floor_heights
from structsim.model.lines import lines_of
from structsim.sensors.recording import Recording
from structsim.studies.cases import Cases, Run, array_name, hashed
from structsim.studies.identity import Identity
from structsim.studies.keys import condition_of, part_of_study, split_key
from structsim.studies.sharing.packing import packed
from structsim.studies.survey import Survey

_MODAL_TRUTHS = "frequencies", "mac", "mode_shapes", "modal_damping"
TRUTHS = *_MODAL_TRUTHS, "loss", "damage", "damaged", "severity"  # results that need no time history
_PACKAGES = "structsim", "numpy", "scipy", "numba", "h5py"
_DRAWN_ALONG = {"floor_mass": "level", "member_stiffness": "member", "mode_damping": "mode"}
_UNITS = {name: VARIABLES[name].units for name in MEASURES} | {  # by a key's end
    "period": "s",
    "duration": "s",
    "step": "s",
    "snr": "dB",
    "sds": "g",
    "sd1": "g",
}
_HASH_BITS = 128  # of `hashed`
_ID_BITS = 48  # of a group and of a parent's id: a spreadsheet keeps all their digits


class _RunLoad(NamedTuple):
    """The fields are arrays of the file."""

    length: int
    group: int
    parent: str
    parent_id: int


def dataset_layout(cases: Cases, runs: Sequence[Run], survey: Survey, identity: Identity) -> Layout:
    study = cases.study
    swept = _swept_arrays(cases, runs)
    varied = [array_name(key) for key in survey.varied]
    loads = _columns(list(_run_loads(cases, runs, survey)))
    if not any(loads["parent_id"]):
        del loads["parent_id"]
    identities = _columns(runs)
    if not study.stages:
        del identities["stage"]
    known = {
        "run": np.arange(len(runs)),
        **identities,
        **loads,
        "time": np.arange(max(loads["length"])) / study.recording.rate,
        "floor": survey.first.channels.floors,
        "direction": survey.first.channels.directions,
        **_drawing(cases, survey),
        **survey.axes,
        "storey_top": _storey_tops(cases, survey),
        **swept,
    }
    signals = dict.fromkeys(study.recording.store) if study.history else {}
    described: dict[str, Any] = {"study": identity.study, "digests": identity.digests, "versions": _versions(identity)}
    described |= {name: arrays for name, arrays in (("swept", list(swept)), ("varied", varied)) if arrays}
    attributes = {"sampling_rate": study.recording.rate, "results_version": RESULTS_VERSION}
    excitation = VARIABLES["excitation"]._replace(units=survey.first.loading.units)
    return Layout(
        known={name: values for name, values in known.items() if len(values)},
        results=(*signals, *_truths(survey), *varied, *survey.results),
        attributes=attributes | {name: json.dumps(value) for name, value in described.items()},
        custom={"excitation": excitation, **_parameters(cases, survey, swept)},
        study=packed(cases.variants),
    )


def _columns(rows: Sequence[Any]) -> dict[str, Sequence[Any]]:
    """From a NamedTuple a run to an array a field."""
    return dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))


def _storey_tops(cases: Cases, survey: Survey) -> Sequence[float]:
    """For each storey and direction. There are none if the runs' structures may differ in them."""
    storeys = survey.axes.get("storey")
    if not storeys or any(split_key(key)[0] == "structure" for key in (*survey.varied, *cases.variants.lists)):
        return []
    heights = floor_heights(cases.study.healthy.assembly)
    return np.repeat(heights, len(storeys) // len(heights)).tolist()


def _truths(survey: Survey) -> list[str]:
    names = list(_MODAL_TRUTHS)
    if "location" in survey.axes:
        names.append("loss")
    if survey.damage_varies:
        names += ["damage", "damaged", "severity"]
    return names


def _versions(identity: Identity) -> dict[str, str]:
    versions = {"python": platform.python_version(), **{name: import_module(name).__version__ for name in _PACKAGES}}
    if identity.in_opensees:
        from structsim.solvers.opensees.solver import opensees_version

        versions["openseespy"] = opensees_version()
    return versions


def _run_loads(cases: Cases, runs: Sequence[Run], survey: Survey) -> Iterator[_RunLoad]:
    load_keys = [key for key in survey.varied if part_of_study(key) == "excitation"]
    for point, together in groupby(runs, lambda run: run.point):
        excitation = cases.variants.part("excitation", point).resolved(survey.first.structure)
        recording = cases.variants.part("recording", point)
        for run in together:
            source = excitation.source(run.number)
            parent_id = int(source.waveform[: _ID_BITS // 4] or "0", 16)
            group = _load_hash(cases, run, source, load_keys) >> (_HASH_BITS - _ID_BITS)
            yield _RunLoad(_length(excitation, recording, run), group, source.parent, parent_id)


def _length(load: Excitation | Stages, recording: Recording, run: Run) -> int:
    if isinstance(load, Stages):
        return load.recorded_for(recording.duration).stages[run.stage].samples(recording.rate, run.number)
    return recording.samples(load.source(run.number).duration)


def _load_hash(cases: Cases, run: Run, source: Source, load_keys: Sequence[str]) -> int:
    """Equal for runs that share a load, in this file or in any other, whatever their sensors' noise."""
    if not source.shared:
        return cases.load_seed(run)
    if load_keys and not source.parent:  # a prescribed load whose settings are drawn; a record stays the same record
        drawn = cases.drawn(run)
        return hashed(source.shared, {key: drawn[key] for key in load_keys})
    return hashed(source.shared)


def _swept_arrays(cases: Cases, runs: Sequence[Run]) -> dict[str, list[Any]]:
    """Each swept key's value in each run. If any of a key's values is no number, all are text."""
    sweep = cases.study.sweep
    if not sweep:
        return {}
    at_points = [cases.swept(point) for point in range(sweep.size)]
    arrays = {}
    for key, labels in sweep.labels.items():
        kind = str if any(isinstance(label, str) for label in labels) else float
        arrays[array_name(key)] = [kind(at_points[run.point][key]) for run in runs]
    return arrays


def _parameters(cases: Cases, survey: Survey, swept: dict[str, list[Any]]) -> dict[str, Variable]:
    """How the arrays of the varied and swept keys are stored."""
    variables = {}
    for key in (*survey.varied, *cases.variants.lists):
        name = array_name(key)
        condition = condition_of(key)
        units = condition.units if condition else _UNITS.get(split_key(key)[-1], "SI")
        meaning = condition.meaning if condition else key
        if name in swept and isinstance(swept[name][0], str):
            variables[name] = Variable(("run",), TEXT, "", meaning)
        elif name not in swept and key in _DRAWN_ALONG:
            variables[name] = Variable(("run", _DRAWN_ALONG[key]), np.float64, units, meaning)
        else:
            variables[name] = Variable(("run",), np.float64, units, meaning)
    return variables


def _drawing(cases: Cases, survey: Survey) -> dict[str, Any]:
    """What a report draws the structure from. There is none of a structure that the runs' members are not part of."""
    study = cases.study
    lines = lines_of(study.healthy)
    if lines is None:
        return {}
    first_runs = [Run(scenario, 0, 0) for scenario in study.scenarios]
    structures = [cases.case(run, cases.drawn(run)).state.structure for run in first_runs]
    if any(structure.members != study.healthy.members for structure in structures):
        return {}
    return {
        "xyz": ["x", "y", "z"],
        "end": ["start", "end"],
        "node": study.healthy.assembly.nodes,
        "member": study.healthy.members,
        "state": list(study.scenarios),
        "channel_position": survey.first.channels.positions,
        "node_position": study.healthy.assembly.coordinates,
        "member_nodes": lines.members,
        "edge": np.arange(len(lines.edges)),
        "edge_nodes": lines.edges,
        "member_loss": [structure.member_loss for structure in structures],
    }
