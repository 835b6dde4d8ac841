"""Saving loses nothing: not a subclass's behaviour, not the old detector, and not a command's own inputs."""

import itertools
import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import damageml
import structsim as ss
from damageml.detectors import registry
from damageml.detectors.likelihood import Likelihood
from damageml.persistence.folder import METRICS, TRAINING_FILES, replace_files
from damageml.persistence.format import file_contents
from structsim.output.files import claimed
from tests.support import FIXTURES

DATASET = FIXTURES / "dataset-v1.h5"
X = np.random.default_rng(0).normal(size=(40, 1, 32))
Y = np.arange(40) % 2


class Contrary(Likelihood):
    def scores(self, windows):
        return -super().scores(windows)


@pytest.fixture(autouse=True)
def nothing_registered(monkeypatch):
    monkeypatch.setattr(registry, "_registered", {})


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_subclass_is_saved_as_itself_or_not_at_all(tmp_path, monkeypatch):
    detector = Contrary().fit(X, Y)
    with pytest.raises(ss.InputError, match=r"damageml\.register\(Contrary\)"):
        damageml.save(detector, tmp_path)
    with pytest.raises(ss.InputError, match="not registered"):
        damageml.train("never opened.h5", tmp_path, detector=Contrary())
    assert not list(tmp_path.iterdir())

    damageml.register(Contrary)
    damageml.save(detector, tmp_path)
    np.testing.assert_array_equal(damageml.load(tmp_path).predict_proba(X), detector.predict_proba(X))
    monkeypatch.setattr(registry, "_registered", {})
    with pytest.raises(ss.InputError, match="import the module that registers it"):
        damageml.load(tmp_path)


def test_a_subclass_cannot_take_its_parents_name(tmp_path):
    class Impostor(Contrary):
        name = "likelihood"

    with pytest.raises(ss.InputError, match="is taken"):
        damageml.register(Impostor)
    with pytest.raises(ss.InputError, match="not registered"):
        damageml.save(Impostor().fit(X, Y), tmp_path)
    with pytest.raises(ss.InputError, match="only a subclass"):
        damageml.register(dict)


@pytest.mark.parametrize("weights", [{0: 2.0}, np.mean])
def test_a_parameter_that_would_load_as_something_else_is_refused(tmp_path, weights):
    @damageml.register
    class Weighted(Likelihood):
        def __init__(self, weights=None):
            super().__init__()
            self.weights = weights

    with pytest.raises(ss.InputError, match="weights cannot be saved"):
        damageml.save(Weighted(weights).fit(X, Y), tmp_path)


def write_version(folder, order):
    detector = damageml.detector("likelihood", order=order).fit(X, Y)
    replace_files(folder, file_contents(detector) | {METRICS: json.dumps(order).encode()})


@pytest.mark.parametrize("killed", [False, True], ids=["ctrl-c", "kill"])
def test_a_save_that_is_stopped_anywhere_leaves_one_whole_detector(tmp_path, monkeypatch, killed):
    def stopping(operation, calls, last):
        """After Ctrl-C the process may still tidy up. After a kill, nothing more reaches the disk."""

        def call(*arguments, **options):
            number = next(calls)
            if number == last or (killed and number > last):
                raise KeyboardInterrupt
            return operation(*arguments, **options)

        return call

    survivors = []
    for last in itertools.count():
        folder = tmp_path / str(last)
        write_version(folder, 2)
        calls = itertools.count()
        with monkeypatch.context() as patch:
            for owner, name in ((Path, "replace"), (Path, "write_bytes"), (Path, "unlink"), (os, "rmdir")):
                patch.setattr(owner, name, stopping(getattr(owner, name), calls, last))
            try:
                write_version(folder, 3)
                break
            except KeyboardInterrupt:
                pass
        order = damageml.load(folder).order
        survivors.append(order)
        if (folder / METRICS).exists() or not killed:
            assert json.loads((folder / METRICS).read_text()) == order
        write_version(folder, 4)
        assert damageml.load(folder).order == 4
        assert sorted(path.name for path in folder.iterdir()) == ["detector.json", "detector.safetensors", METRICS]
    assert set(survivors) == {2, 3}
    assert survivors == sorted(survivors)


def test_a_save_keeps_the_files_mode_and_waits_its_turn(tmp_path):
    write_version(tmp_path, 2)
    settings = tmp_path / "detector.json"
    settings.chmod(0o600)
    mode = settings.stat().st_mode
    with claimed(settings), pytest.raises(ss.InputError, match="another command is writing"):
        write_version(tmp_path, 3)
    assert damageml.load(tmp_path).order == 2
    write_version(tmp_path, 3)
    assert (damageml.load(tmp_path).order, settings.stat().st_mode) == (3, mode)


@pytest.fixture
def inputs(cli):
    """A detector, a dataset, a measured file and a channel map, in the scratch folder."""
    shutil.copytree(FIXTURES / "detector-v2-discriminant", "d")
    Path("d/report.html").write_text("the training's report")
    shutil.copy(DATASET, "data.h5")
    with ss.open_dataset(DATASET) as data:
        np.savetxt("a.csv", data.signal(0).T, delimiter=",", header=",".join(data.channels), comments="")
    Path("event").mkdir()
    shutil.copy("a.csv", "event")
    Path("map.toml").write_text("")
    for name, file in (("holds-data", "data.h5"), ("holds-map", "map.toml")):
        Path(name).mkdir()
        os.link(file, Path(name, "detector.json"))
    Path("link").symlink_to("d")
    return contents(".")


@pytest.mark.parametrize(
    "line",
    [
        *(f"predict d data.h5 --report d/{name}" for name in TRAINING_FILES if name != METRICS),
        "predict d data.h5 --report data.h5",
        "predict d data.h5 a.csv --report a.csv",
        "predict d event --report event/a.csv",
        "predict d a.csv --map map.toml --report map.toml",
        "align d data.h5 -o d",
        "align d data.h5 -o link",
        "align d data.h5 -o holds-data",
        "align d a.csv --map map.toml -o holds-map",
        "train data.h5 -o holds-data",
    ],
)
def test_force_never_replaces_a_commands_input(cli, inputs, line):
    assert "input" in cli("damageml", *line.split(), "--force", status=2).err
    assert contents(".") == inputs


def test_force_never_replaces_an_input_from_python(inputs):
    detector = damageml.load("d")
    with ss.open_dataset("data.h5") as data:
        for call in (
            lambda: damageml.align(detector, "data.h5", "d", force=True),
            lambda: damageml.predict(detector, data, report="d/detector.json", force=True),
            lambda: damageml.predict(detector, data, report="data.h5", force=True),
            lambda: damageml.train(data, "holds-data", force=True),
            lambda: damageml.train(data, "d", detector=detector, force=True),
        ):
            with pytest.raises(ss.InputError, match="input"):
                call()
    assert contents(".") == inputs


def test_every_folder_of_train_each_is_checked_before_any_is_written(tmp_path):
    with ss.open_dataset(DATASET) as data:
        first = f"floor-{data['floor'][0]}/{data['direction'][0]}"
    holder = tmp_path / f"1-{first.replace('/', '-')}"
    holder.mkdir()
    shutil.copy(DATASET, holder / "report.html")
    with pytest.raises(ss.InputError, match="input"):
        damageml.train_each(holder / "report.html", tmp_path, force=True)
    assert list(contents(tmp_path)) == [holder / "report.html"]
