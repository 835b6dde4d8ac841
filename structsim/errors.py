"""The error that bad input raises."""

import difflib
from collections.abc import Iterable

_LISTED = 12  # names that still fit a line or two; of more, only the closest are given
_CLOSEST = 4


class InputError(ValueError):
    """Input that cannot be used. The message names the place, the cause and the fix. It is a `ValueError`."""


def unknown(what: str, name: object, known: Iterable[object]) -> InputError:
    """The error for a name that is not among `known`, with the likeliest ones."""
    names = [str(item) for item in known]
    if not names:
        return InputError(f"unknown {what} {name!r}: none are defined")
    if len(names) <= _LISTED:
        return InputError(f"unknown {what} {name!r}; choose from {', '.join(names)}")
    close = difflib.get_close_matches(str(name), names, n=_CLOSEST, cutoff=0.0)
    return InputError(f"unknown {what} {name!r}; the closest of {len(names)} are {', '.join(close)}")


class within:
    """Put a file or key in front of any InputError raised inside a `with` block."""

    def __init__(self, place: object) -> None:
        self._place = place

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, InputError):
            raise InputError(f"{self._place}: {error}") from None
