"""A real structure differs from its model by more than most damage does, so it needs a baseline of its own."""

from typing import Any

from damageml.data.inputs import Inputs
from damageml.tasks.base import UNKNOWN, Verdict, as_unknown

_NO_BASELINE = (
    "the detector learnt from a simulation and has no measured baseline, so it cannot tell damage from an error of "
    "the model. Give `damageml align` healthy recordings of this structure, or train on them"
)
_FAILED_BASELINE = (
    "the detector raised false alarms on the healthy recordings that it was aligned on. Align it on more of them, or "
    "train on them"
)
_NOTHING_CERTAIN = "nothing for certain, until the detector is aligned on healthy recordings of this structure"


def on_measured_data(verdict: Verdict, inputs: Inputs, healthy: Any) -> Verdict:
    """What may be said of a real structure. Damage that is withheld stays in the verdict as "suspected"."""
    doubt = _why_unproven(inputs)
    if doubt is None:
        check = inputs.alignment
        return verdict | {"caution": check.caution} if check and check.caution else verdict
    if "change" in verdict and verdict["change"]["from"] != healthy:
        verdict = verdict | {"change": verdict["change"] | {"from": UNKNOWN}}
    prediction = verdict["prediction"]
    if prediction == healthy:
        return verdict | {"rules_out": _NOTHING_CERTAIN}
    if prediction == UNKNOWN:
        return verdict | {"reason": f"{verdict['reason']}. Also, {doubt}"}
    return as_unknown(verdict, doubt) | {"suspected": prediction}


def _why_unproven(inputs: Inputs) -> str | None:
    if inputs.alignment and inputs.alignment.failed:
        return _FAILED_BASELINE
    if inputs.simulated and not inputs.has_measured_baseline:
        return _NO_BASELINE
    return None
