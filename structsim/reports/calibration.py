"""A calibration as a page: the measured and the model's frequencies, shapes and spectra, side by side."""

from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.optimize import nnls

from structsim.arrays import Array
from structsim.calibration.comparison import Comparison
from structsim.calibration.result import Calibration
from structsim.errors import InputError
from structsim.model.damping import Damping
from structsim.output.charts import colour, error_bars, literal, plain_ticks
from structsim.output.files import PathLike
from structsim.output.numbers import guides, state
from structsim.output.page import Page
from structsim.output.panels import AnyAxes, Panels, legend, panel, panels
from structsim.output.words import key_in_words
from structsim.reports.identification import DENSITY, some_channels

_MEASURED = "black"
_BEFORE = "0.65"  # a grey
_AFTER = colour(0)
_UNDETERMINED = colour(1)
_MOST_SHAPES = 12  # panels; more would be too small to read
_SHAPE_COLUMNS = 3
_REWEIGHTINGS = 5  # of the fit of a spectrum's levels, which then hardly change
_MOST_TICKS = 16  # channels that can be named under a panel
_ROW_HEIGHT = 0.22  # inches, for each parameter
_LOG_RANGE = 3  # of the parameters' intervals, from which their axis is logarithmic
_LEAST_DAMPING = 1e-3  # that a drawn peak has, so that it stays finite
_MARGIN = 1.6  # times beyond the outer modes' frequencies, that a spectrum is drawn


def calibration_report(calibration: Calibration, path: PathLike | None = None, *, force: bool = False) -> Page:
    """The measured and the model's frequencies, shapes and spectra, and the fitted parameters.

    Args:
        calibration: What `calibrate` returned.
        path: An HTML file to write the page to.
        force: Replace that file, if it exists.

    Returns:
        The page, whose `save_figures` writes its figures.
    """
    measured = calibration.after.measured
    page = Page(f"Calibration of {calibration.family.study.healthy.name}", calibration.inputs)
    if calibration.fits:
        page.text(calibration.verdict)
    else:
        page.warning(calibration.verdict)
    for remark in calibration.remarks:
        page.warning(remark)
    page.table([("recordings", measured.recordings), ("channels", ", ".join(measured.channels) or "none")])

    page.heading("Frequencies")
    header, *rows = calibration.mode_rows()
    page.table(rows, header)
    page.draw(plot_calibrated_frequencies, calibration, caption="The model's frequencies, against the measured ones.")
    if len(measured.channels) > 1:
        page.heading("Shapes")
        page.draw(plot_calibrated_shapes, calibration, caption="Each shape at the sensors, scaled to unit length.")
    if measured.spectra:
        page.heading("Spectra")
        caption = (
            "One typical recording, and the models' modes. The load is not known, so each mode's level is fitted to "
            "the recording: compare the peaks' places and widths, and their heights from one channel to the next."
        )
        page.draw(plot_calibrated_spectra, calibration, caption=caption)

    page.heading("Parameters")
    header, *rows = calibration.parameter_rows()
    page.table(rows, header)
    if len(calibration.family):
        page.draw(plot_calibrated_parameters, calibration, caption="Each value over its start, with its 95% interval.")
    page.text(
        "The intervals allow for measurement error, for the scatter between recordings, for sensor gains, and for "
        f"errors of the model, which are about {calibration.model_error.shape:.1%} of a shape. They cannot allow for "
        "an error that the parameters absorb: with wrong masses, the stiffness factors are wrong to match."
    )
    if path:
        page.save(path, force=force)
    return page


def _models(calibration: Calibration) -> list[tuple[Comparison, dict[str, Any]]]:
    """The model before and after, each with its look."""
    return [
        (calibration.before, {"color": _BEFORE, "label": "before"}),
        (calibration.after, {"color": _AFTER, "label": "calibrated"}),
    ]


