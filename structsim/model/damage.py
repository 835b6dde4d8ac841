"""What can happen to members."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Self

from pydantic import Field, model_validator

from structsim.errors import InputError, unknown
from structsim.model.frame import Member, Release, Releases, usable
from structsim.model.sections import Section
from structsim.settings import Number, OneOrMore, PlainOr, Settings


class Damage(Settings):
    """One change to some members, which are named by member, by group or by a pattern such as "*/braces".

    loss: the share of the modulus that is lost, 0 to 1. The mass stays.
    section: a new cross-section, with its own mass.
    release: "start", "end" or "both" frees all three moments there; a Release picks them.
    With `dampers` in place of `members`, the loss is of their coefficient, and 1 takes them out.
    """

    members: OneOrMore[str] | None = None
    dampers: OneOrMore[str] | None = None
    loss: Annotated[Number, Field(ge=0, le=1)] | None = None
    section: Section | None = None
    release: Releases | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        change = self.one_of("loss", "section", "release")
        if self.one_of("members", "dampers") == "dampers" and change != "loss":
            raise InputError("dampers take only a loss")
        return self

    def altered(self, member: Member) -> Member:
        """The member after a swap or a release."""
        added = self.release or Release()
        release = Release(start=member.release.start + added.start, end=member.release.end + added.end)
        return usable(member._replace(section=self.section or member.section, release=release))


DamageOrPattern = PlainOr[str, Damage]


def spelled_out(items: Iterable[str | Damage], patterns: Mapping[str, tuple[Damage, ...]]) -> tuple[Damage, ...]:
    """The damages, with each pattern's name replaced by its own."""
    spelled: list[Damage] = []
    for item in items:
        if isinstance(item, str) and item not in patterns:
            raise unknown("damage pattern", item, patterns)
        spelled += patterns[item] if isinstance(item, str) else [item]
    return tuple(spelled)
