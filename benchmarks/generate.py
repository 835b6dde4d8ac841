"""Whole commands: generate beside a SciPy script, memory as the dataset grows, and start-up."""

import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np

import structsim as ss
from benchmarks.timing import BIN, Cost, command
from structsim.output.terminal import print_table
from structsim.solvers.simulation import Simulation


def save_modes(path: Path) -> None:
    study = ss.load_study("asce")
    omega, gains = [], []
    for state in study.states.values():
        simulation, modes = Simulation(state, study.excitation, None, study.recording), state.modes(12)
        omega.append(2 * np.pi * modes.frequencies)
        gains.append(simulation.channels.rows @ modes.shapes * (simulation.loading.pattern.T @ modes.shapes))
    np.savez(path, omega=omega, gains=gains)


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        data, peer_data = folder / "data.h5", folder / "peer.h5"

        def generate(runs: int, *more: str, cores: int = 2, repeats: int = 3) -> Cost:
            words = "generate", "asce", "-o", data, "--set", f"runs={runs // 4}", "--set", "recording.noise=0.1", *more
            return command(BIN / "structsim", *words, cores=cores, output=data, repeats=repeats)

        save_modes(folder / "model.npz")
        script = Path(__file__).with_name("scipy_script.py")
        peer = command(sys.executable, script, folder / "model.npz", 500, peer_data, cores=1, repeats=2)
        one, two = generate(2000, cores=1, repeats=5), generate(2000, repeats=5)
        with h5py.File(data) as ours, h5py.File(peer_data) as theirs:
            levels = [file["acceleration"][:200].std(axis=(0, 2)) for file in (ours, theirs)]
        assert np.allclose(*levels, rtol=0.03)
        costs = {
            "SciPy script, 2,000 runs, one core": peer,
            "generate, 2,000 runs, one core": one,
            "generate, 2,000 runs, two cores": two,
            "train on those 2,000 runs": command(BIN / "damageml", "train", data, "-o", folder, "--force", repeats=1),
            "generate, 2,000 runs at 120 DOF, two cores": generate(2000, "--set", "structure.dofs=120"),
            "generate, 20,000 runs, one core": generate(20_000, cores=1, repeats=1),
            "generate, 20,000 runs, two cores": generate(20_000, repeats=1),
            "generate, 80 runs": generate(80),
            "train on those 80 runs": command(BIN / "damageml", "train", data, "-o", folder, "--force"),
            "structsim --help": command(BIN / "structsim", "--help"),
            "damageml --help": command(BIN / "damageml", "--help"),
        }
    print_table([("", "s", "MB"), *((what, f"{s:.2f}", f"{mb:.0f}") for what, (s, mb) in costs.items())])
    print(f"one core: {peer.seconds / one.seconds:.1f}x the script; two cores: {one.seconds / two.seconds:.2f}x one")
