"""Writing outputs so that nothing is lost."""

import os
import re
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import combinations, islice
from pathlib import Path

from structsim.errors import InputError
from structsim.output.locks import Busy, holding

PathLike = str | os.PathLike[str]

_NAME_BYTES = 200  # file systems allow 255, and a hidden file adds its endings to the output's name
_NAME_START = 40  # characters kept of a longer name, each of up to four bytes
_SCRATCH = re.compile(r"(?P<stem>\..+)\.[0-9a-f]{8}\.part")
_SEARCHED = 1000  # entries of a folder that are searched for leftovers, so that writing many files stays quick
_PATIENCE = 1.0  # s; another command holds our lock for a moment when it clears leftovers


def check_distinct(**outputs: Path | None) -> None:
    """Refuse two of a command's options, given by their names, that would write the same file."""
    given = [(option, path) for option, path in outputs.items() if path]
    for (first, path), (second, other) in combinations(given, 2):
        if path.resolve() == other.resolve():
            raise InputError(f"--{first} and --{second} both name {path}; give each a file of its own")


def check_output(path: Path, *, force: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse, before any work, an output that cannot or may not be written."""
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    for parent in path.parents:
        if parent.is_file():
            raise InputError(f"{parent} is a file, where a folder is needed")
    if not path.exists():
        return
    if not path.is_file():
        raise InputError(f"{path} is a device or a pipe; name a file")
    if any(Path(source).exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is also an input; choose another output")
    if not force:
        raise InputError(f"{path} exists; choose another name, or replace it with --force (force=True in Python)")


def check_writable(path: Path) -> None:
    """Renaming over a file would get round its write protection."""
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f"{path} is write-protected; allow writing to it, or choose another output")


def real_path(path: Path) -> Path:
    """Where symbolic links lead, whether or not a file is there yet."""
    return Path(os.path.realpath(path))


def beside(path: Path, ending: str) -> Path:
    """A hidden file that belongs to an output. Every symbolic link to the output gives the same one."""
    path = real_path(path)
    name = path.name
    if len(os.fsencode(name)) > _NAME_BYTES:
        name = name[:_NAME_START] + _tag(name)
    return path.with_name(f".{name}.{ending}")


def _tag(name: str) -> str:
    return f"{zlib.crc32(os.fsencode(name)):08x}"


def _scratch_of(path: Path) -> Path:
    """The tag tells our scratch files from other programs' `.part` files."""
    return beside(path, f"{_tag(real_path(path).name)}.part")


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Keep other commands from writing `path`, and clear what killed commands left in its folder."""
    folder = real_path(path).parent
    folder.mkdir(parents=True, exist_ok=True)
    _clear_leftovers(folder)
    with ExitStack() as stack:
        try:
            stack.enter_context(holding(beside(path, "lock"), patience=_PATIENCE))
        except Busy:
            raise InputError(f"another command is writing {path}; wait for it, or choose another output") from None
        except OSError as error:  # the user knows the output's name, and not the lock's
            raise OSError(error.errno, error.strerror, str(path)) from None
        _remove_scratch(_scratch_of(path))
        yield


def _clear_leftovers(folder: Path) -> None:
    """A scratch file is a leftover if nobody holds the lock of its output."""
    with suppress(PermissionError), os.scandir(folder) as entries:
        for name in [entry.name for entry in islice(entries, _SEARCHED)]:
            if match := _SCRATCH.fullmatch(name):
                with suppress(Busy, OSError), holding(folder / f"{match['stem']}.lock", patience=0):
                    _remove_scratch(folder / name)


def _remove_scratch(scratch: Path) -> None:
    beside(scratch, "journal").unlink(missing_ok=True)  # a dataset has one while it changes
    scratch.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A scratch file beside `path`, which takes its place only if the block ends without error.

    A file that was there passes on its mode, and a symbolic link keeps pointing to the new file.
    """
    with claimed(path), replacing_claimed(path) as scratch:
        yield scratch


@contextmanager
def replacing_claimed(path: Path) -> Iterator[Path]:
    """As `replacing`, for a caller that has already claimed the output."""
    check_writable(path)
    scratch = _scratch_of(path)
    try:
        yield scratch
        move_over(scratch, path)
    finally:
        _remove_scratch(scratch)


def move_over(new: Path, path: Path) -> None:
    """Put a finished file in the place of `path`, in one step."""
    path = real_path(path)
    copy_permissions(path, new)
    new.replace(path)


def copy_permissions(old: Path, new: Path) -> None:
    """Give a file the group, owner and mode of the one that it replaces, as far as the user and the disk may."""
    if not old.exists():
        return
    if hasattr(os, "chown"):
        status = old.stat()
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)
    with suppress(OSError):
        shutil.copymode(old, new)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
