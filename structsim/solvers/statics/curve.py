"""What a pushover gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structsim.arrays import Array

if TYPE_CHECKING:
    import pandas as pd


class FirstYield(NamedTuple):
    """Where on the curve a member or a hinge first yields. It is interpolated within a step."""

    member: str
    displacement: float  # m
    base_shear: float  # N


class Loop(NamedTuple):
    """One law of a link: m and N, or rad and N m, at each step."""

    deformation: Array
    force: Array


@dataclass(frozen=True, eq=False)
class Pushover:
    """The curve that `pushover` gives.

    Arrays have a value for each step, after a first one for the state under gravity, from which they count.

    Attributes:
        status: "ok", or why it stopped early.
        displacement: In m, of the roof or of the node that was controlled.
        base_shear: In N: the sum of the applied forces, in the direction of the push.
        height: Of the roof, in m. It is None where a node was controlled, or there are no storeys.
        storeys: The names of the rows of `drift`.
        drift: (storey, step): the ratio at each storey's worst point.
        hinges: The `member`, `displacement` and `base_shear` of each first yield, in their order.
        loops: The `deformation` and `force` of each link that can yield, by names such as "NAME/ry". They are in m and
            N, or rad and N m, and include gravity's part.
    """

    status: str
    displacement: Array
    base_shear: Array
    height: float | None
    storeys: tuple[str, ...]
    drift: Array
    hinges: tuple[FirstYield, ...]
    loops: dict[str, Loop]

    @property
    def roof_drift(self) -> Array | None:
        """The displacement over the height, or None without a height."""
        return self.displacement / self.height if self.height else None

    @property
    def strength(self) -> float:
        """The largest base shear, in N."""
        return float(np.abs(self.base_shear).max())

    @property
    def stiffness(self) -> float:
        """In the first step, in N/m."""
        return float(self.base_shear[1] / self.displacement[1])

    @property
    def work(self) -> float:
        """The area under the curve, in J. Over whole cycles, it is that of the loops."""
        return float((self.base_shear[1:] + self.base_shear[:-1]) @ np.diff(self.displacement) / 2)

    def summary(self) -> list[tuple[str, str]]:
        """Its main figures in words, each under its name."""
        strongest = int(np.abs(self.base_shear).argmax())
        facts = [
            ("First stiffness", f"{self.stiffness / 1e6:,.4g} kN/mm"),
            ("Largest base shear", f"{self.strength / 1e3:,.1f} kN, at {self._place(self.displacement[strongest])}"),
            ("At the end", f"{self.base_shear[-1] / 1e3:,.1f} kN, at {self._place(self.displacement[-1])}"),
            ("Area under the curve", f"{self.work / 1e3:,.4g} kJ"),
        ]
        if self.storeys:
            peaks = np.abs(self.drift).max(axis=1)
            facts.append(("Largest storey drift", f"{peaks.max():.2%}, in {self.storeys[peaks.argmax()]}"))
        return [*facts, ("Members that yield", str(len(self.hinges)))]

    def hinge_table(self) -> list[tuple[str, ...]]:
        """The hinges in words, under a row of headings."""
        rows = [
            (f"{order}. {hinge.member}", self._place(hinge.displacement), f"{hinge.base_shear / 1e3:,.1f}")
            for order, hinge in enumerate(self.hinges, start=1)
        ]
        return [("yields", "at", "base shear, kN"), *rows]

    def _place(self, displacement: float) -> str:
        drift = f" ({displacement / self.height:z.2%})" if self.height else ""
        return f"{1e3 * displacement:z,.1f} mm{drift}"

    def table(self) -> "pd.DataFrame":
        """A row a step."""
        import pandas as pd

        columns = {"displacement": self.displacement, "roof_drift": self.roof_drift, "base_shear": self.base_shear}
        columns |= {f"drift[{name}]": drift for name, drift in zip(self.storeys, self.drift, strict=True)}
        return pd.DataFrame({name: values for name, values in columns.items() if values is not None}).rename_axis(
            "step"
        )
