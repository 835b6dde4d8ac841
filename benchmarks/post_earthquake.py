"""The bundled study of earthquake damage: how long its 1,000 runs take, and how well their damage states are named."""

import tempfile
from pathlib import Path

import damageml
from benchmarks.timing import BIN, command


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        data = Path(folder, "data.h5")
        cost = command(BIN / "structsim", "generate", "post-earthquake", "-o", data, repeats=1)
        print(f"1,000 runs on two cores: {cost.seconds:.0f} s, {cost.megabytes:.0f} MB")
        for hold_out, unseen in (("group", "motions"), ("parent", "parent records")):
            metrics = damageml.train(data, label="damage_state", hold_out=hold_out).metrics
            print(f"damage state, on unseen {unseen}: {metrics['run_accuracy']:.1%} of {metrics['runs']} runs")
        metrics = damageml.train(data, label="damage_index").metrics
        print(f"peak drift: mean error {metrics['mean_error']:.4f}, R2 {metrics['r2']:.3f}")