def plot_calibrated_frequencies(calibration: Calibration, *, ax: Axes | None = None) -> Axes:
    """Draw how far the model's frequencies lie from the measured ones, in percent, before and after calibration.

    Args:
        calibration: What `calibrate` returned.
        ax: The axes to draw on. By default they are a new figure's.
    """
    ax = panel(ax, height=2.8, width=8)
    measured = calibration.measured_frequencies
    places = np.arange(len(measured))
    for model, look in _models(calibration):
        excess = 100 * (model.frequency_ratios - 1)
        (dots,) = ax.plot(places, excess, "o", **look)
        state(dots, {"x": measured, "y": excess})
    guides(ax.axhline(0, color=_MEASURED, linewidth=0.8, zorder=0))
    ax.set_xticks(places, [f"{frequency:.3g}" for frequency in measured])
    ax.set(xlabel="measured frequency, Hz", ylabel="error of the model's frequency, %")
    legend(ax)
    return ax


def plot_calibrated_shapes(calibration: Calibration, *, axes: AnyAxes = None) -> Panels:
    """Draw each measured mode shape with the model's, before and after calibration, scaled to unit length.

    Args:
        calibration: What `calibrate` returned.
        axes: One for each mode, up to twelve. By default they are a new figure's.
    """
    after = calibration.after
    channels = after.measured.channels
    if not channels:
        raise InputError("this calibration had only frequencies, so it has no shapes")
    count = min(len(calibration.frequencies), _MOST_SHAPES)
    grid = panels(axes, count, _SHAPE_COLUMNS, height=2.2, sharex=True, sharey=True)
    lines = _lines_of_sensors(channels)
    order = np.concatenate(lines)
    places = np.argsort(order)
    dots = {"marker": "o", "markersize": 4, "linestyle": "none", "color": _MEASURED, "zorder": 3, "label": "measured"}
    models = [(model.model_shapes, {"marker": "_", **look}) for model, look in _models(calibration)]
    for mode, ax in enumerate(grid):
        for (shapes, look), rows in product([(after.measured_shapes, dots), *models], lines):
            (line,) = ax.plot(places[rows], shapes[rows, mode], **look)
            state(line, {"channel": [channels[row] for row in rows], "y": shapes[rows, mode]})
        guides(ax.axhline(0, color=_MEASURED, linewidth=0.4, zorder=0))
        ax.set_title(f"{calibration.measured_frequencies[mode]:.4g} Hz, MAC {after.mac[mode]:.3f}", fontsize="medium")
        if len(channels) <= _MOST_TICKS:
            ax.set_xticks(range(len(order)), [literal(channels[row]) for row in order])
            ax.tick_params(axis="x", labelrotation=90, labelsize="small")
    grid.label(x="channel, by direction" * (len(channels) > _MOST_TICKS), y="mode shape, of unit length")
    grid.legend()
    return grid


def _lines_of_sensors(channels: Sequence[str]) -> list[list[int]]:
    """The rows of the channels that read one direction, such as "x-south", from floor to floor."""
    lines: dict[str, list[int]] = {}
    for row, name in enumerate(channels):
        lines.setdefault(name.rpartition("/")[2], []).append(row)
    return list(lines.values())


def plot_calibrated_spectra(
    calibration: Calibration, channels: str | Sequence[str] | None = None, *, axes: AnyAxes = None
) -> Panels:
    """Draw a typical recording's spectra with the model's, before and after calibration.

    The load is not known, so each mode's level is fitted to the recording.

    Args:
        calibration: What `calibrate` returned.
        channels: Those to draw. The default is up to six.
        axes: One for each channel. By default they are a new figure's.
    """
    measured = calibration.after.measured
    spectra = measured.spectra
    if not spectra:
        raise InputError("this calibration was given modes and no recordings, so it has no spectra")
    low = measured.frequencies.min() / _MARGIN
    high = measured.frequencies.max() * _MARGIN
    inside = (spectra.frequencies > low) & (spectra.frequencies < high)
    frequencies = spectra.frequencies[inside]
    smooth = spectra.fitted[:, inside]
    models = _model_spectra(calibration, frequencies, smooth)

    live = [measured.channels[row] for row in np.flatnonzero(np.isfinite(smooth).all(axis=1))]
    shown = some_channels(channels, live)
    grid = panels(axes, len(shown), 2, height=2.2 if len(shown) > 2 else 3.2)
    for ax, name in zip(grid, shown, strict=True):
        row = measured.channels.index(name)
        ax.plot(frequencies, spectra.measured[row, inside], color=_MEASURED, linewidth=0.6, label="measured")
        for model, (_, look) in zip(models, _models(calibration), strict=True):
            ax.plot(frequencies, model[row], linewidth=1.1, **look)
        ax.set(yscale="log", xlim=(frequencies[0], frequencies[-1]))
        ax.set_title(literal(name), fontsize="medium")
    grid.label(x="frequency, Hz", y=DENSITY)
    grid.legend()
    return grid


