"""The error that bad input raises."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

_LISTED = 12


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the fix."""


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest ones."""
    names = [str(item) for item in known]
    if not names:
        return InputError(f"unknown {what} {name!r}: none are defined")
    if len(names) <= _LISTED:
        return InputError(f"unknown {what} {name!r}; choose from {', '.join(names)}")
    close = difflib.get_close_matches(str(name), names, n=4, cutoff=0.0)
    return InputError(f"unknown {what} {name!r}; the closest of {len(names)} are {', '.join(close)}")


@contextmanager
def within(place: object) -> Iterator[None]:
    """Put a file or key in front of any InputError raised inside."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from None
