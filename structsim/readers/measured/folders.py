"""The runs that a folder holds, by scenario."""

from pathlib import Path
from typing import NamedTuple

from structsim.errors import InputError
from structsim.readers.measured.events import NOTE, UNREAD, LeftOut, holds_one_event, is_note, is_zip, natural_order
from structsim.readers.measured.formats import READERS, is_known_format

_RUN_LIMIT = 1_000_000


class RunPaths(NamedTuple):
    scenarios: dict[str, list[Path]]  # each run's file, zip file or folder, in the natural order of their names
    left_out: list[LeftOut]


def printable(name: str) -> str:
    """A file name need not be valid text."""
    return name.encode(errors="backslashreplace").decode()


def find_runs(top: Path) -> RunPaths:
    """A subfolder is a scenario, and each thing in it a run. Without such subfolders, all is one scenario.

    A folder of one event's records, a file for each sensor, is a run wherever it lies.
    """
    if top.is_file():
        return RunPaths({printable(top.stem): [top]}, [])
    if not top.is_dir():
        raise InputError(f"{top} is not a folder; name one that has a subfolder of files for each scenario")
    own_name = printable(top.resolve().name)
    if _is_event(top):
        return RunPaths({own_name: [top]}, [])
    left_out: list[LeftOut] = []
    inside = _recordings_in(top, top, left_out)
    folders = [path for path in inside if path.is_dir()]
    events = [folder for folder in folders if _is_event(folder)]
    if events == folders:
        scenarios = {own_name: inside}
    elif len(folders) < len(inside):
        loose = next(path for path in inside if not path.is_dir())
        raise InputError(f"{loose} belongs to no scenario; move it into a subfolder, or out of {top}")
    else:
        scenarios = {
            printable(folder.name): [folder] if folder in events else _recordings_in(folder, top, left_out)
            for folder in folders
        }
    for name, paths in scenarios.items():
        if not paths:
            unread = "".join(f"; {file.name} is in {UNREAD}" for file in left_out[:3] if file.reason == UNREAD)
            raise InputError(
                f"{top}: scenario {name!r} has no record, and no file that ends in .zip, {', '.join(READERS)}{unread}"
            )
    if sum(map(len, scenarios.values())) > _RUN_LIMIT:
        raise InputError(f"{top} is past the limit of {_RUN_LIMIT:,} files")
    return RunPaths(scenarios, left_out)


def _is_event(folder: Path) -> bool:
    return holds_one_event([path for path in sorted(folder.iterdir(), key=natural_order) if not is_note(path)])


def _recordings_in(folder: Path, top: Path, left_out: list[LeftOut]) -> list[Path]:
    """A folder's subfolders and readable files. The others are added to `left_out`."""
    found = []
    for path in sorted(folder.iterdir(), key=natural_order):
        name = printable(path.relative_to(top).as_posix())
        if is_note(path):
            left_out.append(LeftOut(name, NOTE))
        elif path.is_dir() or is_zip(path) or is_known_format(path):
            found.append(path)
        else:
            left_out.append(LeftOut(name, UNREAD))
    return found
