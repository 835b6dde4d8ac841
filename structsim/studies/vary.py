"""The [vary] table: values that each run draws, whatever its label."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, model_serializer, model_validator

from structsim.arrays import Array
from structsim.distributions import CONDITIONS, Distribution, random_stream
from structsim.errors import InputError, within
from structsim.settings import Number, Settings, Word
from structsim.studies.keys import check_value, flattened, split_key

PER_DEGREE = -3e-4  # about structural steel's, near room temperature
_OWN = "sampling", "modulus_per_degree"
_SOBOL_LIMIT = 21_201  # dimensions that SciPy has direction numbers for
_DESIGN_LIMIT = 20_000_000  # values in the design of one scenario and point


def _is_distribution(value: Any) -> bool:
    """Whether it is meant as one, and not as a table of further keys."""
    return not isinstance(value, dict) or not value or bool(value.keys() & Distribution.model_fields.keys())


class Vary(Settings):
    """Every key but `sampling` and `modulus_per_degree` takes a distribution."""

    sampling: Word[Literal["random", "latin-hypercube", "sobol"]] = "random"
    modulus_per_degree: Annotated[Number, Field(ge=-0.1, le=0.1)] = PER_DEGREE
    values: dict[str, Distribution]

    def __init__(self, /, **table: Any) -> None:
        own = {key: table.pop(key) for key in _OWN if key in table}
        values = {}
        for key, value in sorted(flattened(table, _is_distribution)):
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
        return self

    @model_serializer
    def _table(self) -> dict[str, Any]:
        values = {key: value.model_dump(exclude_none=True) for key, value in self.values.items()}
        return {key: getattr(self, key) for key in _OWN} | values


class Sampler:
    """A design covers the runs of one scenario at one point. A Sobol design can grow, and a Latin hypercube cannot."""

    def __init__(self, vary: Vary, widths: Mapping[str, int], most_runs: int) -> None:
        """`widths` gives the keys that draw a value for each floor or member."""
        self._vary = vary
        self._widths = widths
        self._size = sum(widths.get(key, 1) for key in vary.values)
        if vary.sampling != "random" and (self._size > _SOBOL_LIMIT or self._size * most_runs > _DESIGN_LIMIT):
            raise InputError(
                f"vary: a design of {most_runs:,} runs by {self._size:,} values is past the limits of "
                f'{_SOBOL_LIMIT:,} values a run and {_DESIGN_LIMIT:,} in all; use sampling = "random"'
            )
        self._design = lru_cache(maxsize=2)(self._make_design)

    def draw(self, seed: int, design_seed: int, number: int, runs: int) -> dict[str, Any]:
        """The values of run `number`: from its own seed, or from its row in a design of `runs` rows."""
        if self._vary.sampling == "random" or not self._size:
            shares = iter(random_stream(seed, CONDITIONS).random(self._size).tolist())
        else:
            shares = iter(self._design(design_seed, runs)[number].tolist())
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
