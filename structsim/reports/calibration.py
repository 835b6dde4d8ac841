"""A calibration as a page: the measured and the model's frequencies, shapes and spectra, side by side."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter
from scipy.optimize import nnls

from structsim.arrays import Array
from structsim.calibration.comparison import Comparison
from structsim.calibration.result import Calibration
from structsim.identification.results import FittedSpectra
from structsim.model.damping import Damping
from structsim.output.charts import colour, legend, literal, subplot_grid
from structsim.output.files import PathLike
from structsim.output.page import Page

_MEASURED = "black"
_BEFORE = "0.65"  # a grey
_AFTER = colour(0)
_UNDETERMINED = colour(1)
_NAMES = "measured", "before", "calibrated"
_MOST_SHAPES = 12  # panels; more would be too small to read
_SHAPE_COLUMNS = 3
_REWEIGHTINGS = 5  # of the fit of a spectrum's levels, which then hardly change
_MOST_SPECTRA = 6
_MOST_TICKS = 16  # channels that can be named under a panel
_ROW_HEIGHT = 0.22  # inches, for each parameter
_LEAST_DAMPING = 1e-3  # that a drawn peak has, so that it stays finite
_MARGIN = 1.6  # times beyond the outer modes' frequencies, that a spectrum is drawn


def calibration_report(calibration: Calibration, path: PathLike, *, force: bool = False) -> None:
    """Write a calibration's HTML page."""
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
    page.figure(frequencies_figure(calibration), "The model's frequencies, against the measured ones.")
    if len(measured.channels) > 1:
        page.heading("Shapes")
        page.figure(shapes_figure(calibration), "Each shape at the sensors, scaled to unit length.")
    if measured.spectra:
        page.heading("Spectra")
        page.figure(
            spectra_figure(calibration, measured.spectra),
            "One typical recording, and the models' modes. The load is not known, so each mode's level is fitted to "
            "the recording: compare the peaks' places and widths, and their heights from one channel to the next.",
        )

    page.heading("Parameters")
    header, *rows = calibration.parameter_rows()
    page.table(rows, header)
    if len(calibration.family):
        page.figure(parameters_figure(calibration), "Each value over its start, with its 95% interval.")
    page.text(
        "The intervals allow for measurement error, for the scatter between recordings, for sensor gains, and for "
        f"errors of the model, which are about {calibration.model_error.shape:.1%} of a shape. They cannot allow for "
        "an error that the parameters absorb: with wrong masses, the stiffness factors are wrong to match."
    )
    page.save(path, force=force)


def frequencies_figure(calibration: Calibration) -> Figure:
    figure, (ax,) = subplot_grid(1, 1, height=2.8)
    places = np.arange(len(calibration.frequencies))
    ax.plot(places, 100 * (calibration.before.frequency_ratios - 1), "o", color=_BEFORE)
    ax.plot(places, 100 * (calibration.after.frequency_ratios - 1), "o", color=_AFTER)
    legend(figure, ax, _NAMES[1:])
    ax.axhline(0, color=_MEASURED, linewidth=0.8, zorder=0)
    ax.set_xticks(places, [f"{frequency:.3g}" for frequency in calibration.measured_frequencies])
    ax.set(xlabel="measured frequency, Hz", ylabel="the model is higher by, %")
    return figure


def shapes_figure(calibration: Calibration) -> Figure:
    after = calibration.after
    channels = after.measured.channels
    count = min(len(calibration.frequencies), _MOST_SHAPES)
    figure, axes = subplot_grid(count, _SHAPE_COLUMNS, height=2.2, sharey=True)
    lines = _lines_of_sensors(channels)
    order = np.concatenate(lines)
    places = np.argsort(order)
    for mode, ax in enumerate(axes):
        for rows in lines:
            ax.plot(places[rows], after.measured_shapes[rows, mode], "o", color=_MEASURED, markersize=4, zorder=3)
            ax.plot(places[rows], calibration.before.model_shapes[rows, mode], "_-", color=_BEFORE)
            ax.plot(places[rows], after.model_shapes[rows, mode], "_-", color=_AFTER)
        ax.axhline(0, color=_MEASURED, linewidth=0.4, zorder=0)
        ax.set_title(f"{calibration.measured_frequencies[mode]:.4g} Hz, MAC {after.mac[mode]:.3f}", fontsize="medium")
        if len(channels) <= _MOST_TICKS:
            is_lowest = mode >= count - _SHAPE_COLUMNS
            names = [literal(channels[row]) if is_lowest else "" for row in order]
            ax.set_xticks(range(len(order)), names, rotation=90, fontsize="small")
    if len(channels) > _MOST_TICKS:
        figure.supxlabel("channel, by direction and then as listed above", fontsize="medium")
    legend(figure, axes[0], _NAMES)
    return figure


def _lines_of_sensors(channels: Sequence[str]) -> list[list[int]]:
    """The rows of the channels that read one direction, such as "x-south", from floor to floor."""
    lines: dict[str, list[int]] = {}
    for row, name in enumerate(channels):
        lines.setdefault(name.rpartition("/")[2], []).append(row)
    return list(lines.values())


def spectra_figure(calibration: Calibration, spectra: FittedSpectra) -> Figure:
    measured = calibration.after.measured
    low = measured.frequencies.min() / _MARGIN
    high = measured.frequencies.max() * _MARGIN
    inside = (spectra.frequencies > low) & (spectra.frequencies < high)
    frequencies = spectra.frequencies[inside]
    smooth = spectra.fitted[:, inside]
    models = _model_spectra(calibration, frequencies, smooth)

    live = np.flatnonzero(np.isfinite(smooth).all(axis=1))
    shown = live[np.unique(np.linspace(0, len(live) - 1, _MOST_SPECTRA).round().astype(int))]
    figure, axes = subplot_grid(len(shown), 2, height=2.2)
    for ax, row in zip(axes, shown, strict=True):
        ax.plot(frequencies, spectra.measured[row, inside], color=_MEASURED, linewidth=0.6)
        for model, shade in zip(models, (_BEFORE, _AFTER), strict=True):
            ax.plot(frequencies, model[row], color=shade, linewidth=1.1)
        ax.set(yscale="log", xlim=(frequencies[0], frequencies[-1]))
        ax.set_title(literal(measured.channels[row]), fontsize="medium")
    figure.supxlabel("frequency, Hz", fontsize="medium")
    figure.supylabel("power spectral density", fontsize="medium")
    legend(figure, axes[0], _NAMES)
    return figure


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


def parameters_figure(calibration: Calibration) -> Figure:
    estimates = [calibration.estimates[parameter.key] for parameter in calibration.family.parameters]
    figure, (ax,) = subplot_grid(1, 1, height=0.6 + _ROW_HEIGHT * len(estimates))
    for row, estimate in enumerate(estimates):
        shade = _AFTER if estimate.determined else _UNDETERMINED
        ax.plot(np.divide(estimate.interval, estimate.start), [row, row], color=shade)
        ax.plot(estimate.value / estimate.start, row, "o", color=shade, markersize=4)
    ax.axvline(1, color=_MEASURED, linewidth=0.8, zorder=0)
    ax.set_yticks(range(len(estimates)), [literal(estimate.label) for estimate in estimates], fontsize="small")
    ax.set(xscale="log", ylim=(len(estimates) - 0.5, -0.5), xlabel="fitted over start; orange is undetermined")
    ax.xaxis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    ax.xaxis.set_minor_formatter(NullFormatter())
    return figure
