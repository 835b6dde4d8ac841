import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

import damageml.cli
import structsim as ss
import structsim.cli

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def close_figures():
    """pyplot keeps each figure until it is closed, and warns of the twenty-first, whichever test opens that."""
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture(scope="session")
def reference():
    folder = os.environ.get("STRUCTSIM_REFERENCE_DATA")
    if not folder:
        pytest.skip("STRUCTSIM_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(scope="session")
def asce_file(tmp_path_factory):
    return ss.generate("asce", tmp_path_factory.mktemp("asce") / "asce.h5").path


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs a command in a scratch folder, checks its exit status, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(program, *words, status=0):
        monkeypatch.setattr(sys, "argv", [program, *map(str, words)])
        with pytest.raises(SystemExit) as stop:
            {"structsim": structsim.cli, "damageml": damageml.cli}[program].main()
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == status, printed.err
        return printed

    return run
