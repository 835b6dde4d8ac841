"""A dataset holds its whole study, and is made again from the file alone."""

import dataclasses
import hashlib
import importlib
import io
import json
import multiprocessing
import pkgutil
import re
import shutil
import typing
import zipfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray
from scipy import sparse

import structsim as ss
from structsim.dataset.stored_study import GROUP, StoredStudy, read_study, write_study
from structsim.excitation.kinds import KINDS as LOADS
from structsim.excitation.reading import RecordFile
from structsim.excitation.stages import Stages
from structsim.excitation.targets import Target
from structsim.model.assembly import Assembly, MemberSum
from structsim.model.names import Names
from structsim.settings import Settings
from structsim.studies.identity import digests
from structsim.studies.loading import bundled_names
from structsim.studies.sharing.classes import PARTS, SETTINGS
from structsim.studies.sharing.packing import packed
from structsim.studies.sharing.unpacking import Archive
from structsim.studies.sweep import SweepTable
from structsim.studies.variants import Variants
from structsim.studies.vary import Correlation, Vary
from tests.support import BURST, FIXTURES, arrays, building

pytestmark = pytest.mark.usefixtures("cli")  # for its scratch folder

SHORT = {"runs": 2, "modes": 2, "recording": {"rate": 25, "duration": 1, "noise": 0.1}}
SHEAR = {"kind": "shear", "masses": [900.0, 800.0], "stiffnesses": [4e5, 3e5], "heights": [3.0, 4.0]}
M = np.diag([2.0, 1.0])
K = np.array([[900.0, -300.0], [-300.0, 400.0]])
FORCE = {"kind": "force", "at": {"floors": [1]}}
NODES = "name,x,z,support,mass\nA,0,0,pinned,0\nB,2,2,,500\nC,4,0,pinned,0\n"
MEMBERS = "start,end,area\nA,B,1e-3\nB,C,1e-3\n"


def study(**keys):
    return ss.Study(**{"structure": SHEAR, **SHORT, **keys})


def assert_same(first, second):
    first, second = arrays(first), arrays(second)
    assert first.keys() == second.keys()
    for name, values in first.items():
        same = (
            values.tolist() == second[name].tolist()
            if values.dtype == object
            else values.tobytes() == second[name].tobytes()
        )
        assert same, name


def shared(made, folder="theirs"):
    """The study's dataset, alone in another folder."""
    done = ss.generate(made, Path(folder, "data.h5"), workers=1)
    assert not done.failures
    return done.path


def again(path, **options):
    return ss.generate(path, "again.h5", workers=1, force=True, **options).path


def entries(path):
    with zipfile.ZipFile(io.BytesIO(read_study(path).archive)) as zipped:
        return {name: zipped.read(name) for name in zipped.namelist()}


def edit(path, old, new, **more):
    """As someone would who unpacks the archive, changes it and puts it back."""
    content = entries(path)
    assert old.encode() in content["study.json"]
    content["study.json"] = content["study.json"].replace(old.encode(), new.encode())
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as zipped:
        for name, entry in (content | more).items():
            zipped.writestr(name, entry)
    with h5py.File(path, "r+") as file:
        del file[GROUP]
        write_study(file, StoredStudy(archive.getvalue()))


def as_of_an_earlier_release(path):
    with h5py.File(path, "r+") as file:
        del file[GROUP]
    return path


def restored(made):
    """Through the stored form, without any run."""
    variants = Variants(made)
    digests(variants)  # reads its files
    stored = packed(variants)
    assert not stored.lacks
    archive = Archive(stored.archive, Path("data.h5"), None)
    return archive.keys()


