"""A lognormal fragility curve, fitted by maximum likelihood to runs that did or did not reach a state."""

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from scipy import special

from structsim.arrays import Array, finite_array
from structsim.errors import InputError
from structsim.settings import Number, checked

Confidence = Annotated[Number, Field(ge=0.5, lt=1)]
Interval = tuple[float, float]

FEWEST_MOTIONS = 5  # that are independent. Fewer give a curve without intervals
_UNKNOWN = (np.nan, np.nan)
_ELLIPSE_POINTS = 90
_WIDEST = 50.0  # an interval's reach, in the logarithm: as good as unbounded, and clear of overflow
_ITERATIONS = 100
_CONVERGED = 1e-10
_SAME_INTENSITY = 1e-6  # in the logarithm; a scaled record's stored intensity carries rounding
_LEAST_SLOPE = 0.05  # a flatter curve, with a dispersion over 20, says only that the intensity does not matter


@dataclass(frozen=True, eq=False)
class FragilityCurve:
    """The probability of reaching a state: Phi(ln(intensity / median) / dispersion). Call it with intensities.

    Attributes:
        median: The intensity at which half of the runs reach the state, in the intensity's own unit.
        dispersion: The deviation of the logarithm of that intensity.
        median_interval: The two ends of the median's confidence interval.
        dispersion_interval: Those of the dispersion's.
        motions: How many independent ones the runs had.
        note: Where the runs do not fix a curve, this says why, and what they cannot tell is NaN.
    """

    median: float = np.nan
    dispersion: float = np.nan
    median_interval: Interval = _UNKNOWN
    dispersion_interval: Interval = _UNKNOWN
    motions: int = 0
    note: str = ""
    _spread: Array = field(default_factory=lambda: np.full((2, 2), np.nan), repr=False)  # see `_spread`

    def __call__(self, intensity: ArrayLike) -> Array:
        return special.ndtr(self._standard(intensity))

    def band(self, intensity: ArrayLike) -> tuple[Array, Array]:
        """The confidence interval of the probability, at each intensity by itself.

        It spans the curves whose median and dispersion lie on their ellipse of confidence, so both its edges rise.
        """
        standard = self._standard(intensity)
        if np.isnan(self._spread).any():
            return np.full_like(standard, np.nan), np.full_like(standard, np.nan)
        angles = np.linspace(0, 2 * np.pi, _ELLIPSE_POINTS, endpoint=False)
        of_median, of_dispersion = np.linalg.cholesky(self._spread) @ np.array([np.cos(angles), np.sin(angles)])
        others = (standard[..., None] - of_median / self.dispersion) * np.exp(
            -np.clip(of_dispersion, -_WIDEST, _WIDEST)
        )
        return special.ndtr(others.min(axis=-1)), special.ndtr(others.max(axis=-1))

    def _standard(self, intensity: ArrayLike) -> Array:
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(np.asarray(intensity, float) / self.median) / self.dispersion)


@checked
def fit_fragility(intensity: Any, reached: Any, motion: Any = None, *, confidence: Confidence = 0.9) -> FragilityCurve:
    """The lognormal curve under which some runs' outcomes are most likely. The runs may come from any program.

    Args:
        intensity: Each run's, in any one unit.
        reached: Whether each run reached the state.
        motion: A label for each run, equal for the runs of one motion, such as a record at several intensities. Their
            outcomes go together, so the intervals are wider than those of as many independent runs. By default every
            run has its own.
        confidence: Of the intervals.

    Example:
        ```python
        import structsim as ss

        curve = ss.fit_fragility([1, 2, 3, 4, 5, 6], [False, False, True, False, True, True])
        print(curve.median, curve.dispersion, curve(4.0))
        ```
    """
    levels = finite_array("intensity", intensity)
    outcomes = finite_array("reached", np.asarray(reached, float))
    labels = np.arange(levels.size) if motion is None else np.asarray(motion)
    if levels.ndim != 1 or not levels.size or {outcomes.shape, labels.shape} != {levels.shape}:
        raise InputError("intensity, reached and motion should each have one value for every run")
    if levels.min() <= 0 or not np.isin(outcomes, (0, 1)).all():
        raise InputError("every intensity should be above zero, and reached should be true or false")
    _, motions = np.unique(labels, return_inverse=True)
    count = int(motions.max()) + 1
    logs = np.log(levels)
    if unfitted := _without_overlap(logs, outcomes > 0, count):
        return unfitted

    centre = logs.mean()
    design = np.column_stack([np.ones(len(logs)), logs - centre])
    intercept, slope = _most_likely(design, outcomes)
    if slope < _LEAST_SLOPE:
        return FragilityCurve(motions=count, note=_NOT_RISING)
    median = float(np.exp(centre - intercept / slope))
    dispersion = float(1 / slope)
    outside = "" if levels.min() <= median <= levels.max() else "the median lies outside the intensities"
    if count < FEWEST_MOTIONS:
        note = "; ".join(filter(None, [outside, f"intervals need {FEWEST_MOTIONS} independent motions"]))
        return FragilityCurve(median, dispersion, motions=count, note=note)

    spread = _spread((logs - np.log(median)) / dispersion, dispersion, outcomes, motions, confidence)
    of_median, of_dispersion = np.exp(np.minimum(np.sqrt(spread.diagonal()), _WIDEST)).tolist()
    intervals = (median / of_median, median * of_median), (dispersion / of_dispersion, dispersion * of_dispersion)
    return FragilityCurve(median, dispersion, *intervals, count, outside, spread)


