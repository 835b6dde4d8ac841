"""A folder of finished experiments, so that a table that is stopped goes on where it was."""

import hashlib
import json
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from damageml.data.runs import runs_of
from damageml.data.splits import split
from structsim.arrays import Array
from structsim.dataset.reader import open_dataset
from structsim.errors import InputError
from structsim.output import terminal
from structsim.output.files import write_text


class ExperimentFolder:
    """Each experiment's result is a JSON file, named by a hash of the dataset and the experiment's settings."""

    def __init__(self, folder: Path, data: Path | None, *study: str) -> None:
        """Without `data`, the bundled study is generated into the folder."""
        self._folder = folder
        self.data = data or folder / f"{study[0]}.h5"
        if data is None:
            # As a command, since datasets are all that the two packages share.
            words = [sys.executable, "-m", "structsim", "generate", *study, "-o", str(self.data.absolute())]
            if subprocess.run(words, stdout=subprocess.DEVNULL, check=False).returncode:
                raise InputError(f"{self.data} could not be generated")
        with open_dataset(self.data) as dataset:
            identity = [dataset.study, dataset.attributes.get("digests"), len(dataset)]
            runs = runs_of(dataset)
            self.one_load = runs.share_one_load(split(dataset).test)
            if not runs.split_in_time and (runs.group != dataset.group).any():  # a split by the stored groups leaked
                identity.append("regrouped")
        self._identity = json.dumps(identity)

    def of(self, experiment: dict[str, Any], run: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        """The stored result, or else that of `run`, which is given a file for its checkpoint."""
        name = hashlib.sha256((self._identity + json.dumps(experiment)).encode()).hexdigest()[:16]
        path = self._folder / "results" / f"{name}.json"
        if not path.exists():
            terminal.note(", ".join(f"{key} {value}" for key, value in experiment.items()))
            write_text(path, json.dumps({"experiment": experiment, **run(path.with_suffix(".checkpoint"))}, indent=1))
        return dict(json.loads(path.read_bytes()))


def beside(ours: float, paper: float | None, digits: int = 2) -> str:
    """Our share in percent, with the paper's figure in brackets."""
    return f"{100 * ours:.{digits}f}{bracketed(paper, digits)}"


def over_trials(shares: Sequence[float] | Array, paper: float | None = None, digits: int = 1) -> str:
    """As `beside`, for their mean and standard deviation."""
    deviation = f" ± {100 * np.std(shares, ddof=1):.{digits}f}" if len(shares) > 1 else ""
    return f"{100 * np.mean(shares):.{digits}f}{deviation}{bracketed(paper, digits)}"


def bracketed(paper: float | None, digits: int) -> str:
    return "" if paper is None else f" ({paper:.{digits}f})"