def exactly(value):
    """All of an object's data, found by looking at it and not by any list of fields."""
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.kind, value.tolist()
    if isinstance(value, Settings):
        return type(value), exactly(dict(value)), exactly(value.__pydantic_private__)
    if dataclasses.is_dataclass(value):
        return type(value), {field.name: exactly(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, dict):
        return [(key, exactly(item)) for key, item in value.items()]
    if isinstance(value, list | tuple):
        return type(value), list(map(exactly, value))
    return exactly(vars(value)) if hasattr(value, "__dict__") else value


def with_everything():
    """A frame with every kind of part."""
    builder = ss.Builder("all", material=ss.Material(yield_stress=345e6))
    for name, x, z in (("a", 0, 0), ("b", 5, 0), ("c", 0, 3), ("d", 5, 3), ("e", 0, 6), ("f", 5, 6)):
        builder.node(name, x, 0, z)
    builder.support(["a", "b"])
    concrete = ss.Section(rectangle=(0.5, 0.5), concrete=30e6, steel=420e6, bars=(8, 0.02))
    box = ss.Section(box=(0.3, 0.012))
    builder.beam("low/a", "a", "c", concrete, formulation="displacement")
    builder.beam("low/b", "b", "d", [concrete] * 3)
    builder.beam("high/a", "c", "e", box, release="end")
    builder.beam("high/b", "d", "f", box)
    builder.beam("girder", "c", "d", box, hinges=ss.laws.Bilinear(stiffness=5e8, strength=3e5))
    builder.beam("roof", "e", "f", box, load=2e3)
    builder.beam_load("roof", (0, 0, -1e3), at=0.3)
    builder.truss("brace", "a", "d", ss.Section(pipe=(0.12, 0.006)), buckles=True)
    builder.link("gap", "c", "f", x=ss.laws.Viscous(coefficient=1e3))
    builder.damper("damper", "b", "c", 1e4, stiffness=1e8)
    builder.mass(builder.floor(1, ["c", "d"], rigid=True), (2e4, 2e4, 0), inertia=(0, 0, 4e4))
    builder.floor(2, ["e", "f"])
    builder.mass("e", 5e3)
    builder.mass("f", 5e3, offset=(0.1, 0, 0))
    builder.tuned_mass("tuned", "f", 100, 2.0, 0.1)
    builder.load("f", 1e4, force=(100, 0, 0))
    builder.group("sides", ["low/a", "high/a"])
    builder.pattern("worn", ss.Damage(members="sides", loss=0.1))
    builder.shaker("top", ss.Shaker(at=ss.Places(floors=2), psd=50))
    builder.rayleigh(mass=0.2, initial=1e-3)
    return builder.build(gravity=True).damaged(
        [{"members": "high/b", "loosened": 0.2}, {"members": "low", "loss": 0.1}]
    )


def quake(path, seed=0):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    ss.Record(np.random.default_rng(seed).normal(size=150) * np.hanning(150), 0.02).save(path, force=True)
    return path


def on_records(records, **keys):
    return study(excitation={"kind": "record", "records": records}, **keys)


IN_PYTHON = {
    "a frame, damaged at random": lambda: study(
        structure=building().damaged(members="storey-1", loss=0.1),
        scenarios={"healthy": [], "hurt": ss.Damage(members="*/braces", pick=1, loss={"uniform": (0.1, 0.5)})},
        everyday=True,
    ),
    "laws, links and stages": lambda: study(
        structure=with_everything(),
        runs=1,
        step=0.02,
        scenarios={"worn": "worn"},
        stages=[ss.Stage(excitation=ss.Recorded(records=BURST, pga=3), duration=0.5), ss.Stage(duration=0.2)],
    ),
    "sparse matrices": lambda: study(
        structure=ss.structures.matrices(
            sparse.csc_array(M), 1e-3 * K, sparse.lil_array(K), members={"top": 100 * np.array([[1, -1], [-1, 1]])}
        ),
        excitation=ss.ForceHistory(at=ss.Places(nodes="2"), values=np.sin(np.arange(50)), dt=0.02, units="kN"),
        scenarios={"hurt": ss.Damage(members="top", loss=0.5)},
    ),
    "a table of arrays": lambda: study(
        structure={"kind": "matrices", "M": M, "K": sparse.dia_matrix(K), "directions": np.array(["x"], object)},
        vary={"structure.damping": {"uniform": (0.01, 0.05)}},
    ),
    "data frames": lambda: study(
        structure={
            "kind": "tables",
            "nodes": pd.read_csv(io.StringIO(NODES)),
            "members": pd.read_csv(io.StringIO(MEMBERS)),
        }
    ),
    "keys of the structure": lambda: study(
        excitation=[ss.Ambient(), ss.WhiteNoise(low_pass=np.inf)],
        vary={"structure.masses.0": {"lognormal": (900, 0.1)}, "sampling": "sobol"},
        sweep={"structure.stiffnesses": [[4e5, 3e5], (5e5, 2e5)], "same_excitation": True},
    ),
    "swept objects": lambda: study(
        excitation=ss.Recorded(records=BURST),
        sweep={
            "structure": [ss.structures.shear(masses=[9e2, 8e2], stiffnesses=[4e5, 3e5]), SHEAR],
            "excitation": [ss.Recorded(records=BURST.scaled(pga=1)), ss.Recorded(records="synthetic-ordinary", pga=2)],
        },
    ),
    "a spectrum": lambda: study(
        excitation=ss.Recorded(records=BURST, target=ss.SpectrumTable(periods=(0, 5), sa=(0.4, 0.1), units="g"))
    ),
    "only OpenSees": lambda: study(structure=ss.structures.model(FIXTURES / "model-v1-opensees.json"), runs=1),
}


@pytest.mark.parametrize("kind", IN_PYTHON)
def test_a_study_from_python_gives_the_same_bits(kind):
    path = shared(IN_PYTHON[kind]())
    assert_same(path, again(path))


SIDE_FILES = {
    "tables": """structure = { kind = "tables", nodes = "in/nodes.csv", members = "../members.csv" }
        sweep = { "structure.nodes" = ["in/nodes.csv", "in/heavy.csv"] }""",
    "matrices": """structure = { kind = "matrices", file = "in/m.npz" }
        excitation = { kind = "force", at = { nodes = ["2"] }, file = "in/forces.csv", columns = "a" }
        sweep = { "excitation.columns" = ["a", "b"] }""",
    "model": """structure = { kind = "model", file = "HERE/model.json" }
        excitation = { kind = "record", records = "synthetic-ordinary", target = "in/spectrum.csv" }
        history = false""",
}


@pytest.mark.parametrize("kind", SIDE_FILES)
def test_side_files_travel_in_the_dataset_and_no_folder_does(cli, tmp_path, kind):
    Path("mine/study/in").mkdir(parents=True)
    Path("mine/study/in/nodes.csv").write_text(NODES)
    Path("mine/study/in/heavy.csv").write_text(NODES.replace("500", "900"))
    Path("mine/members.csv").write_text(MEMBERS)
    Path("mine/study/in/forces.csv").write_text("time (s),a (N),b (kN)\n0,0,0\n0.1,5,1\n0.2,3,2\n")
    Path("mine/study/in/spectrum.csv").write_text("period (s),sa (g)\n0,0.4\n20,0.1\n")
    np.savez("mine/study/in/m.npz", M=M, K=K)
    shutil.copy(FIXTURES / "model-v1-fast.json", "mine/model.json")
    text = SIDE_FILES[kind].replace("HERE", Path("mine").absolute().as_posix())
    Path("mine/study/s.toml").write_text(f"runs = 1\nrecording = {{ rate = 25, duration = 1 }}\n{text}")
    cli("structsim", "generate", "mine/study/s.toml", "-o", "data.h5")
    shutil.rmtree("mine")
    cli("structsim", "generate", "data.h5", "-o", "second.h5")
    assert_same("data.h5", again("second.h5"))
    for path in (Path("data.h5"), Path("second.h5")):
        content = b"".join([path.read_bytes(), *entries(path).values(), *map(str.encode, entries(path))])
        assert tmp_path.name.encode() not in content
        assert b"structsim-" not in content  # the folder that the files are unpacked into


# The towers are slow to build, and the other two need a model of the user's.
@pytest.mark.parametrize("name", sorted({*bundled_names()} - {"tower", "tower-stress", "model", "opensees"}))
def test_a_bundled_study_comes_back_as_it_was(name):
    original = ss.load_study(name)
    assert ss.Study(**restored(original)).resolved() == original.resolved()


def test_every_field_of_a_structure_comes_back():
    scripted = ss.structures.model(FIXTURES / "model-v1-opensees.json")
    heavier = study(structure=building(), mass_factors={"floor-1": 1.1}, stiffness_factors={"storey-1": 0.9}).healthy
    kinds = set()
    for structure in (with_everything(), scripted, heavier, ss.structures.matrices(M, K=K)):
        made = study(structure=structure, history=False)
        assert exactly(restored(made)["structure"]) == exactly(structure)
        kinds |= set(
            re.findall(
                r'"\$":"(\w+)"', zipfile.Path(io.BytesIO(packed(Variants(made)).archive), "study.json").read_text()
            )
        )
    assert kinds >= PARTS.keys()  # so each was tried


def test_every_class_has_a_stored_form():
    """A new class of settings, or a new part of a structure, belongs in `sharing/classes.py`."""
    for package in ("model", "laws", "structures", "excitation", "sensors", "studies"):
        for module in pkgutil.walk_packages([str(Path(ss.__file__).with_name(package))], f"structsim.{package}."):
            importlib.import_module(module.name)
    own_forms = {ss.Structure, Assembly, MemberSum, Names, ss.Study, Stages, ss.Stage, Vary, SweepTable, Correlation}
    own_forms |= {RecordFile, *LOADS.values()}
    bases = {ss.Excitation, ss.laws.Law, Target}
    listed = {*SETTINGS.values(), *PARTS.values(), *own_forms}
    seen = set()

    def visit(hint):
        for argument in typing.get_args(hint):
            visit(argument)
        if not isinstance(hint, type) or hint in seen or not hint.__module__.startswith("structsim"):
            return
        seen.add(hint)
        if issubclass(hint, Settings):
            for field in hint.model_fields.values():
                visit(field.annotation)
            for kind in hint.__subclasses__() if issubclass(hint, tuple(bases)) else ():
                visit(kind)
        else:
            for field in typing.get_type_hints(hint).values():
                visit(field)

    for root in (ss.Study, ss.Structure, RecordFile):
        visit(root)
    for function in ss.structures.KINDS.values():
        for hint in typing.get_type_hints(function).values():
            visit(hint)
    assert {kind.__name__ for kind in seen - listed if not kind.__subclasses__()} == {"Chain"}  # which solvers make


def test_other_processes_run_it_too():
    Path("nodes.csv").write_text(NODES)
    Path("members.csv").write_text(MEMBERS)
    tables = {"kind": "tables", "nodes": "nodes.csv", "members": "members.csv"}
    path = shared(study(structure=tables, vary={"structure.damping": {"uniform": (0.01, 0.05)}}, history=False))
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert_same(path, again(path, client=pool))


def test_settings_change_on_top_of_it(cli):
    path = shared(study(structure=building(), vary={"load": {"uniform": (0.5, 2)}}))
    changes = "runs=3", "seed=5", "vary.stiffness={uniform=[0.9, 1]}", "structure.damping.ratio=0.05"
    cli("structsim", "generate", path, "-o", "a.h5", *(f"--set={change}" for change in changes))
    vary = {"load": {"uniform": (0.5, 2)}, "stiffness": {"uniform": (0.9, 1)}}
    direct = study(structure=building(damping={"ratio": 0.05, "modes": (1, 4)}), runs=3, seed=5, vary=vary)
    assert_same("a.h5", ss.generate(direct, "b.h5").path)
    assert "no keys but damping" in cli("structsim", "modes", path, "--set", "structure.bays=2", status=2).err
    before = path.read_bytes()
    assert "also an input" in cli("structsim", "generate", path, "-o", path, "--force", status=2).err
    with pytest.raises(ss.InputError, match="also an input"):
        ss.generate(ss.load_study(path, ["runs=3"]), path, force=True)
    assert path.read_bytes() == before


def test_other_commands_take_it(cli):
    structure = ss.structures.shear(masses=[900.0, 800.0], stiffnesses=[4e5, 3e5])
    path = shared(study(structure=structure, vary={"load": {"uniform": (0.5, 2)}}))
    frequencies = structure.modes().frequencies
    assert json.loads(cli("structsim", "modes", path, "--json").out) == {"healthy": frequencies.tolist()}
    assert "storey-2" in cli("structsim", "members", path).out
    cli("structsim", "pushover", path, "--steps", 2)

    measured = ss.MeasuredModes.of(frequencies * 0.9)
    calibration = ss.calibrate(path, measured, "stiffness")
    calibration.save("fitted.toml")
    fitted = ss.load_study("fitted.toml")
    assert fitted.healthy.modes().frequencies == pytest.approx(0.9 * frequencies, rel=0.01)
    assert fitted.resolved() == calibration.study.resolved()
    assert "load" in fitted.vary.values


def test_a_study_file_can_start_from_it():
    path = shared(study())
    Path("force.csv").write_text("time (s),f (N)\n0,0\n0.1,5\n0.2,3\n")
    load = 'excitation = { kind = "force", at = { floors = [1] }, file = "force.csv" }'
    Path("s.toml").write_text(f'based_on = "{path.as_posix()}"\n{load}\n[structure]\nmasses.1 = 700')
    direct = study(structure=SHEAR | {"masses": [900.0, 700]}, excitation=FORCE | {"file": "force.csv"})
    assert_same(ss.generate("s.toml", "a.h5").path, ss.generate(direct, "b.h5").path)


def test_records_are_named_and_found_by_their_hashes(cli):
    quake("records/RSN1_a.AT2", 1), quake("records/RSN2_b.AT2", 2), quake("records/RSN2_b-UP.AT2", 3)
    digest = hashlib.sha256(Path("records/RSN1_a.AT2").read_bytes()).hexdigest()
    path = shared(on_records("records"))
    assert list(entries(path)) == ["study.json"]
    assert digest.encode() in entries(path)["study.json"]
    assert_same(path, again(path))  # at the stored relative path

    Path("records").rename("download")
    message = cli("structsim", "generate", path, "-o", "a.h5", status=2).err
    assert "records/RSN1_a.AT2 is missing" in message
    assert digest in message
    cli("structsim", "modes", path)  # which needs none
    cli("structsim", "generate", path, "-o", "noise.h5", "--set", 'excitation={kind="white-noise"}')

    Path("download/RSN1_a.AT2").rename("theirs/renamed.txt")
    Path("download/RSN2_b.AT2").rename("kept")
    quake("download/RSN2_b.AT2", 9)
    message = cli("structsim", "generate", path, "-o", "a.h5", "--records", "download", status=2).err
    assert ("RSN2_b.AT2 differs" in message, "RSN1" in message) == (True, False)
    cli("structsim", "generate", path, "-o", "others.h5", "--set", "excitation.records=../download")

    Path("download/deep").mkdir()
    Path("kept").rename("download/deep/2")
    cli("structsim", "generate", path, "-o", "a.h5", "--records", "download")
    assert_same(path, "a.h5")
    assert entries("a.h5").keys() == entries(path).keys()
    assert (
        "also an input"
        in cli("structsim", "generate", path, "-o", "download/deep/2", "--records", "download", "--force", status=2).err
    )


def test_records_that_python_read_or_a_sweep_names_are_not_copied_either():
    np.savetxt("plain.txt", BURST.acceleration)
    changed = ss.read_record("plain.txt", units="m/s2", dt=0.02).resampled(0.01).scaled(pga=2)
    files = [quake("a.AT2", 1), Path(quake("far/b.AT2", 2)).absolute()]
    for number, made in enumerate([on_records([changed]), on_records(BURST, sweep={"excitation.records": files})]):
        path = shared(made, str(number))
        assert len(entries(path)) == 1 + number  # BURST is the user's own, and is copied
        assert_same(path, again(path))


def test_a_study_that_cannot_be_stored_runs_and_says_so(capsys):
    record = ss.read_record(quake("a.AT2"))
    path = shared(on_records(dataclasses.replace(record, acceleration=record.acceleration[:50])))
    assert "will not hold its whole study" in capsys.readouterr().err
    with pytest.raises(ss.InputError, match=r"a.AT2 no longer has the samples of its file"):
        ss.load_study(path)

    Path("f.csv").write_text("time (s),f (N)\n0,0\n0.1,5\n")
    made = study(excitation=FORCE | {"file": "f.csv"})
    Path("f.csv").unlink()
    with pytest.raises(ss.InputError, match=r"f.csv was changed or removed"):
        ss.load_study(shared(made, "late"))


def test_a_users_own_classes_are_named():
    class Steady(ss.Placed):
        kind: str = "steady"
        size: float = 1.0

        def draw(self, rng, timeline, number):
            return self.size * rng.normal(size=(self.inputs, timeline.size))

    class Springy(ss.laws.Elastic):
        pass

    builder = ss.Builder()
    builder.support(builder.node("a", 0, 0, 0), ["y", "z"])
    builder.mass("a", 10)
    builder.link("spring", "a", x=Springy(stiffness=1e3))
    path = shared(study(structure=builder.build(), excitation=Steady(size=2)))
    assert_same(path, again(path))
    for name in ("Steady", "Springy"):
        edit(path, f'"{name}"', f'"{name}2"')
        with pytest.raises(ss.InputError, match=rf"needs '{name}2'.*tests.test_sharing.*import"):
            ss.load_study(path)
        edit(path, f'"{name}2"', f'"{name}"')


@pytest.mark.parametrize(
    ("source", "old", "new", "message"),
    [
        ("frame", '"$":"Frame"', '"$":"os.system"', "cannot build"),
        ("frame", '"box":{"$":"tuple","items":[0.25', '"box":{"$":"tuple","items":[-0.25', "Section: box"),
        ("frame", '"items":[0.25,0.01]', '"items":[0.26,0.01]', "does not give the structure"),
        ("frame", '"truss":false', '"truss":"print(1)"', "Member.truss"),
        ("frame", '"start":0', '"start":900', "damaged or was edited"),
        ("frame", '"shared":[', '"shared":', "damaged or was edited"),
        ("frame", '"runs":2', '"runs":-2', "runs: should be greater"),
        ("script", '"uniaxialMaterial"', '"recorder"', "'recorder' is not one that a model may hold"),
        ("tables", '"nodes.csv"', '"../nodes.csv"', "reads only the files that it holds"),
        ("tables", '"nodes.csv"', '"HERE/nodes.csv"', "reads only the files that it holds"),
        ("tables", '"records":[]', '"records":[{"name":"../a","size":1,"sha256":""}]', "leads out of its folder"),
    ],
)
def test_an_edited_study_gets_one_clear_error(tmp_path, source, old, new, message):
    Path("nodes.csv").write_text(NODES)
    Path("members.csv").write_text(MEMBERS)
    structure = {
        "frame": building,
        "script": lambda: ss.structures.model(FIXTURES / "model-v1-opensees.json"),
        "tables": lambda: {"kind": "tables", "nodes": "nodes.csv", "members": "members.csv"},
    }[source]()
    path = shared(study(structure=structure, history=False))
    edit(path, old, new.replace("HERE", tmp_path.as_posix()))
    with pytest.raises(ss.InputError, match=message):
        ss.load_study(path)


def test_no_pickle_is_loaded_and_no_file_is_written_outside():
    path = shared(study(structure=building(), history=False))
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    edit(path, "runs", "runs", **{"arrays/0.npy": pickled.getvalue()})
    with pytest.raises(ss.InputError, match="allow_pickle=False"):
        ss.load_study(path)
    edit(path, "runs", "runs", **{"files/../outside.txt": b""})
    with pytest.raises(ss.InputError, match="leads out of its folder"):
        ss.load_study(path)


def test_a_damaged_or_outdated_one_is_refused_and_then_mended():
    path = shared(study())
    with h5py.File(path, "r+") as file:
        file["mine"] = [1.0, 2.0]
        start = file[GROUP]["archive"].id.get_chunk_info(0).byte_offset
    with path.open("r+b") as file:
        file.seek(start + 50)
        file.write(b"rot")
    with pytest.raises(ss.InputError, match="stored study is damaged"):
        ss.load_study(shutil.copy(path, "rotten.h5"))
    assert ss.generate(study(), path).computed == 0
    assert ss.load_study(shutil.copy(path, "mended.h5")).runs == 2

    ss.generate(study(runs=3), path)
    assert (ss.load_study(path).runs, arrays(path)["mine"][:2].tolist()) == (3, [1, 2])
    with h5py.File(path, "r+") as file:
        file.attrs["study"] = file.attrs["study"].replace('"seed": 0', '"seed": 1')
    with pytest.raises(ss.InputError, match="was edited, or an earlier release extended"):
        ss.load_study(path)
    with h5py.File(path, "r+") as file:
        file[GROUP].attrs["format_version"] = 2
    with pytest.raises(ss.InputError, match="upgrade structsim"):
        ss.load_study(path)


@pytest.mark.parametrize("engine", ["h5netcdf", "netcdf4"])
def test_xarray_opens_the_file_and_its_group(engine):
    path = shared(study())
    with xarray.open_datatree(path, engine=engine) as tree:
        assert tree["acceleration"].dims == ("run", "channel", "time")
        assert tree[GROUP]["archive"].to_numpy().tobytes() == read_study(path).archive


def test_the_first_stored_form_is_still_read():
    first = FIXTURES / "stored-study-v1.h5"
    with ss.open_dataset(first) as old, ss.open_dataset(again(first)) as new:
        assert (new.digests, new.group.tolist()) == (old.digests, old.group.tolist())
        np.testing.assert_allclose(new.acceleration, old.acceleration, atol=1e-4 * np.nanmax(old.acceleration))


def test_a_file_of_an_earlier_release_is_made_again_where_its_settings_suffice():
    old = FIXTURES / "dataset-v1.h5"
    np.testing.assert_allclose(arrays(again(old))["acceleration"], arrays(old)["acceleration"], atol=1e-4)
    sweep = {"structure.masses": [[900, 800], [2000, 800]], "excitation.1.psd": [1e-4, 1e-3]}
    path = as_of_an_earlier_release(shared(study(excitation=[ss.Ambient(), ss.WhiteNoise()], sweep=sweep)))
    assert_same(path, again(path))
    quakes = on_records([quake("records/a.AT2"), "synthetic-ordinary"], damage_state={"measure": "drift"})
    path = as_of_an_earlier_release(shared(quakes, "quakes"))
    assert_same(path, again(path, records="records"))
    quake("records/a.AT2", seed=5)
    with pytest.raises(ss.InputError, match="excitation differs"):
        again(path, records="records")


@pytest.mark.parametrize(
    ("keys", "lacking"),
    [
        (lambda: {"structure": building()}, "its structure was built in Python"),
        (lambda: {"structure": {"kind": "matrices", "M": M, "K": K, "directions": "x"}}, "lacks structure.M"),
        (lambda: {"excitation": FORCE | {"values": [0, 1], "dt": 0.1}}, "values of its force history"),
        (lambda: {"excitation": {"kind": "record", "records": quake("a.AT2")}}, "lacks the record a.AT2"),
    ],
)
def test_otherwise_it_says_what_is_lacking_and_gains_it_when_repeated(keys, lacking):
    made = study(**keys())
    path = as_of_an_earlier_release(shared(made))
    with pytest.raises(ss.InputError, match=f"earlier release.*{lacking}"):
        ss.load_study(shutil.copy(path, "copy.h5"))
    assert ss.generate(made, path).computed == 0
    assert_same(path, again(path))


def test_a_measured_dataset_has_no_study(cli):
    Path("logged/healthy").mkdir(parents=True)
    np.savetxt("logged/healthy/a.csv", np.random.default_rng(0).normal(size=(200, 2)), delimiter=",")
    cli("structsim", "import", "logged", "--rate", 50, "--units", "m/s2", "-o", "m.h5")
    assert "measured runs, and so has no study" in cli("structsim", "generate", "m.h5", "-o", "a.h5", status=2).err


def test_motions_of_the_first_format_open_and_are_laid_out_as_todays(cli):
    """They are written for other programs. No command reads them, so each must say that it is no dataset."""
    first = FIXTURES / "motions-v1.h5"
    BURST.save("burst.csv")
    cli("structsim", "motions", "burst.csv", "-n", 2, "--seed", 1, "-o", "today.h5")
    with xarray.open_dataset(first) as old, xarray.open_dataset("today.h5") as new:
        assert old.attrs == new.attrs
        assert {name: old[name].attrs for name in old.variables} == {name: new[name].attrs for name in new.variables}
        xarray.testing.assert_allclose(old, new, atol=1e-6)
    assert "not a structsim dataset" in cli("structsim", "generate", first, "-o", "a.h5", status=2).err


def test_the_citation_names_this_version():
    citation = (Path(__file__).parents[1] / "CITATION.cff").read_text(encoding="utf-8")
    assert f"\nversion: {ss.__version__}\n" in citation
