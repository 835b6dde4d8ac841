"""Follows a tutorial as its reader would. `python -m manual.tutorials` remakes the tutorials' pictures.

A block of TOML or Python whose first line is `# name.toml` or `# name.py` is saved under that name. Any other block of
Python is run, as is each line of a console block. A block of text shows lines that the block before it printed, or
the beginnings of those lines.
"""

import contextlib
import glob
import io
import re
import runpy
import shlex
import sys
import tempfile
from importlib import import_module
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from PIL import Image

TUTORIALS = sorted(Path(__file__).parents[1].glob("docs/tutorials/*.md"))

_BLOCK = re.compile(r"^```(\w+)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
_FILE_NAME = re.compile(r"# (\S+\.(?:toml|py))\n")
_PICTURE = re.compile(r"!\[[^]]*\]\(([^)]+)\)")
_SHRINKING = 3  # from the 300 dots an inch of a paper's figure to the 100 of a screen
_COLOURS = 128  # enough for smooth lines, in a third of the bytes


class Output(NamedTuple):
    shown: str  # on the page
    printed: str


def follow(page: Path, folder: Path) -> list[Output]:
    """Do all that a page says, in a folder."""
    outputs = []
    printed = ""
    with contextlib.chdir(folder):
        for language, block in _BLOCK.findall(page.read_text(encoding="utf-8")):
            if language == "text":
                outputs.append(Output(block, printed))
            else:
                printed = _printed_by(language, block)
    return outputs


def _printed_by(language: str, block: str) -> str:
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        if name := _FILE_NAME.match(block):
            Path(name[1]).write_text(block, encoding="utf-8")
        elif language == "python":
            exec(block, {})
        elif language == "console":
            for line in block.splitlines():
                _run(line)
        else:
            raise ValueError(f"a block of {language} should start with the name of its file:\n{block}")
    return printed.getvalue()


def _run(line: str) -> None:
    """In this process, which spares each command the loading of its libraries."""
    program, *words = shlex.split(line, comments=True)
    words = [name for word in words for name in (sorted(glob.glob(word)) if "*" in word else [word])]  # noqa: PTH207
    if program == "python":
        (script,) = words
        runpy.run_path(script, run_name="__main__")
        return
    try:
        with mock.patch.object(sys, "argv", [program, *words]):
            import_module(f"{program}.cli").main()
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"`{line}` ended with status {stop.code}") from None


def pictures(page: Path) -> list[Path]:
    """Those that a page shows. Its own code saves each under the same name."""
    return [page.parent / link for link in _PICTURE.findall(page.read_text(encoding="utf-8"))]


def remake_pictures(page: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        follow(page, Path(folder))
        for picture in pictures(page):
            with Image.open(Path(folder, picture.name)) as saved:
                image = saved.convert("RGB").reduce(_SHRINKING)
            picture.parent.mkdir(exist_ok=True)
            image.quantize(_COLOURS, Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE).save(picture, optimize=True)


if __name__ == "__main__":
    for tutorial in TUTORIALS:
        remake_pictures(tutorial)
