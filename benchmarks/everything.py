"""Every command, on a structure, a rate and records that nothing was tuned to, at a usual size and ten times that.

Each is timed as a whole command with an empty compiler cache and with a full one, and as a repeated call in Python.
python -m benchmarks.everything [WORD...] times only the jobs whose titles have one of those words.
"""

import io
import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path

import numpy as np

import damageml.cli
import structsim as ss
import structsim.cli
from benchmarks.timing import BIN, best, command
from structsim.output.terminal import print_table

STUDY = """
excitation = { kind = "white-noise", at = "ground" }
recording = { rate = 160, duration = 45, noise = 0.07 }
scenarios = { healthy = [], weak = [{ members = "*/braces", pick = 1, loss = { uniform = [0.3, 0.9] } }] }
vary = { temperature = { normal = [12, 9] } }
[structure]
kind = "frame"
bays = { x = [7, 5], y = [6] }
storeys = [4.2, 3.3, 3.3, 3.3, 3.3]
columns = { h = [0.35, 0.35, 0.012, 0.019] }
beams = { h = [0.45, 0.19, 0.009, 0.015] }
braces = { area = 1.8e-3, layout = "diagonal" }
floor_mass = 55e3
damping = { ratio = 0.015, modes = [1, 4] }
"""
YIELDING = (
    "--set structure.material.yield_stress=2.75e8 --set structure.gravity=true --set vary={} --set step=0.003125 "
    "--set scenarios={healthy=[]} --set excitation={kind='hht',records='quake.txt',dt=0.008,units='m/s2',pga=6}"
)
EVERYDAY = "--set everyday=true --set vary={} --set excitation={kind='ambient'}"
SCRIPT = Path(__file__).parents[1] / "examples" / "scripts" / "opensees_frame.py"
# {n} is 1 or 10. A job's output is the input of those below it.
JOBS = {
    "generate, 200 varied runs": "structsim generate study.toml -o data.h5 --set runs={n}00 --force",
    "generate, 2,000 modes only": "structsim generate study.toml -o m.h5 --set runs={n}000 --set history=false --force",
    "generate, 30 yielding runs": "structsim generate study.toml -o yielding.h5 --set runs=30{z} --force YIELDING",
    "generate, 200 everyday runs": "structsim generate study.toml -o day.h5 --set runs={n}00 --force EVERYDAY",
    "pushover, 5 storeys": "structsim pushover study.toml --set structure.material.yield_stress=2.75e8 --steps {n}00",
    "convert, 3 storeys": "structsim convert SCRIPT -o model.json --units kip-in --force -- 3{z} 2",
    "modes, 5 storeys": "structsim modes study.toml --set structure.storeys={storeys}",
    "record, 60 s": "structsim record long.txt --dt 0.008 --units m/s2",
    "motions, 100": "structsim motions quake.txt --dt 0.008 --units m/s2 -n {n}00 -o motions.h5 --force",
    "info": "structsim info data.h5",
    "table, 2,000 rows": "structsim table m.h5 -o runs.csv --force",
    "report": "structsim report data.h5 -o report.html --force",
    "import, 20 CSV files": "structsim import measured -o measured.h5 --rate 160 --units m/s2 --force",
    "identify, 15 minutes of CSV": "structsim identify long.csv --rate 160 --units m/s2",
    "identify, 4 runs": "structsim identify day.h5 --runs 4{z}",
    "calibrate, 4 runs": "structsim calibrate study.toml data.h5 --runs 4{z} -o fitted.toml --force",
    "train, default": "damageml train data.h5 -o default --force",
    "train, likelihood": "damageml train data.h5 -o likelihood --detector likelihood --force",
    "train, locator": "damageml train data.h5 -o locator --detector locator --force",
    "train, novelty": "damageml train data.h5 -o novelty --detector novelty --force",
    "train, cnn, one epoch": "damageml train data.h5 -o cnn --detector cnn --set epochs=1 --channels floor-5/x --force",
    "evaluate": "damageml evaluate default data.h5",
    "predict, 15 minutes of CSV": "damageml predict locator long.csv --rate 160 --units m/s2",
    "align": "damageml align locator long.csv -o aligned --rate 160 --units m/s2 --force",
    "sensors, best 1": "damageml sensors data.h5 -k 1 --window 1024",
}


def write_inputs(size: int) -> None:
    Path("study.toml").write_text(STUDY)
    rng = np.random.default_rng(5)
    quake = (
        np.convolve(rng.normal(size=7500), np.hanning(11), "same") * np.sin(np.linspace(0, 1, 7500) ** 0.4 * np.pi) ** 4
    )
    np.savetxt("quake.txt", quake)
    np.savetxt("long.txt", np.tile(quake, size))
    study = ss.load_study("study.toml")
    run = ss.simulate(study.healthy, study.excitation, recording={"rate": 160, "duration": 900 * size, "noise": 0.07})
    options = {"fmt": "%.6f", "delimiter": ",", "header": ",".join(run.channels), "comments": ""}
    np.savetxt("long.csv", run.acceleration.T, **options)
    shutil.rmtree("measured", ignore_errors=True)
    Path("measured").mkdir()
    for number, part in enumerate(np.split(run.acceleration.T, 20 * size)):
        np.savetxt(f"measured/{number}.csv", part, **options)


def in_python(program: str, *words: str) -> None:
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        {"structsim": structsim.cli, "damageml": damageml.cli}[program].app(list(words), standalone_mode=False)


def spelled_out(line: str, size: int) -> list[str]:
    storeys = str([3.3] * 5 * size).replace(" ", "")
    line = line.format(n=size, z="0" * (size // 10), storeys=storeys)
    words = line.replace("YIELDING", YIELDING).replace("EVERYDAY", EVERYDAY).split()
    return [str(SCRIPT) if word == "SCRIPT" else word for word in words]


def first_cells(program: str, words: list[str]) -> list[str]:
    """With an empty compiler cache, and as a repeated call in Python."""
    with tempfile.TemporaryDirectory() as cache:
        cold = command("env", f"NUMBA_CACHE_DIR={cache}", BIN / program, *words, repeats=1)
    return [f"{cold.seconds:.1f}", f"{best(lambda: in_python(program, *words), 2):.2f}"]


def main(chosen: Sequence[str] = ()) -> None:
    jobs = {title: line for title, line in JOBS.items() if not chosen or any(word in title for word in chosen)}
    rows = {title: [title] for title in jobs}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for size in (1, 10):
            write_inputs(size)
            for title, line in jobs.items():
                program, *words = spelled_out(line, size)
                if size == 1:
                    rows[title] += first_cells(program, words)
                warm = command(BIN / program, *words, repeats=1)
                rows[title] += [f"{warm.seconds:.1f}", f"{warm.megabytes:.0f}"]
                print(*rows[title], sep="  ", file=sys.stderr)
    header = f"{os.cpu_count()} cores", "cold, s", "Python, s", "warm, s", "MB", "10 times, s", "MB"
    print_table([header, *rows.values()])


if __name__ == "__main__":
    main(sys.argv[1:])
