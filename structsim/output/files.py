"""Writing outputs so that nothing is lost."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from structsim.errors import InputError

PathLike = str | os.PathLike[str]


def check_output(path: Path, *, force: bool, inputs: tuple[PathLike, ...] = ()) -> None:
    """Refuse, before any work, an output that cannot or may not be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if blocker := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"{blocker} is a file, where a folder is needed")
    if path.exists() and any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input; choose another output")
    if path.exists() and not force:
        raise InputError(f"{path} exists; choose another name, or replace it with --force (force=True in Python)")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file beside `path`, which takes its place only if the block ends without error."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
