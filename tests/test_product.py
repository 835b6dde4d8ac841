"""The product as a whole: its wheel, its pages in a browser, and every option given nonsense."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import get_type_hints

import matplotlib.image
import numpy as np
import pytest

import damageml
import damageml.cli
import structsim as ss
import structsim.cli
from structsim.studies.loading import bundled_names

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_the_whole_product(tmp_path):
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    code = "import structsim as ss; from structsim.studies.loading import *"
    code += "; print(ss.__file__, *bundled_names(), ss.load_study('lab').runs)"
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}, "text": True}
    place, *rest = subprocess.check_output([sys.executable, "-c", code], **options).split()
    assert (Path(place).is_relative_to(tmp_path), rest) == (True, [*bundled_names(), "20"])
    sources = {path.relative_to(ROOT) for name in ("structsim", "damageml") for path in (ROOT / name).rglob("*.py*")}
    assert all(
        (tmp_path / "site" / path).exists() for path in sources if path.suffix != ".pyc" and ".nb" not in path.suffix
    )


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """A small dataset whose names hold markup, a detector, and a measured file."""
    folder = tmp_path_factory.mktemp("made")
    scenarios = {"healthy": [], "<script>document.title='run'</script>": "dp1"}
    options = {"recording": {"duration": 2}, "sensors": {"floors": 4}, "sweep": {"load": [1, 2]}, "runs": 3}
    ss.generate(ss.Study(structure={"kind": "asce"}, scenarios=scenarios, **options), folder / "a.h5")
    damageml.train(folder / "a.h5", folder / "detector", detector="discriminant", window=100)
    (folder / "in").mkdir()
    np.savetxt(folder / "in/a.csv", np.random.default_rng(0).normal(size=600), header="floor-4/x", comments="")
    return folder


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_pages_draw_in_a_browser_and_run_nothing(made, tmp_path):
    ss.dataset_report(made / "a.h5").save(tmp_path / "data.html")
    damageml.predict(made / "detector", made / "a.h5", report=tmp_path / "verdict.html")
    for page in (tmp_path / "data.html", tmp_path / "verdict.html", made / "detector/report.html"):
        words = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        words += [
            f"--user-data-dir={tmp_path / 'profile'}",
            "--window-size=1000,2500",
            f"--screenshot={tmp_path / 'a.png'}",
        ]
        dom = subprocess.run([*words, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120).stdout
        assert ("&lt;script&gt;" in dom, "<script" in dom, "<title>run" in dom) == (True, False, False)
        pixels = matplotlib.image.imread(tmp_path / "a.png")
        assert (pixels[..., 2] - pixels[..., 0] > 0.3).sum() > 500  # the blue of the figures


COMMANDS = {
    "structsim generate": "asce -o new.h5 --set runs=1 --set recording.duration=1",
    "structsim import": "{made}/in -o new.h5 --rate 250 --units g",
    "structsim motions": "synthetic-near-fault -n 1 -o new.h5",
    "damageml train": "{made}/a.h5 -o new",
    "damageml evaluate": "{made}/detector {made}/a.h5",
    "damageml predict": "{made}/detector {made}/in/a.csv --rate 250 --units g",
    "damageml align": "{made}/detector {made}/in/a.csv -o new --rate 250 --units g",
    "damageml compare": "{made}/a.h5 --detectors default",
    "damageml sensors": "{made}/a.h5",
    "damageml reproduce": "stacking-4 -o new --data {made}/a.h5",
}


def numeric_options():
    for line in COMMANDS:
        program, name = line.split()
        module = {"structsim": structsim.cli, "damageml": damageml.cli}[program]
        commands = {command.name or command.callback.__name__: command for command in module.app.registered_commands}
        for option, kind in get_type_hints(commands[name].callback).items():
            if kind in (int, float, int | None, float | None):
                yield line, f"--{option}"


@pytest.mark.parametrize("value", ["nan", "-1000", "1e300", "text"])
@pytest.mark.parametrize(("line", "option"), list(numeric_options()))
def test_a_bad_number_gets_status_2_and_leaves_nothing(cli, made, line, option, value):
    if value == "1e300" and option in ("--every", "--end"):  # it only asks for no timeline, or for all of a file
        value = "0"
    words = [*line.split(), *COMMANDS[line].format(made=made).split(), f"{option}={value}"]
    assert cli(*words, status=2).err
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    "content", [b"", b"\x89HDF\r\n\x1a\n" + bytes(200), b"just words", None], ids=["empty", "cut", "foreign", "missing"]
)
@pytest.mark.parametrize(
    "line",
    [
        "structsim info FILE.h5",
        "structsim table FILE.h5",
        "structsim report FILE.h5 -o new.html",
        "structsim generate FILE.toml -o new.h5",
        "structsim record FILE.AT2",
        "structsim import {made}/in -o new.h5 --map FILE.toml",
        "damageml train FILE.h5 -o new",
        "damageml sensors FILE.h5",
        "damageml evaluate {made}/detector FILE.h5",
        "damageml align {made}/detector FILE.h5 -o new",
        *(f"damageml predict {{made}}/detector FILE.{suffix}" for suffix in ("h5", "csv", "xlsx", "mat", "npy", "uff")),
    ],
)
def test_a_bad_file_gets_status_2_and_one_line_that_names_it(cli, made, line, content):
    name = "=a b'é$"
    words = [word.replace("FILE", name) for word in line.format(made=made).split()]
    if content is not None:
        Path(next(word for word in words if name in word)).write_bytes(content)
    message = cli(*words, status=2).err
    assert (message.count("\n"), name in message) == (1, True)
    assert len(list(Path().iterdir())) == (content is not None)


@pytest.mark.parametrize(
    ("name", "parameter"),
    [
        ("cnn", "epochs=-1"),
        ("cnn", "device=abacus"),
        ("cnn", "preset=huge"),
        ("cnn", "learning_rate=nan"),
        ("dcps", "branches=['cnn', 'tree']"),
        ("dcps", "noise=5"),
        ("stacking", "learners=['oak']"),
        ("locator", "false_alarms=5"),
        ("novelty", "order=1.5"),
        ("default", "order=100000"),
        ("default", "order"),
        ("network", "epochs=1"),
    ],
)
def test_a_bad_parameter_gets_status_2(cli, made, name, parameter):
    assert cli(
        "damageml", "train", made / "a.h5", "-o", "new", f"--detector={name}", f"--set={parameter}", status=2
    ).err
    assert not list(Path().iterdir())
