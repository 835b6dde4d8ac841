"""What can happen to members."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from structsim.distributions import Distribution, value_of
from structsim.errors import InputError, unknown
from structsim.model.frame import Ends, Releases
from structsim.model.names import Names
from structsim.model.sections import Section
from structsim.settings import Number, OneOrMore, PlainOr, Positive, SettingError, Settings, Whole

Part = Annotated[Number, Field(ge=0, lt=1)]
_CHANGES = "section", "release", "strength_loss", "loosened", "scour", "crack"


class Damage(Settings):
    """One change to some members. Only `loss` and `strength_loss` can go together.

    Attributes:
        members: Their names, their groups, or patterns such as "*/braces".
        dampers: In place of `members`. The loss is then of their coefficient, and 1 takes them out.
        loss: The share of the modulus that is lost, from 0 to 1. The mass and the strength stay. In a study it may be a
            `Distribution`, from which each member draws its own in each run.
        pick: In a study, each run damages only this many of the members, drawn at random. It may be a `Distribution`
            with a choice of counts.
        section: A new cross-section, with its own mass.
        release: "start", "end" or "both" frees all three moments there. A `Release` picks among them.
        strength_loss: The share of the strength that is lost, from 0 to under 1.
        loosened: The share of its turning stiffness that a beam's end loses to its joint.
        at: The end that is loosened: "start", "end", or by default "both".
        scour: The depth in m to which the ground is washed away from the foot of a column or a pier.
        crack: A breathing crack, as the share of the stiffness that is lost while it is open.

    Example:
        ```python
        import structsim as ss

        frame = ss.structures.asce()
        weaker = frame.damaged(ss.Damage(members="storey-1/braces", loss=0.3))
        print(weaker.modes(1).frequencies / frame.modes(1).frequencies)
        ```
    """

    members: OneOrMore[str] | None = None
    dampers: OneOrMore[str] | None = None
    loss: PlainOr[Annotated[Number, Field(ge=0, le=1)], Distribution] | None = None
    pick: PlainOr[Whole, Distribution] | None = None
    section: Section | None = None
    release: Releases | None = None
    strength_loss: Part | None = None
    loosened: Part | None = None
    at: Ends | None = None
    scour: Positive | None = None
    crack: Part | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.change != "strength_loss":
            self.one_of("loss", *_CHANGES)
        if self.one_of("members", "dampers") == "dampers" and self.change:
            raise InputError("dampers take only a loss")
        if self.at and self.change != "loosened":
            raise SettingError("goes with loosened", "at")
        if isinstance(self.loss, Distribution) and not all(0 <= value <= 1 for value in self.loss.bulk):
            raise SettingError("should be drawn between 0 and 1", "loss")
        if isinstance(self.pick, Distribution) and not _draws_counts(self.pick):
            raise SettingError("takes a number, or a choice of whole numbers such as { choice = [1, 2] }", "pick")
        return self

    @property
    def change(self) -> str | None:
        """The key of what it does besides a loss of stiffness."""
        return self.one_of(*_CHANGES, required=False)

    @property
    def random(self) -> bool:
        """Whether each run draws its own."""
        return self.pick is not None or isinstance(self.loss, Distribution)

    @property
    def lost(self) -> float:
        """The loss of damage that is not random, which is 0 if it has only another change."""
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
