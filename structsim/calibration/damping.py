"""The one damping ratio that best gives the measured modes' own."""

from typing import NamedTuple

import numpy as np

from structsim.calibration.comparison import Comparison
from structsim.distributions import Distribution
from structsim.model.conditions import with_ratio
from structsim.model.damping import Damping
from structsim.studies.study import Study

_TRIAL_RATIO = 0.01  # any would do, since every mode's damping is proportional to it
# Modes differ in damping more than any rule says. That scatter is estimated, and a few modes lean on this prior.
_USUAL_SCATTER = 0.25  # of a ratio's logarithm
_PRIOR_MODES = 2  # how many modes the prior counts as
_QUANTILES = np.linspace(0.005, 0.995, 100)  # that stand for a distribution in an average


class FittedDamping(NamedTuple):
    damping: Damping
    ratio: float
    spread: float  # the standard error of the ratio's logarithm


def fit_damping(study: Study, comparison: Comparison) -> FittedDamping | None:
    """None where no damping was measured, or where the structure has dampers or a C that the ratio would repeat."""
    structure = comparison.prediction.structure
    has_own_damping = structure.own_damping is not None or bool(structure.damper_names.members)
    measured = comparison.measured.damping[comparison.pairs.measured]
    if has_own_damping or np.isnan(measured).any():
        return None

    trial = structure.with_damping(with_ratio(structure.damping, _TRIAL_RATIO))
    per_ratio = trial.damping_ratios(comparison.prediction.modes)[comparison.pairs.model] / _TRIAL_RATIO
    estimates = np.log(measured / per_ratio)
    if study.vary and "mode_damping" in study.vary.values:  # the runs' ratios are to match after these factors
        estimates -= log_moments(study.vary.values["mode_damping"])[0]

    variances = (comparison.measured.damping_errors[comparison.pairs.measured] / measured) ** 2
    freedom = len(estimates) - 1
    unexplained = max(np.sum((estimates - estimates.mean()) ** 2) - freedom * variances.mean(), 0)
    scatter = (_PRIOR_MODES * _USUAL_SCATTER**2 + unexplained) / (_PRIOR_MODES + freedom)
    weights = 1 / (variances + scatter)
    ratio = float(np.exp(weights @ estimates / weights.sum()))
    return FittedDamping(with_ratio(structure.damping, ratio), ratio, float(weights.sum() ** -0.5))


def log_moments(distribution: Distribution) -> tuple[float, float]:
    """The mean and the deviation of the logarithm of its positive draws."""
    draws = np.array([distribution.quantile(share) for share in _QUANTILES])
    logs = np.log(draws[draws > 0]) if (draws > 0).any() else np.zeros(1)
    return float(logs.mean()), float(logs.std())