def _model_spectra(calibration: Calibration, frequencies: Array, target: Array) -> tuple[Array, Array]:
    """(channel, frequency), before and after: a model's modes and flat noise, at levels fitted to the target."""
    stated = calibration.family.study.healthy.damping
    before = _spectral_parts(calibration.before, stated, frequencies)
    after = _spectral_parts(
        calibration.after, calibration.damping.damping if calibration.damping else stated, frequencies
    )
    known = np.isfinite(target)
    expected = target[known]
    for _ in range(
        _REWEIGHTINGS
    ):  # errors count against the fit, since against the target they would favour low levels
        relative = after[known] / expected[:, None]
        sizes = np.linalg.norm(relative, axis=0) + np.finfo(float).tiny
        levels = nnls(relative / sizes, target[known] / expected)[0] / sizes
        expected = (expected + after[known] @ levels) / 2
    return before @ levels, after @ levels


def _spectral_parts(comparison: Comparison, damping: Damping, frequencies: Array) -> Array:
    """(channel, frequency, part): each paired mode's acceleration under a flat load, and each channel's noise."""
    prediction = comparison.prediction
    chosen = comparison.pairs.model
    damped = (
        prediction.structure if damping == prediction.structure.damping else prediction.structure.with_damping(damping)
    )
    ratios = damped.damping_ratios(prediction.modes)[chosen]
    tuning = frequencies[:, None] / prediction.frequencies[chosen]
    gains = tuning**4 / ((1 - tuning**2) ** 2 + (2 * np.maximum(ratios, _LEAST_DAMPING) * tuning) ** 2)
    modes = comparison.model_shapes[:, None, :] ** 2 * gains
    noise = np.repeat(np.eye(len(modes))[:, None, :], len(frequencies), axis=1)
    return np.concatenate([modes, noise], axis=2)


def plot_calibrated_parameters(calibration: Calibration, *, ax: Axes | None = None) -> Axes:
    """Draw each fitted parameter over its starting value, with its 95% interval.

    Args:
        calibration: What `calibrate` returned.
        ax: The axes to draw on. By default they are a new figure's.
    """
    estimates = [calibration.estimates[parameter.key] for parameter in calibration.family.parameters]
    if not estimates:
        raise InputError("this calibration fitted no parameters")
    names = [key_in_words(own.key)[0] if own.label == own.key else own.label for own in calibration.family.parameters]
    ax = panel(ax, height=0.9 + _ROW_HEIGHT * len(estimates), width=8)
    for row, (name, estimate) in enumerate(zip(names, estimates, strict=True)):
        kind, shade = ("determined", _AFTER) if estimate.determined else ("undetermined", _UNDETERMINED)
        ratio, low, high = np.divide([estimate.value, *estimate.interval], estimate.start)
        dot = error_bars(ax, [ratio], [row], [low], [high], across="x", name=kind, color=shade)
        state(dot, {"series": kind, "parameter": name, "x": ratio, "x low": low, "x high": high})
    guides(ax.axvline(1, color=_MEASURED, linewidth=0.8, zorder=0))
    ax.set_yticks(range(len(names)), map(literal, names), fontsize="small")
    ax.set(ylim=(len(names) - 0.5, -0.5), xlabel="fitted value over starting value")
    ends = [np.divide(estimate.interval, estimate.start) for estimate in estimates]
    if np.max(ends) > _LOG_RANGE * np.min(ends):
        ax.set_xscale("log")
        plain_ticks(ax.xaxis, at=(1, 1.5, 2, 3, 5, 7))
    if not all(estimate.determined for estimate in estimates):
        legend(ax)
    return ax
