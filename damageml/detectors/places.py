"""What any locator says about its locations, and its answers for windows."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import RegressorMixin

from damageml.data.inputs import Inputs
from damageml.tasks.location import LossEstimates
from structsim.arrays import Array


class PlaceGroups(RegressorMixin, ABC):
    inputs_: Inputs
    twins_: Array  # equal for locations that the sensors cannot tell apart
    learnt_: Array  # whether each location was ever damaged in training

    @abstractmethod
    def estimates(self, X: ArrayLike) -> LossEstimates:
        """Each window's losses, their intervals and its alarm, for the work of one of them."""

    def predict(self, X: ArrayLike) -> Array:
        """(example, location), from 0 to 1."""
        return self.estimates(X).loss

    def interval(self, X: ArrayLike) -> tuple[Array, Array]:
        """The low and high ends of a 95% interval for each loss. Where it never saw damage, that is 0 to 1."""
        estimates = self.estimates(X)
        return estimates.low, estimates.high

    @property
    def locations(self) -> tuple[str, ...]:
        return self.inputs_.locations or tuple(f"location-{place + 1}" for place in range(len(self.learnt_)))

    @property
    def indistinguishable(self) -> list[list[str]]:
        """Sets of locations that the sensors cannot tell apart."""
        sets = [self._named(self.twins_ == twin) for twin in np.unique(self.twins_)]
        return [names for names in sets if len(names) > 1]

    @property
    def never_damaged(self) -> list[str]:
        """The locations at which it can find nothing, since training had no damage there."""
        return self._named(~self.learnt_)

    def _named(self, mask: Array) -> list[str]:
        return [self.locations[place] for place in np.flatnonzero(mask)]
