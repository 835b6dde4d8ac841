"""Rules that integrate along a beam. Places run from 0 at its start to 1 at its end, and the weights add up to 1."""

import functools
import math
from collections.abc import Callable
from typing import Annotated, Literal, NamedTuple, Self

import numpy as np
from numpy.polynomial import Legendre
from pydantic import Field, model_validator

from structsim.arrays import Array, read_only
from structsim.errors import InputError
from structsim.settings import Number, OneOrMore, Positive, Settings, Whole, Word

POINTS = 5  # by default. With three, yielding spreads over a third of a beam, and drifts come out too small
_MOST_POINTS = 30
_WHOLE = 1e-4  # how far the sum of weights that were typed in may lie from 1
AT_START, AT_END, INTERIOR = range(3)  # the sections of a hinge rule, in their order


class Rule(NamedTuple):
    places: Array
    weights: Array


def _through(places: Array) -> Rule:
    """The rule that integrates the polynomial through these places, given from -1 to 1."""
    integrals = np.eye(len(places))[0]  # the means of Legendre's polynomials
    weights = np.linalg.solve(np.polynomial.legendre.legvander(places, len(places) - 1).T, integrals)
    return Rule(read_only((places + 1) / 2), read_only(weights))


@functools.cache
def lobatto(count: int) -> Rule:
    """Gauss-Lobatto's, which has a point at each end."""
    polynomial = Legendre.basis(count - 1)
    places = np.concatenate([[-1.0], np.sort(polynomial.deriv().roots().real), [1.0]])
    weights = 1 / (count * (count - 1) * polynomial(places) ** 2)
    return Rule(read_only((places + 1) / 2), read_only(weights))


@functools.cache
def legendre(count: int) -> Rule:
    """Gauss-Legendre's, which has none at the ends."""
    return _through(np.sort(Legendre.basis(count).roots().real))


@functools.cache
def radau(count: int) -> Rule:
    """Gauss-Radau's, which has one at the start."""
    roots = np.sort((Legendre.basis(count - 1) + Legendre.basis(count)).roots().real)
    return _through(np.concatenate([[-1.0], roots[1:]]))


def newton_cotes(count: int) -> Rule:
    return _through(np.linspace(-1, 1, count))


def trapezoidal(count: int) -> Rule:
    weights = np.full(count, 1 / (count - 1))
    weights[[0, -1]] /= 2
    return Rule(np.linspace(0, 1, count), weights)


_RULES: dict[str, Callable[[int], Rule]] = {
    "lobatto": lobatto,
    "legendre": legendre,
    "radau": radau,
    "newton-cotes": newton_cotes,
    "trapezoidal": trapezoidal,
}


class _HingePoint(NamedTuple):
    """In lengths of the hinge, from the beam's end."""

    place: float
    weight: float
    in_hinge: bool = True


# Scott and Fenves, 2006. Two of Legendre's points take the rest of the beam.
_HINGE_RULES = {
    "hinge-midpoint": [_HingePoint(0.5, 1)],
    "hinge-endpoint": [_HingePoint(0, 1)],
    "hinge-radau": [_HingePoint(0, 1), _HingePoint(8 / 3, 3, in_hinge=False)],
    "hinge-radau-two": [_HingePoint(0, 1 / 4), _HingePoint(2 / 3, 3 / 4)],
}
RuleName = Literal[
    "lobatto",
    "legendre",
    "radau",
    "newton-cotes",
    "trapezoidal",
    "hinge-midpoint",
    "hinge-endpoint",
    "hinge-radau",
    "hinge-radau-two",
]


class Integration(Settings):
    """Where a beam's sections lie, and how much of it each stands for.

    Give a rule with its `points`, a hinge rule with the two hinges' `lengths` in m, or `places` and `weights`.
    """

    rule: Word[RuleName] | None = None
    points: Annotated[Whole, Field(ge=2, le=10)] | None = None
    lengths: tuple[Positive, Positive] | None = None
    places: OneOrMore[Annotated[Number, Field(ge=0, le=1)]] | None = None
    weights: OneOrMore[Number] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.places or self.weights:
            self._check_own()
        elif self.has_hinges != bool(self.lengths) or (self.has_hinges and self.points):
            raise InputError(f"lengths, and no points, go with the rules {', '.join(_HINGE_RULES)}")
        return self

    def _check_own(self) -> None:
        if self.rule or self.points or self.lengths or len(self.places or ()) != len(self.weights or ()):
            raise InputError("give as many places as weights, and nothing else")
        assert self.places
        assert self.weights
        if len(set(self.places)) < 2 or len(self.places) > _MOST_POINTS:
            raise InputError(f"give from 2 to {_MOST_POINTS} different places")
        if not math.isclose(sum(self.weights), 1, abs_tol=_WHOLE):
            raise InputError(f"the weights are shares of the length, so they add up to 1, not {sum(self.weights):g}")

    @property
    def has_hinges(self) -> bool:
        return self.rule in _HINGE_RULES

    def along(self, length: float, points: int, sections: int) -> list[tuple[float, float, int]]:
        """Each point's place, its weight, and which of the beam's sections it has. `points` is the default count."""
        if self.has_hinges:
            found = self._with_hinges(length)
            needed = "three: at the start, at the end, and between"
            matches = sections == INTERIOR + 1
        else:
            count = self.points or (sections if sections > 1 else points)
            rule = (self.places, self.weights) if self.places else _RULES[self.rule or "lobatto"](count)
            found = [(float(x), float(w), k) for k, (x, w) in enumerate(zip(*rule, strict=True))]
            needed = f"one for each of its {len(found)} points"
            matches = sections == len(found)
        if sections == 1:
            found = [(place, weight, 0) for place, weight, _ in found]
        elif not matches:
            raise InputError(f"give one section, or {needed}; not {sections}")
        return sorted(found)

    def _with_hinges(self, length: float) -> list[tuple[float, float, int]]:
        assert self.rule
        assert self.lengths
        own = _HINGE_RULES[self.rule]
        reach = sum(point.weight for point in own)
        first, second = (hinge / length for hinge in self.lengths)
        if first + second >= 1 or max(point.place for point in own) * max(first, second) > 1:
            raise InputError(f"hinges of {self.lengths} m are too long for a beam of {length:g} m; give them in metres")
        between = 1 - reach * (first + second)  # it may be negative, and the rule is still exact for an elastic beam
        found = [(reach * first + between * x, between * w, INTERIOR) for x, w in np.transpose(legendre(2)).tolist()]
        for place, weight, in_hinge in own:
            found.append((place * first, weight * first, AT_START if in_hinge else INTERIOR))
            found.append((1 - place * second, weight * second, AT_END if in_hinge else INTERIOR))
        return found
