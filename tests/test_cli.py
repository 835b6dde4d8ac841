"""The two commands, as a user types them."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SMALL = "--set", "runs=4", "--set", "recording.duration=8"


def test_from_a_template_to_a_prediction(cli):
    Path("study.toml").write_text(cli("structsim", "init", "asce").out)
    frequencies = json.loads(cli("structsim", "modes", "study.toml", "--json").out)
    assert (list(frequencies), frequencies["dp1"][0]) == (
        ["healthy", "dp1", "dp2", "dp4"],
        pytest.approx(6.1822, abs=1e-4),
    )
    printed = cli("structsim", "generate", "study.toml", "-o", "data.h5", *SMALL)
    assert (printed.out, "16/16" in printed.err) == ("data.h5: 16 runs\n", True)
    assert "16 runs of 8 s at 250 Hz, complete" in cli("structsim", "info", "data.h5").out
    assert json.loads(cli("structsim", "info", "data.h5", "--json").out)["scenarios"]["dp4"] == 4

    assert "report.html" in cli("damageml", "train", "data.h5", "-o", "out", "--channels", "floor-1/x,floor-4/y*").out
    metrics = json.loads(Path("out/metrics.json").read_text())
    assert metrics["accuracy"] > 0.95
    again = cli("damageml", "evaluate", "out", "data.h5", "--json")
    assert json.loads(again.out)["confusion"] == metrics["confusion"]
    assert "12 runs are left out" in again.err
    verdicts = json.loads(cli("damageml", "predict", "out", "data.h5", "--json").out)
    assert [verdict["prediction"] for verdict in verdicts[::4]] == list(frequencies)
    assert "--force" in cli("damageml", "train", "data.h5", "-o", "out", status=2).err


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("runs=-1", "asce: runs: should be greater than or equal to"),
        ("runs=true", "runs: should be a number"),
        ("runs=1000000", "past the limit"),
        ("runs={healthy=3}", "no number for scenario 'dp1'"),
        ("rusn=3", "unknown key 'rusn'"),
        ("recording.rate=fast", "recording.rate: should be a valid number"),
        ("recording.duration=nan", "recording.duration: should be a finite number"),
        ("recording.rat=1", "recording: unknown key 'rat'; the closest of"),
        ("structure.kind=tent", "structure: unknown kind 'tent'"),
        ("structure.dofs=13", "structure.dofs: should be 12 or 120"),
        ("structure.dof=12", "structure: unknown key 'dof'"),
        ("excitation.kind=gale", "excitation: unknown kind 'gale'"),
        ("excitation.at={floor=2}", "excitation.at[0]: unknown key 'floor'"),
        ("scenarios.a=dp9", "scenarios.a: unknown damage pattern 'dp9'"),
        ('scenarios.a=[{members="storey-1/brace", loss=0.1}]', "closest of"),
        ('scenarios.a=[{members="storey-1", loss=1}]', "scenarios.a: the structure is a mechanism"),
        ('scenarios.a=[{members="storey-1"}]', "scenarios.a[0]: give one of loss, section, release"),
        ("sensors=[{floors=[7]}]", "sensors: unknown floor 7"),
        ("seed.x=1", "--set seed.x=1"),
        ("seed", "key=value"),
    ],
)
def test_a_bad_setting_gives_one_message_and_no_file(cli, override, message):
    printed = cli("structsim", "generate", "asce", "-o", "data.h5", "--set", override, status=2)
    assert message in printed.err
    assert printed.err.count("\n") == 1
    assert not list(Path().iterdir())


def test_bad_files_and_outputs(cli):
    Path("broken.toml").write_text("runs = 3\nseed = = 1\n")
    Path("empty.toml").write_text("")
    assert "broken.toml: it is not valid TOML" in (message := cli("structsim", "modes", "broken.toml", status=2).err)
    assert "line 2" in message
    assert "structure: is missing" in cli("structsim", "modes", "empty.toml", status=2).err
    assert "neither a file nor a bundled study" in cli("structsim", "modes", "absent.toml", status=2).err
    assert "absent.h5: No such file" in cli("structsim", "info", "absent.h5", status=2).err
    assert "holds no detector.json" in cli("damageml", "predict", ".", "absent.h5", status=2).err
    assert "is a folder" in cli("structsim", "generate", "asce", "-o", ".", status=2).err
    assert "also an input" in cli("structsim", "generate", "empty.toml", "-o", "empty.toml", "--force", status=2).err
    huge = "--set", "runs=250000", "--set", "recording.duration=10000"
    assert "GB free" in cli("structsim", "generate", "asce", "-o", "a.h5", *huge, status=2).err


def test_a_study_saved_by_notepad(cli):
    Path("study.toml").write_bytes(
        b"\xef\xbb\xbf" + cli("structsim", "init", "asce").out.replace("\n", "\r\n").encode()
    )
    shouted = (f"--set={item}" for item in ("solver=AUTO", "structure.kind=ASCE", "structure.mass=Asymmetric"))
    assert cli("structsim", "modes", "study.toml", *shouted).out == cli("structsim", "modes", "asce").out


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_when_every_run_fails_the_status_is_1(cli):
    printed = cli("structsim", "generate", "asce", "-o", "a.h5", *SMALL, "--set", "excitation.psd=1e200", status=1)
    assert "16 of 16 runs failed: the response overflowed" in printed.err


def test_a_collapse_is_a_result_and_no_failure(cli):
    Path("study.toml").write_text("""
        structure = { kind = "shear", masses = [1e3], stiffnesses = [4e4], heights = [3], strengths = [200] }
        excitation = { kind = "record", records = "synthetic-near-fault", pga = 30 }
        recording = { rate = 25, duration = 6 }
    """)
    printed = cli("structsim", "generate", "study.toml", "-o", "a.h5")
    assert "1 of 1 runs collapsed: a storey's drift passed 20%" in printed.out
    assert "failed" not in printed.out + printed.err


def test_help_loads_no_numerical_library():
    code = "import sys, structsim.cli, damageml.cli; print({'numpy', 'pydantic', 'torch'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize("detector", ["likelihood", "discriminant"])
def test_a_detector_that_fits_no_modes_loads_no_compiler(asce_file, tmp_path, detector):
    code = "import sys, damageml; damageml.train(*sys.argv[1:3], detector=sys.argv[3]); print('numba' in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", code, asce_file, tmp_path / "out", detector], text=True)
    assert printed == "False\n"
