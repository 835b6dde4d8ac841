"""Stopping runs that are under way in other threads, which Ctrl-C does not reach."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import ContextVar
from threading import Event
from typing import Any, TypeVar

R = TypeVar("R")

_STOP: ContextVar[Event | None] = ContextVar("stop", default=None)


def stoppable(stop: Event, work: Callable[..., R], *arguments: Any) -> R:
    """Do the work. Once `stop` is set, it ends with CancelledError at its solver's next check."""
    token = _STOP.set(stop)
    try:
        check_stop()
        return work(*arguments)
    finally:
        _STOP.reset(token)


def check_stop() -> None:
    """A solver calls this at least every second."""
    stop = _STOP.get()
    if stop is not None and stop.is_set():
        raise CancelledError
