"""The [vary] table: values that each run draws, whatever its label."""

from collections.abc import Mapping
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_serializer, model_validator

from structsim.arrays import Array
from structsim.distributions import CONDITIONS, Distribution, random_stream
from structsim.errors import InputError, unknown, within
from structsim.settings import Number, OneOrMore, Settings, Word
from structsim.studies.keys import check_value, flattened, split_key

PER_DEGREE = -3e-4  # about structural steel's, near room temperature
_OWN = "sampling", "modulus_per_degree", "correlations"
_DRAWN_AS_ARRAYS = "member_stiffness", "floor_mass", "mode_damping"
_SOBOL_LIMIT = 21_201  # dimensions that SciPy has direction numbers for
_DESIGN_LIMIT = 20_000_000  # values in the design of one scenario and point
_ROUNDED = 1e-3  # how far below zero the rounding of printed correlations may take an eigenvalue
_EDGE = 1e-12  # keeps a share from 0 and 1, whose normal scores are infinite


def is_distribution(value: Any) -> bool:
    """Whether it is meant as one, and not as a table of further keys."""
    return not isinstance(value, dict) or not value or bool(value.keys() & Distribution.model_fields.keys())


class Correlation(Settings):
    """Keys that are drawn together, through a Gaussian copula. Each keeps its own distribution.

    rows: the lower triangle of the correlation matrix of the keys' normal scores. Row k ends in key k's own 1.
    """

    keys: Annotated[tuple[str, ...], Field(min_length=2)]
    rows: tuple[tuple[Annotated[Number, Field(ge=-1, le=1)], ...], ...]

    @model_validator(mode="after")
    def _check(self) -> Self:
        lengths = [len(row) for row in self.rows]
        if lengths != list(range(1, len(self.keys) + 1)) or any(row[-1] != 1 for row in self.rows):
            raise InputError("rows should be a lower triangle with a row for each key, such as [[1], [0.8, 1]]")
        if np.linalg.eigvalsh(self.matrix).min() < -_ROUNDED:
            raise InputError("these correlations contradict each other (the matrix is not positive); weaken some")
        return self

    @classmethod
    def of(cls, keys: list[str], matrix: Array) -> Self:
        """From a full matrix."""
        rows = tuple((*row[:place], 1) for place, row in enumerate(matrix.tolist()))
        return cls(keys=tuple(keys), rows=rows)

    @property
    def matrix(self) -> Array:
        lower = np.zeros((len(self.keys), len(self.keys)))
        lower[np.tril_indices_from(lower)] = np.concatenate(self.rows)
        return lower + np.tril(lower, -1).T

    @cached_property
    def _root(self) -> Array:
        """The symmetric square root. Unlike Cholesky's, it allows a correlation of 1, and ignores the keys' order."""
        variances, axes = np.linalg.eigh(self.matrix)
        root = axes * np.sqrt(np.maximum(variances, 0)) @ axes.T
        return root / np.linalg.norm(root, axis=1, keepdims=True)

    def coupled(self, shares: Array) -> Array:
        """Correlated shares of the keys' distributions, from independent ones."""
        from scipy.special import ndtr, ndtri

        return ndtr(self._root @ ndtri(np.clip(shares, _EDGE, 1 - _EDGE)))


class Vary(Settings):
    """Every key but `sampling`, `modulus_per_degree` and `correlations` takes a distribution."""

    sampling: Word[Literal["random", "latin-hypercube", "sobol"]] = "random"
    modulus_per_degree: Annotated[Number, Field(ge=-0.1, le=0.1)] = PER_DEGREE
    correlations: OneOrMore[Correlation] | None = None
    values: dict[str, Distribution]

    def __init__(self, /, **table: Any) -> None:
        own = {key: table.pop(key) for key in _OWN if key in table}
        values = {}
        for key, value in sorted(flattened(table, is_distribution)):
            with within(key):
                if not isinstance(value, dict | Distribution):
                    raise InputError("should be a distribution, such as { uniform = [0.9, 1.1] }")
                values[key] = Distribution(**value) if isinstance(value, dict) else value
        super().__init__(**own, values=values)

    @model_validator(mode="after")
    def _check(self) -> Self:
        for key, distribution in self.values.items():
            with within(key):
                for share in (0, 1):
                    check_value(key, distribution.quantile(share), own=_OWN)
                if split_key(key)[-1] in ("duration", "records", "dt"):
                    raise InputError("the runs' lengths and records must be known beforehand; sweep it instead")
        with within("correlations"):
            self._check_correlated_keys()
        return self

    def _check_correlated_keys(self) -> None:
        listed = set()
        for correlation in self.correlations or ():
            for key in correlation.keys:
                if key not in self.values:
                    raise unknown("varied key", key, self.values)
                if key in _DRAWN_AS_ARRAYS:
                    raise InputError(f"{key} draws many values a run, and only single ones can be correlated")
                if key in listed:
                    raise InputError(f"{key} is listed twice; put all that it goes with in one table")
                listed.add(key)

    @model_serializer
    def _table(self) -> dict[str, Any]:
        values = {key: value.model_dump(exclude_none=True) for key, value in self.values.items()}
        own: dict[str, Any] = {"sampling": self.sampling, "modulus_per_degree": self.modulus_per_degree}
        if self.correlations:
            own["correlations"] = [correlation.model_dump() for correlation in self.correlations]
        return own | values


class Sampler:
    """A design covers the runs of one scenario at one point. A Sobol design can grow, and a Latin hypercube cannot."""

    def __init__(self, vary: Vary, widths: Mapping[str, int], most_runs: int) -> None:
        """`widths` gives the keys that draw a value for each floor or member."""
        self._vary = vary
        self._widths = widths
        self._columns: dict[str, int] = {}  # where each key's values start among a run's shares
        self._size = 0
        for key in vary.values:
            self._columns[key] = self._size
            self._size += widths.get(key, 1)
        if vary.sampling != "random" and (self._size > _SOBOL_LIMIT or self._size * most_runs > _DESIGN_LIMIT):
            raise InputError(
                f"vary: a design of {most_runs:,} runs by {self._size:,} values is past the limits of "
                f'{_SOBOL_LIMIT:,} values a run and {_DESIGN_LIMIT:,} in all; use sampling = "random"'
            )
        self._design = lru_cache(maxsize=2)(self._make_design)

    def draw(self, seed: int, design_seed: int, number: int, runs: int) -> dict[str, Any]:
        """The values of run `number`: from its own seed, or from its row in a design of `runs` rows."""
        if self._vary.sampling == "random" or not self._size:
            row = random_stream(seed, CONDITIONS).random(self._size)
        else:
            row = self._design(design_seed, runs)[number].copy()
        for correlation in self._vary.correlations or ():
            columns = [self._columns[key] for key in correlation.keys]
            row[columns] = correlation.coupled(row[columns])

        shares = iter(row.tolist())
        values: dict[str, Any] = {}
        for key, distribution in self._vary.values.items():
            drawn = [distribution.quantile(next(shares)) for _ in range(self._widths.get(key, 1))]
            values[key] = np.array(drawn) if key in self._widths else drawn[0]
        return values

    def _make_design(self, seed: int, runs: int) -> Array:
        from scipy.stats import qmc

        if self._vary.sampling == "sobol":
            return np.asarray(qmc.Sobol(self._size, rng=seed).random_base2((runs - 1).bit_length()))
        return np.asarray(qmc.LatinHypercube(self._size, rng=seed).random(runs))