_NOT_RISING = "stronger motions do not reach it more often"


def _without_overlap(logs: Array, reached: Array, motions: int) -> FragilityCurve | None:
    """The likelihood has a maximum only if some run reached the state at a lower intensity than another withstood."""
    if not reached.any():
        return FragilityCurve(motions=motions, note="no run reached it; add higher intensities")
    if reached.all():
        return FragilityCurve(motions=motions, note="every run reached it; add lower intensities")
    if np.ptp(logs) < _SAME_INTENSITY:
        return FragilityCurve(motions=motions, note="all the runs have one intensity")
    if logs[reached].max() < logs[~reached].min() + _SAME_INTENSITY:
        return FragilityCurve(motions=motions, note=_NOT_RISING)
    withstood = logs[~reached].max()
    first_reached = logs[reached].min()
    if first_reached < withstood - _SAME_INTENSITY:
        return None
    median = float(np.exp((withstood + first_reached) / 2))
    ends = dict.fromkeys(f"{np.exp(end):.3g}" for end in (withstood, first_reached))
    return FragilityCurve(median, motions=motions, note=f"too few runs for a curve; add some near {' to '.join(ends)}")


def _pulls_and_weights(standard: Array, outcomes: Array) -> tuple[Array, Array]:
    """Each run's slope of the log likelihood along the standard normal variate, and its expected information."""
    log_density = -(standard**2 + np.log(2 * np.pi)) / 2
    if_reached = np.exp(log_density - special.log_ndtr(standard))
    if_not = np.exp(log_density - special.log_ndtr(-standard))
    return np.where(outcomes > 0, if_reached, -if_not), if_reached * if_not


def _most_likely(design: Array, outcomes: Array) -> Array:
    """A probit regression's coefficients, by Newton's method. Its log likelihood is concave."""
    coefficients = np.zeros(2)
    for _ in range(_ITERATIONS):
        standard = design @ coefficients
        pulls, _ = _pulls_and_weights(standard, outcomes)
        curvatures = pulls * (pulls + standard)
        step = np.linalg.solve((design.T * curvatures) @ design, design.T @ pulls)
        coefficients += step
        if np.abs(step).max() < _CONVERGED * max(np.abs(coefficients).max(), 1):
            break
    return coefficients


def _spread(standard: Array, dispersion: float, outcomes: Array, motions: Array, confidence: float) -> Array:
    """The covariance of the logarithms of the median and the dispersion, times the square of Student's quantile.

    It is the sandwich estimate, in which each motion's runs count as one observation. With few motions that estimate
    is often too small. So neither variance may fall under what independent runs would give, nor under what it would
    be if each motion's capacity were known exactly.
    """
    count = motions.max() + 1
    slopes = np.column_stack([np.full(len(standard), 1 / dispersion), standard])
    pulls, weights = _pulls_and_weights(standard, outcomes)
    if_independent = np.linalg.inv((slopes.T * weights) @ slopes)
    scores = np.column_stack([np.bincount(motions, pulls * slope) for slope in slopes.T])
    influences = scores @ if_independent
    covariance = influences.T @ influences * count / (count - 1)
    if_known = np.array([dispersion**2, 0.5]) / (count - 1)
    least = np.maximum(if_independent.diagonal(), if_known)
    covariance += np.diag(np.maximum(least - covariance.diagonal(), 0))
    return covariance * special.stdtrit(count - 1, (1 + confidence) / 2) ** 2
