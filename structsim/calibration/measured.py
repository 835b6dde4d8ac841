"""The modes that a model is fitted to, and their mean over several recordings."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from structsim.arrays import Array, finite_array
from structsim.errors import InputError
from structsim.identification.results import FittedSpectra

_DAMPING_ERROR = 0.2  # of a ratio that comes without a standard error; short recordings give about this


@dataclass(frozen=True, eq=False)
class MeasuredModes:
    """A structure's modes at some sensors, for `calibrate`. `MeasuredModes.of` makes them from a table.

    Attributes:
        channels: The sensors' names.
        frequencies: In Hz, rising.
        shapes: (channel, mode), each of unit length.
        errors: The independent standard errors of the frequencies' logarithms, and then of one shape after another.
        shared_errors: (recording, entry): further errors that move many of those entries at once, as the weather does.
        damping: Ratios, or NaN where they are not known.
        damping_errors: Their standard errors.
        recordings: How many the modes were averaged over.
        spectra: Those of one recording, on the same channels.
    """

    channels: tuple[str, ...]
    frequencies: Array
    shapes: Array
    errors: Array
    shared_errors: Array
    damping: Array
    damping_errors: Array
    recordings: int = 1
    spectra: FittedSpectra | None = None

    @classmethod
    def of(
        cls,
        frequencies: ArrayLike,
        shapes: Mapping[str, ArrayLike] | None = None,
        damping: ArrayLike | None = None,
        *,
        frequency_error: float = 0.002,
        shape_error: float = 0.01,
    ) -> Self:
        """Modes from a table, such as another program's.

        Args:
            frequencies: In Hz.
            shapes: Each sensor's name, such as "floor-1/x", with its entry in every shape. They may have any scale.
            damping: One ratio, or one for each mode: 2% is 0.02.
            frequency_error: The standard error, as a share of a frequency.
            shape_error: The standard error of an entry, as a share of its shape's length.
        """
        hertz = np.atleast_1d(finite_array("frequencies", frequencies))
        if hertz.ndim != 1 or not len(hertz) or hertz.min() <= 0:
            raise InputError("frequencies should list one or more modes, in Hz")
        if not (0 <= frequency_error < 1 and 0 <= shape_error < 1):
            raise InputError("frequency_error and shape_error are shares, from 0 to under 1: 1% is 0.01")

        rows = [finite_array(f"shapes[{name!r}]", row) for name, row in (shapes or {}).items()]
        if any(row.shape != hertz.shape for row in rows):
            raise InputError(f"shapes should give each sensor {len(hertz)} entries, one for each frequency")
        entries = np.reshape(rows, (len(rows), len(hertz)))
        if rows and not entries.any(axis=0).all():
            raise InputError("a shape is zero at every sensor; leave that mode out")

        ratios = np.full(len(hertz), np.nan)
        if damping is not None:
            given = finite_array("damping", damping)
            if given.shape not in ((), hertz.shape) or given.min() <= 0 or given.max() >= 1:
                raise InputError("damping should be one ratio or one for each mode, between 0 and 1: 2% is 0.02")
            ratios[:] = given

        rising = np.argsort(hertz)
        errors = np.repeat([frequency_error, shape_error], [len(hertz), entries.size])
        return cls(
            channels=tuple(shapes or ()),
            frequencies=hertz[rising],
            shapes=unit_length(entries[:, rising]),
            errors=errors,
            shared_errors=np.zeros((0, len(errors))),
            damping=ratios[rising],
            damping_errors=_DAMPING_ERROR * ratios[rising],
        )

    def __len__(self) -> int:
        return len(self.frequencies)

    def entries_of(self, modes: Array) -> Array:
        """The places in `errors` of some modes."""
        shape_places = len(self) + np.arange(self.shapes.size).reshape(self.shapes.T.shape).T
        return as_vector(modes, shape_places[:, modes])

    def covariance(self, modes: Array) -> Array:
        """Of those modes' entries."""
        entries = self.entries_of(modes)
        shared = self.shared_errors[:, entries]
        return np.diag(self.errors[entries] ** 2) + shared.T @ shared


def as_vector(by_mode: Array, by_channel_and_mode: Array) -> Array:
    """A value for each mode, such as the logarithm of its frequency, and then one shape after another."""
    return np.concatenate([by_mode, by_channel_and_mode.T.ravel()])


def unit_length(shapes: Array) -> Array:
    """Shapes (channel, mode), of which one that is zero stays so."""
    lengths = np.linalg.norm(shapes, axis=0)
    return shapes / np.where(lengths > 0, lengths, 1)


def rows_of(channels: Sequence[str], among: Sequence[str]) -> list[int]:
    """Where each channel is among some others."""
    return [among.index(name) for name in channels]
