"""A file knows its whole description: a study that would give other results is never taken for it."""

import copy
import dataclasses
import pickle
from typing import NamedTuple

import numpy as np
import pytest

import structsim as ss
from structsim.studies.identity import structure_digest
from structsim.studies.plan import Plan
from tests.support import BURST, building

COMMON = {
    "seed": 3,
    "runs": 1,
    "modes": 2,
    "recording": {"rate": 20.0, "duration": 1.0, "noise": 0.1, "store": ["acceleration", "drift"]},
    "scenarios": {"hurt": [{"members": "storey-1", "loss": 0.2}]},
}
STUDIES = [
    {
        "structure": {"kind": "shear", "masses": [900.0, 800.0], "stiffnesses": [4e5, 3e5], "heights": [3.0, 4.0]},
        "excitation": {"kind": "white-noise", "psd": 1e-3, "low_pass": 8.0, "stationary": False},
        "vary": {"temperature": {"uniform": [0.0, 30.0]}, "modulus_per_degree": -1e-3},
        "sweep": {"load": [1.5]},
    },
    {
        "structure": {
            "kind": "frame",
            "bays": {"x": [5.0], "y": [4.0]},
            "storeys": [3.5],
            "columns": {"box": [0.25, 0.01]},
            "beams": {"h": [0.3, 0.15, 0.008, 0.012]},
            "floor_mass": 3e4,
            "material": {"modulus": 2e11, "poisson": 0.3, "density": 7000.0, "hardening": 0.02},
            "gravity": False,
            "damping": {"ratio": 0.03, "frequencies": [1.0, 5.0]},
        },
        "excitation": {"kind": "force", "at": {"floors": [1]}, "values": [0.0, 5.0, 3.0], "dt": 0.1},
    },
    {
        "structure": {
            "kind": "matrices",
            "M": np.array([[2.0, 0.0], [0.0, 1.0]]),
            "K": np.array([[900.0, -300.0], [-300.0, 400.0]]),
            "directions": "x",
            "ground_level": -1.0,
            "coordinates": np.array([[0.0, 0.0, 3.0], [0.0, 0.0, 6.0]]),
            "floors": {1: "1", 2: "2"},
        },
        "excitation": {"kind": "record", "records": [BURST], "pga": 2.0},
        "scenarios": {"hurt": [{"members": "all", "loss": 0.2}]},
        "recording": {
            "rate": 20.0,
            "duration": 1.0,
            "store": ["acceleration", "drift"],
            "faults": [{"gain": 0.1, "probability": 0.5}],
        },
    },
]


def leaves(value, path=()):
    """The path to every number, flag and record."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif isinstance(value, list | np.ndarray):
        for place, item in enumerate(value):
            yield from leaves(item, (*path, place))
    elif not isinstance(value, str):
        yield path


def changed(table, path, factor):
    table = part = copy.deepcopy(table)
    for key in path[:-1]:
        part = part[key]
    old = part[path[-1]]
    if isinstance(old, ss.Record):
        part[path[-1]] = ss.Record(old.acceleration + (factor - 1) * (old.time == 1), old.dt)
    elif isinstance(old, bool):
        part[path[-1]] = not old
    else:
        part[path[-1]] = old + 1 if isinstance(old, int) else old * factor
    return table


@pytest.mark.parametrize("own", STUDIES, ids=lambda own: own["structure"]["kind"])
def test_any_change_to_a_study_changes_its_identity_or_no_result(own):
    """Every number, flag and record is changed in turn, by a factor drawn from 1.000001 to 2."""
    table, rng = COMMON | own, np.random.default_rng(0)
    before = Plan(ss.Study(**table))
    assert all(status.ok for status, _ in before.cases.compute(before.runs))
    paths, accepted = list(leaves(table)), 0
    for path in paths:
        try:
            after = Plan(ss.Study(**changed(table, path, 1 + 10 ** rng.uniform(-6, 0))))
        except ss.InputError:
            continue
        accepted += 1
        if not after.identity.difference_from(before.identity):
            values = [after.cases.swept(point) for point in after.study.points]
            kept = [run for run in before.runs if before.cases.swept(run.point) in values]  # others refuse the file
            np.testing.assert_equal(after.cases.compute(kept), before.cases.compute(kept), err_msg=str(path))
    assert accepted > 0.8 * len(paths)


def test_other_heights_are_another_study(tmp_path):
    def study(height, runs):
        return ss.Study(structure=ss.structures.shear(1e3, [4e5, 3e5], heights=height), runs=runs, history=False)

    ss.generate(study(3, 1), tmp_path / "a.h5")
    with pytest.raises(ss.InputError, match="structure differs"):
        ss.generate(study(6, 2), tmp_path / "a.h5")


def test_every_swept_column_of_every_swept_file_counts(tmp_path):
    def study():
        force = ss.ForceHistory(at={"floors": 1}, file=tmp_path / "a.csv", columns=1, dt=0.1, units="N")
        sweep = {"excitation.file": [tmp_path / "a.csv", tmp_path / "b.csv"], "excitation.columns": [1, 2]}
        return ss.Study(structure=STUDIES[0]["structure"], excitation=force, sweep=sweep, runs=1, history=False)

    for name in ("a.csv", "b.csv"):
        (tmp_path / name).write_text("5.5,2.5\n1.5,7.5\n4.5,3.5\n")
    ss.generate(study(), tmp_path / "a.h5")
    (tmp_path / "b.csv").write_text("5.5,2.5\n1.5,9.5\n4.5,3.5\n")
    with pytest.raises(ss.InputError, match=r"columns = 2.*b\.csv differs"):
        ss.generate(study(), tmp_path / "a.h5")


def test_the_order_of_swept_keys_counts_only_where_one_overrides_another():
    def identity(*keys):
        shear = STUDIES[0]["structure"]
        lists = {"structure": [shear], "structure.damping": [0.1], "load": [2]}
        return Plan(ss.Study(structure=shear, sweep={key: lists[key] for key in keys}, history=False)).identity

    assert not identity("load", "structure").difference_from(identity("structure", "load"))
    assert identity("structure.damping", "structure").difference_from(identity("structure", "structure.damping"))


def test_a_digest_does_not_depend_on_what_a_structure_has_worked_out():
    frame = building()
    digest = structure_digest(frame)
    ss.simulate(frame, recording={"duration": 1})
    assert structure_digest(frame) == structure_digest(pickle.loads(pickle.dumps(frame))) == digest


def test_a_new_field_counts_by_itself_unless_it_is_none():
    class Before(NamedTuple):
        ratio: float

    class After(NamedTuple):
        ratio: float
        floor: float | None = None

    digests = [structure_digest(dataclasses.replace(building(), damping=d)) for d in (Before(1), After(1), After(1, 2))]
    assert digests[0] == digests[1] != digests[2]
