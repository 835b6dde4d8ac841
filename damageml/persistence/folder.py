"""A detector's folder, whose files change together or not at all.

A folder that also holds the user's files cannot be replaced in one step. So the new files wait in a staging folder,
and one rename, that of detector.json, commits them:

    .damageml-saving/detector.json    is there until the commit
    .damageml-saving/new/             the other new files
    .damageml-saving/old/             the old scores, which must never lie beside the new detector

Wherever a save is stopped, the folder loads as the old detector or as the new one, and the next save tidies up.
"""

import shutil
from collections.abc import Mapping
from pathlib import Path

from structsim.output.files import check_writable, claimed, copy_permissions

SETTINGS = "detector.json"
ARRAYS = "detector.safetensors"
METRICS = "metrics.json"
REPORT = "report.html"
DETECTOR_FILES = (SETTINGS, ARRAYS)
TRAINING_FILES = (*DETECTOR_FILES, METRICS, REPORT)
_STAGING = ".damageml-saving"


def replace_files(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write the settings, the arrays and any scores, by their file names."""
    with claimed(folder / SETTINGS):  # so that no other command takes our staging folder for a leftover
        for name in contents:
            check_writable(folder / name)
        _replace_claimed(folder, contents)


def _replace_claimed(folder: Path, contents: Mapping[str, bytes]) -> None:
    _settle(folder)
    staging = folder / _STAGING
    try:
        _stage(folder, contents)
        for name in contents:
            if name not in DETECTOR_FILES and (folder / name).exists():
                (folder / name).replace(staging / "old" / name)
        (staging / SETTINGS).replace(folder / SETTINGS)
        _settle(folder)
    except BaseException:  # also a Ctrl-C within the line above
        _settle(folder)
        raise


def arrays_file(folder: Path) -> Path:
    """The arrays that belong to the folder's settings. After a kill, they may still wait to be moved in."""
    staging = folder / _STAGING
    waiting = staging / "new" / ARRAYS
    if waiting.exists() and _is_committed(staging):
        return waiting
    return folder / ARRAYS


def _stage(folder: Path, contents: Mapping[str, bytes]) -> None:
    staging = folder / _STAGING
    (staging / "new").mkdir(parents=True)
    (staging / "old").mkdir()
    (staging / SETTINGS).touch()  # first, since without it the rest would count as committed
    for name, content in contents.items():
        staged = staging / SETTINGS if name == SETTINGS else staging / "new" / name
        staged.write_bytes(content)
        copy_permissions(folder / name, staged)


def _is_committed(staging: Path) -> bool:
    return not (staging / SETTINGS).exists()


def _settle(folder: Path) -> None:
    """Finish a save that was committed, or undo one that was not. This too may be stopped and repeated."""
    staging = folder / _STAGING
    if not staging.is_dir():
        return
    kept, dropped = ("new", "old") if _is_committed(staging) else ("old", "new")
    for path in sorted(staging.glob(f"{kept}/*")):
        path.replace(folder / path.name)
    for path in list(staging.glob(f"{dropped}/*")):
        path.unlink()
    shutil.rmtree(staging)
