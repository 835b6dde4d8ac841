"""What can happen to members."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.distributions import Distribution, value_of
from structsim.errors import InputError, unknown, within
from structsim.model.frame import Member, Release, Releases, usable
from structsim.model.names import Names
from structsim.model.sections import Section
from structsim.model.unit_slips import check_swap
from structsim.settings import Number, OneOrMore, PlainOr, SettingError, Settings, Whole


class Damage(Settings):
    """One change to some members, which are named by member, by group or by a pattern such as "*/braces".

    loss: the share of the modulus that is lost, 0 to 1. The mass stays.
    section: a new cross-section, with its own mass.
    release: "start", "end" or "both" frees all three moments there; a Release picks them.
    With `dampers` in place of `members`, the loss is of their coefficient, and 1 takes them out.
    In a study, each run can draw its own: `pick` takes that many of the members, and both it and `loss` may be a
    Distribution. Each member draws its own loss.
    """

    members: OneOrMore[str] | None = None
    dampers: OneOrMore[str] | None = None
    loss: PlainOr[Annotated[Number, Field(ge=0, le=1)], Distribution] | None = None
    pick: PlainOr[Whole, Distribution] | None = None
    section: Section | None = None
    release: Releases | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        change = self.one_of("loss", "section", "release")
        if self.one_of("members", "dampers") == "dampers" and change != "loss":
            raise InputError("dampers take only a loss")
        if isinstance(self.loss, Distribution) and not all(0 <= value <= 1 for value in self.loss.bulk):
            raise SettingError("should be drawn between 0 and 1", "loss")
        if isinstance(self.pick, Distribution) and not _draws_counts(self.pick):
            raise SettingError("takes a number, or a choice of whole numbers such as { choice = [1, 2] }", "pick")
        return self

    @property
    def random(self) -> bool:
        """Whether each run draws its own."""
        return self.pick is not None or isinstance(self.loss, Distribution)

    @property
    def lost(self) -> float:
        """The loss of damage that is not random, which is 0 for a swap or a release."""
        assert not isinstance(self.loss, Distribution)
        return self.loss or 0.0

    def drawn(self, names: Names, rng: np.random.Generator) -> list["Damage"]:
        """One run's damages, each to one of these members or dampers."""
        chosen = names.select(self.members or self.dampers or ())
        if self.pick is not None:
            most = max(self.pick.bulk) if isinstance(self.pick, Distribution) else self.pick
            if most > len(chosen):
                raise InputError(f"pick asks for {most:g} of only {len(chosen)}")
            shuffled = rng.permutation(chosen)
            count = int(value_of(self.pick, rng))
            chosen = np.sort(shuffled[:count])
        key = "members" if self.members else "dampers"
        damages = []
        for number in chosen:
            loss = value_of(self.loss, rng)
            if loss is not None:
                loss = min(max(loss, 0.0), 1.0)  # the tails of a distribution may pass either end
            damages.append(self.model_copy(update={key: (names.members[number],), "pick": None, "loss": loss}))
        return damages

    def altered(self, member: Member) -> Member:
        """The member after a swap or a release."""
        if self.section and member.check_units:
            with within(f"member {member.name!r}"):
                check_swap(member.section, self.section, member.material)
        added = self.release or Release()
        release = Release(start=member.release.start + added.start, end=member.release.end + added.end)
        return usable(member._replace(section=self.section or member.section, release=release))


def _draws_counts(distribution: Distribution) -> bool:
    choices = distribution.choice
    return choices is not None and all(value >= 0 and value == int(value) for value in choices)


DamageOrPattern = PlainOr[str, Damage]


def spelled_out(items: Iterable[str | Damage], patterns: Mapping[str, tuple[Damage, ...]]) -> tuple[Damage, ...]:
    """The damages, with each pattern's name replaced by its own."""
    spelled: list[Damage] = []
    for item in items:
        if isinstance(item, Damage):
            spelled.append(item)
        elif item in patterns:
            spelled += patterns[item]
        else:
            raise unknown("damage pattern", item, patterns)
    return tuple(spelled)
