"""How a run ended."""

from enum import StrEnum
from typing import NamedTuple


class StatusKind(StrEnum):
    OK = "ok"
    PENDING = "pending"
    COLLAPSED = "collapsed"
    DIVERGED = "diverged"  # the solver did not converge, or the response overflowed
    REFUSED = "refused"  # what the run drew leaves no usable structure or load
    CRASHED = "crashed"  # the solver's process died or hung, so another try may succeed


class Status(NamedTuple):
    kind: StatusKind
    text: str  # "ok", "pending", or why the run failed

    @property
    def ok(self) -> bool:
        return self.kind is StatusKind.OK


SUCCESS = Status(StatusKind.OK, "ok")
