"""A finished calibration: its values, its verdict, and the study that it gives."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.calibration import writing
from structsim.calibration.comparison import Comparison, ModelError
from structsim.calibration.damping import FittedDamping
from structsim.calibration.parameters import DAMPING, Family
from structsim.calibration.uncertainty import UNDETERMINED, Combination, undetermined
from structsim.errors import InputError
from structsim.identification.matching import mac
from structsim.output.files import PathLike, check_output, write_text
from structsim.settings import relative_to
from structsim.studies.study import Study

# Past these, after measurement error, an engineer would not call a model matched.
_WORST_FREQUENCY = 0.02
_WORST_MAC = 0.9
_MOST_UNPAIRED = 1 / 3  # of the measured modes; fewer may well be peaks of the load, or modes of a part
_CLEARED = 0.25  # a sensor is suspect if leaving it out cuts the shapes' mismatch to this share
_FEWEST_TO_BLAME = 4  # sensors; with fewer, leaving any one out makes shapes agree
_FAR = 3  # deviations of its prior, past which a value suggests a slip in the model


class Estimate(NamedTuple):
    """A fitted value. `spread` is the standard error of its logarithm: 0.02 is about 2%."""

    label: str
    start: float
    value: float
    spread: float
    determined: bool  # whether the data have at least halved the prior's spread

    @property
    def interval(self) -> tuple[float, float]:
        """Two standard errors each way."""
        return self.value * float(np.exp(-2 * self.spread)), self.value * float(np.exp(2 * self.spread))


@dataclass(frozen=True, eq=False)
class Calibration:
    """What `calibrate` returns. Read its `verdict` and `estimates`, and go on with its `study`, or `save` that.

    Attributes:
        family: The study, with the parameters that were fitted.
        after: The measured modes beside the fitted model's.
        before: The measured modes beside the same modes of the model as it started.
        covariance: Of the parameters' logarithms, as the data leave it.
        drawn_covariance: The same as the study's `vary` draws it, or None if the fitted values are not to be drawn.
        damping: The fitted `ratio` and its `spread`, or None if the damping was left alone.
        model_error: The estimated size of what no value of the parameters can match.
        masses_added: Whether the default parameters had to be joined by the floors' masses.
        unused_channels: The recordings' channels that are no sensor of the study.
        source: The study's file, or None if it came from Python.
        inputs: The files that were read, which no output may replace.
    """

    family: Family
    after: Comparison
    before: Comparison
    covariance: Array
    drawn_covariance: Array | None
    damping: FittedDamping | None
    model_error: ModelError
    masses_added: bool
    unused_channels: tuple[str, ...]
    source: writing.StudyFile | None
    inputs: tuple[Path, ...]

    @property
    def frequencies(self) -> Array:
        """The fitted model's, in Hz, for each measured mode that has a counterpart."""
        return self.after.prediction.frequencies[self.after.pairs.model]

    @property
    def measured_frequencies(self) -> Array:
        """Those of the same modes as measured, in Hz."""
        return self.after.measured.frequencies[self.after.pairs.measured]

    @property
    def mac(self) -> Array:
        """The modal assurance criterion of each pair of shapes, which is 1 where they are alike."""
        return self.after.mac

    @property
    def unpaired_frequencies(self) -> Array:
        """Of the measured modes that the model has no counterpart for, in Hz."""
        return np.delete(self.after.measured.frequencies, self.after.pairs.measured)

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        """Each parameter's `start`, fitted `value` and 95% `interval`, in its own unit and by its dotted key."""
        values = self.family.values(self.after.prediction.change)
        spreads = np.sqrt(np.diagonal(self.covariance)).tolist()
        estimates = {}
        for parameter, spread in zip(self.family.parameters, spreads, strict=True):
            determined = spread <= UNDETERMINED * parameter.spread
            value = values[parameter.key]
            estimates[parameter.key] = Estimate(parameter.label, parameter.start, value, spread, determined)
        if self.damping:
            stated = self.family.study.healthy.damping
            start = stated if isinstance(stated, int | float) else stated.ratio
            estimates[DAMPING] = Estimate(DAMPING, start, self.damping.ratio, self.damping.spread, determined=True)
        return estimates

    @cached_property
    def undetermined(self) -> list[Combination]:
        """The combinations of parameters that hardly change the measured modes."""
        return undetermined(self.family, self.covariance)

    @property
    def fits(self) -> bool:
        """Whether the fitted model matches the measured modes, so that there are no `problems`."""
        return not self.problems

    @cached_property
    def problems(self) -> list[str]:
        """A sentence for each way in which the best values still miss the data."""
        return [*self._unmatched_modes(), *self._missed_frequencies(), *self._missed_shapes()]

    def _unmatched_modes(self) -> list[str]:
        total = len(self.after.measured)
        if len(self.unpaired_frequencies) <= _MOST_UNPAIRED * total:
            return []
        return [f"{len(self.unpaired_frequencies)} of the {total} measured modes are like none of the model's."]

    def _missed_frequencies(self) -> list[str]:
        misses = np.abs(self.after.frequency_ratios - 1)
        missed = self.after.frequency_misses > _WORST_FREQUENCY
        if not missed.any():
            return []
        return [f"The frequencies at {_listed(self.measured_frequencies[missed])} are up to {misses.max():.1%} off."]

    def _missed_shapes(self) -> list[str]:
        missed = self.after.shape_misses > 1 - _WORST_MAC
        if not missed.any():
            return []
        shapes = f"The shapes at {_listed(self.measured_frequencies[missed])} have a MAC down to {self.mac.min():.2f}."
        return [shapes, *self._suspect_sensor()]

    def _suspect_sensor(self) -> list[str]:
        channels = self.after.measured.channels
        if len(channels) < _FEWEST_TO_BLAME:
            return []
        mismatches = []
        for row in range(len(channels)):
            others = [
                np.delete(shapes, row, axis=0) for shapes in (self.after.measured_shapes, self.after.model_shapes)
            ]
            mismatches.append(np.mean(1 - np.diagonal(mac(*others))))
        if min(mismatches) > _CLEARED * np.mean(1 - self.mac):
            return []
        return [f"Most of that is in {channels[np.argmin(mismatches)]}; check its direction, place and gain."]

    def _far_values(self) -> list[str]:
        far = np.abs(self.after.prediction.change) > _FAR * np.sqrt(np.diagonal(self.family.prior))
        names = [parameter.label for parameter, is_far in zip(self.family.parameters, far, strict=True) if is_far]
        return [f"{', '.join(names)} had to change implausibly; check the model and its units."] if names else []

    @property
    def verdict(self) -> str:
        """How well the model fits, or why it does not, in words."""
        if self.problems:
            return " ".join(["No value of these parameters fits.", *self.problems])
        verdict = f"The model fits: {len(self.frequencies)} of {len(self.after.measured)} measured modes are paired"
        verdict += f", with frequencies within {np.abs(self.after.frequency_ratios - 1).max():.2%}"
        if len(self.after.measured.channels) > 1:
            verdict += f" and a MAC of {self.mac.min():.3f} or more"
        return f"{verdict}."

    @property
    def remarks(self) -> list[str]:
        """What else limits the result."""
        remarks = [f"The data cannot determine {combination}." for combination in self.undetermined]
        if len(self.unpaired_frequencies):
            remarks.append(f"The modes at {_listed(self.unpaired_frequencies)} have no counterpart, and were left out.")
        if self.unused_channels:
            remarks.append(
                f"No sensor of the study is called {', '.join(self.unused_channels)}, so those are left out."
            )
        remarks += self._far_values()
        if self.masses_added:
            remarks.append("Stiffness alone left a poor match, so the floors' masses were fitted too.")
        if not self.damping:
            remarks.append("The damping is as the study stated it.")
        return remarks

    @cached_property
    def _update(self) -> writing.Update:
        values = self.family.values(self.after.prediction.change)
        return writing.Update(self.family.study, values, self.drawn_covariance, self.damping)

    @cached_property
    def study(self) -> Study:
        """The calibrated study, ready for `generate`."""
        original = self.family.study
        keys = original.given
        if original.vary:
            keys["vary"] = original.vary.model_dump()
        with relative_to(original.folder):
            return Study(**self._update.applied_to(keys))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the study's file anew with the fitted values, keeping its comments."""
        if self.source is None:
            raise InputError("the study came from Python, and has no file to rewrite; use the calibration's .study")
        output = Path(path)
        check_output(output, force=force, inputs=self.inputs)
        _ = self.study  # no file is written that would be refused
        write_text(output, self.source.rewritten(self._update, output.parent, self.verdict))

    def as_dict(self) -> dict[str, Any]:
        """Plain lists and numbers, as JSON takes them."""
        modes = {
            "measured": self.measured_frequencies.tolist(),
            "before": (self.before.frequency_ratios * self.measured_frequencies).tolist(),
            "after": self.frequencies.tolist(),
            "model_mode": (self.after.pairs.model + 1).tolist(),
            "mac": self.mac.tolist() if self.after.measured.channels else None,
            "unpaired": self.unpaired_frequencies.tolist(),
        }
        return {
            "fits": self.fits,
            "verdict": self.verdict,
            "remarks": self.remarks,
            "recordings": self.after.measured.recordings,
            "channels": list(self.after.measured.channels),
            "modes": modes,
            "parameters": {key: estimate._asdict() for key, estimate in self.estimates.items()},
            "covariance": self.covariance.tolist(),
            "undetermined": [combination._asdict() for combination in self.undetermined],
            "model_error": self.model_error._asdict(),
        }

    def mode_rows(self) -> list[tuple[str, ...]]:
        """A table of the paired modes, under its header."""
        rows: list[tuple[str, ...]] = [("mode", "measured, Hz", "before", "after", "off by", "MAC before", "MAC after")]
        for place, measured in enumerate(self.measured_frequencies):
            before = measured * self.before.frequency_ratios[place]
            frequencies = [f"{value:.4f}" for value in (measured, before, self.frequencies[place])]
            macs = ["" if np.isnan(value) else f"{value:.3f}" for value in (self.before.mac[place], self.mac[place])]
            miss = f"{self.after.frequency_ratios[place] - 1:+.2%}"
            rows.append((str(self.after.pairs.model[place] + 1), *frequencies, miss, *macs))
        return rows

    def parameter_rows(self) -> list[tuple[str, ...]]:
        """A table of the estimates, under its header."""
        rows: list[tuple[str, ...]] = [("parameter", "start", "fitted", "95% interval", "")]
        for estimate in self.estimates.values():
            interval = " to ".join(f"{end:.3g}" for end in estimate.interval)
            remark = "" if estimate.determined else "undetermined"
            rows.append((estimate.label, f"{estimate.start:.4g}", f"{estimate.value:.4g}", interval, remark))
        return rows


def _listed(frequencies: Array) -> str:
    return ", ".join(f"{frequency:.4g}" for frequency in frequencies) + " Hz"
