"""Labels from the response: how badly a run's stages have damaged the structure."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from structsim.dataset.format import UNDAMAGED
from structsim.dataset.status import StatusKind
from structsim.errors import InputError
from structsim.model.structure import Structure
from structsim.settings import NonNegative, Positive, Settings, Word
from structsim.solvers.response import Response
from structsim.studies.park_ang import park_ang_index

Measure = Literal["drift", "residual-drift", "park-ang"]

# Where each state begins. docs/stages.md says where the values come from.
_PUBLISHED: dict[Measure, dict[str, float]] = {
    "drift": {"slight": 0.005, "moderate": 0.01, "extensive": 0.03, "complete": 0.08},  # HAZUS, type C1, high code
    "residual-drift": {"slight": 0.002, "moderate": 0.005, "extensive": 0.01, "complete": 0.02},
    "park-ang": {"slight": 0.1, "moderate": 0.25, "extensive": 0.4, "complete": 1.0},
}
_RESULT_OF: dict[Measure, str] = {
    "drift": "peak_drift",
    "residual-drift": "residual_drift",
    "park-ang": "hysteretic_energy",
}
_LARGEST_DRIFT = 0.2  # at which a run counts as collapsed


class DamageStates(Settings):
    """Names for ranges of one measure of the response.

    Attributes:
        measure: The largest "drift" or "residual-drift" of any storey, as a ratio; or the "park-ang" index.
        limits: Each state's name, with the value at which it begins. Under the first, the state is "none".
        ultimate_rotation: Of the Park-Ang index: the rotation, in rad, at which a beam or hinge fails when it is pushed
            one way.
        beta: Of the Park-Ang index: the weight of the energy that a beam or hinge has dissipated.
    """

    measure: Word[Measure] = "drift"
    limits: Annotated[dict[str, Positive], Field(min_length=1)] | None = None
    ultimate_rotation: Annotated[Positive, Field(le=1)] | None = None
    beta: NonNegative = 0.05

    @model_validator(mode="after")
    def _check(self) -> Self:
        if UNDAMAGED in self.starts:
            raise InputError(f"the state under the first limit is called {UNDAMAGED!r}; give the others other names")
        if any(high <= low for low, high in pairwise(self.starts.values())):
            raise InputError("the limits should rise from each state to the next")
        if self.measure != "park-ang" and max(self.starts.values()) > _LARGEST_DRIFT:
            raise InputError("the limits are ratios, and a run collapses at 0.2; a drift of 1% is 0.01")
        if self.measure != "park-ang" and self.model_fields_set & {"ultimate_rotation", "beta"}:
            raise InputError('ultimate_rotation and beta go with measure = "park-ang"')
        return self

    @property
    def starts(self) -> Mapping[str, float]:
        """Where each state begins."""
        return self.limits or _PUBLISHED[self.measure]

    def check_available(self, results: Mapping[str, Any]) -> None:
        """Refuse runs whose results, by name, cannot give the measure."""
        if _RESULT_OF[self.measure] not in results:
            needs = {
                "drift": "floors with heights, and a time history",
                "residual-drift": "floors with heights, and members that can yield",
                "park-ang": "concrete members, hinges or links that yield",
            }
            raise InputError(f"damage_state: the measure {self.measure} needs {needs[self.measure]}")

    def labels(self, response: Response, structure: Structure) -> dict[str, Any]:
        """A run's `damage_state`, and the `damage_index` that it rests on. A collapse is in the worst state."""
        if response.status_kind is StatusKind.COLLAPSED:
            return {"damage_state": list(self.starts)[-1]}
        if response.status_kind is not StatusKind.OK:
            return {}
        self.check_available(response.results)
        if self.measure == "park-ang":
            index = park_ang_index(structure, response.results, self.ultimate_rotation, self.beta)
        else:
            index = float(np.abs(response.results[_RESULT_OF[self.measure]]).max())
        reached = [name for name, start in self.starts.items() if index >= start]
        return {"damage_state": reached[-1] if reached else UNDAMAGED, "damage_index": index}


def _by_measure(value: Any) -> Any:
    return {"measure": value} if isinstance(value, str) else value


AnyDamageStates = Annotated[DamageStates, BeforeValidator(_by_measure)]  # a measure's name stands for its table
