"""Locks between commands that end with their holder, however it ends, also on disks that have no locks."""

import errno
import secrets
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread

_LUSTRE_ENOTSUPP = 524  # a code from inside Linux, which some cluster file systems pass on
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP, _LUSTRE_ENOTSUPP)  # what such a disk answers

_BEAT = 0.25  # s between two signs of life
_SILENCE = 5.0  # s without one, after which a holder is dead. Longer spares a stalled holder, and delays every resume


class Busy(Exception):
    """A live command holds the lock."""


@contextmanager
def holding(path: Path, *, patience: float) -> Iterator[None]:
    """Hold the lock file at `path`, and remove it afterwards. If it is not free within `patience` seconds: Busy."""
    import filelock

    lock = filelock.FileLock(path, timeout=patience)
    with ExitStack() as stack:
        try:
            stack.enter_context(lock)
        except filelock.Timeout:
            raise Busy from None
        except (OSError, NotImplementedError) as error:
            if isinstance(error, OSError) and error.errno not in _NO_LOCKS:
                raise
            stack.enter_context(_heartbeat(path.with_suffix(".alive")))
        # It goes while it is still held, so that nobody takes a lock file that is about to vanish.
        stack.callback(_remove, path)
        yield


def _remove(path: Path) -> None:
    with suppress(OSError):  # Windows refuses while it is open, and there filelock removes it on release
        path.unlink()


@contextmanager
def _heartbeat(path: Path) -> Iterator[None]:
    """Stands in for a lock: a file whose content keeps changing. This needs no common clock, so it spans machines."""
    if _is_beating(path):
        raise Busy
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise Busy from None
    done = Event()

    def beat() -> None:
        while not done.wait(_BEAT):
            with suppress(OSError), path.open("r+b") as file:  # a full disk is for the command itself to report
                file.write(secrets.token_bytes(8))

    heart = Thread(target=beat, daemon=True)
    heart.start()
    try:
        yield
    finally:
        done.set()
        heart.join()
        _remove(path)


def _is_beating(path: Path) -> bool:
    """Watch a heartbeat file. That of a dead command is removed."""
    with suppress(FileNotFoundError):
        first = path.read_bytes()
        deadline = time.monotonic() + _SILENCE
        while time.monotonic() < deadline:
            time.sleep(_BEAT)
            if path.read_bytes() != first:
                return True
        path.unlink()
    return False
