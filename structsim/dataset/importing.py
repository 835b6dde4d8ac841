"""A folder of measured files, as a dataset."""

import hashlib
import json
import re
import tempfile
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from structsim import __version__, terminal
from structsim.dataset.format import OK, VARIABLES
from structsim.dataset.writer import Layout, Writer, create
from structsim.errors import InputError
from structsim.output.files import check_output, replacing
from structsim.readers.measured.reading import RATE_TOLERANCE, READERS, Measurement, Options
from structsim.settings import checked

_RUN_LIMIT = 1 << 27  # values
_FILE_LIMIT = 1_000_000
_NOTES = re.compile(
    r"(readme|licen[cs]e|notes?|thumbs|desktop)\b|[.~]|__|.*\.(md|toml|json|pdf|png|jpe?g)$", re.IGNORECASE
)


class _Run(NamedTuple):
    scenario: str
    number: int
    source: str
    length: int
    group: int


@checked
def import_measured(folder: Path, output: Path, *, force: bool = False, progress: bool = False, **options: Any) -> Path:
    """A subfolder is a scenario, and each of its files is a run, in the natural order of their names.

    A folder without subfolders is one scenario. The options are rate, units, map and variable.
    """
    settings, files = Options(**options), _files(folder)
    check_output(output, force=force, inputs=tuple(path for paths in files.values() for path in paths))
    output.parent.mkdir(parents=True, exist_ok=True)
    _ = settings.ties
    runs, first, seen = list[_Run](), None, dict[int, str]()
    with (
        tempfile.TemporaryFile(dir=output.parent) as spool,  # the file's shape is known only when all are read
        terminal.progress("files", sum(map(len, files.values())), shown=progress) as advance,
    ):
        for scenario, paths in files.items():
            for number, path in enumerate(paths):
                measurement = Measurement(path, settings)
                first = first or measurement
                source = _text(path.relative_to(folder).as_posix())
                runs.append(run := _Run(scenario, number, source, *_spooled(measurement, first, spool)))
                if seen.setdefault(run.group, source) != source:
                    raise InputError(f"{path} holds the same samples as {seen[run.group]}; remove one of them")
                advance(1)
        assert first
        layout = _layout(runs, first)
        spool.seek(0)
        with replacing(output) as scratch:
            create(scratch, layout)
            with Writer(scratch, layout) as writer:
                for row, run in enumerate(runs):
                    signal = np.frombuffer(spool.read(4 * run.length * len(first.channels)), np.float32)
                    writer.write([layout.row(row, OK, {"acceleration": signal.reshape(run.length, -1).T})])
    return output


def _text(name: str) -> str:
    """A file name need not be valid text."""
    return name.encode(errors="replace").decode()


def _natural(path: Path) -> list[Any]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", path.as_posix().lower()))]


def _files(folder: Path) -> dict[str, list[Path]]:
    def content(place: Path) -> list[Path]:
        return sorted((path for path in place.iterdir() if not _NOTES.match(path.name)), key=_natural)

    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder; name one that has a subfolder of files for each scenario")
    inside = content(folder)
    places, loose = (
        [path for path in inside if path.is_dir()],
        [path for path in inside if path.suffix.lower() in READERS and path.is_file()],
    )
    if places and loose:
        raise InputError(f"{loose[0]} belongs to no scenario; move it into a subfolder, or out of {folder}")
    files = {_text(place.name): content(place) for place in places} or {_text(folder.resolve().name): loose}
    for name, paths in files.items():
        if not paths:
            raise InputError(f"{folder}: scenario {name!r} has no file that ends in {', '.join(READERS)}")
        if deeper := next((path for path in paths if path.is_dir()), None):
            raise InputError(f"{deeper} is a folder within a scenario; move its files up")
    if sum(map(len, files.values())) > _FILE_LIMIT:
        raise InputError(f"{folder} is past the limit of {_FILE_LIMIT:,} files")
    return files


def _spooled(measurement: Measurement, first: Measurement, spool: IO[bytes]) -> tuple[int, int]:
    """Write its samples in the first file's order of channels. Return their count, and a hash of them."""
    names, wanted = ([name.lower() for name in one.channels] for one in (measurement, first))
    for what, ours, theirs, same in (
        ("the channels", ", ".join(measurement.channels), ", ".join(first.channels), sorted(names) == sorted(wanted)),
        (
            "a rate of",
            f"{measurement.rate:g} Hz",
            f"{first.rate:g} Hz",
            abs(measurement.rate / first.rate - 1) <= RATE_TOLERANCE,
        ),
        ("units of", measurement.units, first.units, measurement.units == first.units),
    ):
        if not same:
            raise InputError(f"{measurement.path} has {what} {ours}, and {first.path} has {theirs}")
    length, content = 0, hashlib.blake2b(digest_size=6)
    for block in measurement.blocks():
        samples = (
            block[slice(None) if names == wanted else [names.index(name) for name in wanted]]
            .T.astype(np.float32)
            .tobytes()
        )
        spool.write(samples)
        content.update(samples)
        length += block.shape[1]
        if length * len(names) > _RUN_LIMIT:
            raise InputError(
                f"{measurement.path} is past the limit of {_RUN_LIMIT // len(names):,} samples in a run; split it. "
                "`damageml predict` takes a file of any length"
            )
    return length, int.from_bytes(content.digest())


def _layout(runs: list[_Run], first: Measurement) -> Layout:
    places = [re.fullmatch(r"(?:floor-(\d{1,6})|.*)/(-?[xyz])(?:-.*)?", name, re.IGNORECASE) for name in first.channels]
    known: dict[str, Any] = dict(zip(_Run._fields, zip(*runs, strict=True), strict=True))
    known |= {
        "run": np.arange(len(runs)),
        "point": np.zeros(len(runs), int),
        "order": known["number"],
        "parent": [""] * len(runs),
        "time": np.arange(max(known["length"])) / first.rate,
        "channel": first.channels,
        "floor": [int(place[1]) if place and place[1] else -1 for place in places],
        "direction": [place[2].lower() if place else "" for place in places],
    }
    attributes = {"sampling_rate": first.rate, "versions": json.dumps({"structsim": __version__})}
    return Layout(
        known, ("acceleration",), attributes, {"acceleration": VARIABLES["acceleration"]._replace(units=first.units)}
    )
