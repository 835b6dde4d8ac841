"""Figures of identified modes, and the page made of them."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from structsim.identification import tables
from structsim.identification.results import IdentifiedModes
from structsim.identification.tracking import IdentifiedRecording, ModeTracks
from structsim.output.charts import colour, legend_columns, literal, subplot_grid
from structsim.output.page import Page

_MOST_SPECTRA = 6  # channels whose spectra are drawn; more would be too small to read
_MOST_SHAPES = 24
_MOST_TRACKS = 20  # as many as there are colours
_MOST_DETAILED = 3  # recordings that get figures of their own in the page
_MOST_NAMED_CHANNELS = 24  # along the axis of a shape
_CHANNEL_HEIGHT = 0.15  # inches


def plot_fit(modes: IdentifiedModes, channels: Sequence[str]) -> Figure:
    """Some channels' measured and fitted spectra, with the modes and the harmonics marked."""
    spectra = modes.spectra
    live = np.flatnonzero(np.isfinite(modes.channel_misfit))
    shown = live[np.unique(np.linspace(0, len(live) - 1, _MOST_SPECTRA).round().astype(int))]
    figure, axes = subplot_grid(len(shown), 2, height=2.2 if len(shown) > 2 else 3.2, sharex=True)
    for ax, row in zip(axes, shown, strict=True):
        ax.loglog(spectra.frequencies, spectra.measured[row], color="0.6", linewidth=0.9, label="measured")
        ax.loglog(spectra.frequencies, spectra.fitted[row], color=colour(0), linewidth=1.1, label="fitted")
        top = ax.get_xaxis_transform()
        ax.plot(modes.frequencies, np.full(len(modes), 0.97), "v", color=colour(3), transform=top, label="mode")
        ax.plot(modes.harmonics, np.full(len(modes.harmonics), 0.04), "^", color="k", transform=top, label="harmonic")
        ax.set_xlim(spectra.frequencies[0], spectra.frequencies[-1])
        ax.margins(y=0.12)
        ax.set_title(literal(channels[row]), fontsize="medium")
        _plain_ticks(ax.xaxis)
    figure.legend(handles=axes[0].lines, loc="outside upper center", ncols=4, frameon=False)
    figure.supxlabel("frequency, Hz", fontsize="medium")
    figure.supylabel("power spectral density, per Hz", fontsize="medium")
    return figure


def plot_shapes(modes: IdentifiedModes, channels: Sequence[str]) -> Figure:
    """Each mode's shape at the channels, with bars of two standard errors."""
    live = np.flatnonzero(np.isfinite(modes.channel_misfit))
    places = np.arange(len(live))
    height = 0.8 + _CHANNEL_HEIGHT * min(len(live), _MOST_NAMED_CHANNELS)
    figure, axes = subplot_grid(min(len(modes), _MOST_SHAPES), 6, height=height, sharex=True, sharey=True)
    for mode, ax in enumerate(axes):
        ax.barh(places, modes.shapes[live, mode], xerr=2 * modes.shape_errors[live, mode], color=colour(0))
        ax.axvline(0, color="0.4", linewidth=0.6)
        ax.set_title(f"{modes.frequencies[mode]:.4g} Hz", fontsize="medium")
        ax.set_xlim(-1.05, 1.05)
        ax.tick_params(labelsize="small")
    if len(live) <= _MOST_NAMED_CHANNELS:
        axes[0].set_yticks(places, [literal(channels[row]) for row in live.tolist()])
    return figure


def plot_tracks(tracks: ModeTracks, modes: Sequence[int] | None = None) -> Figure:
    """Frequency against time and against shaking, with bars of two standard errors.

    modes: the columns of `tracks.frequencies` to draw. The default is the lowest twenty.
    """
    chosen = range(min(len(tracks), _MOST_TRACKS)) if modes is None else modes
    times = [recording.time for recording in tracks.recordings]
    shaking = np.array([recording.shaking for recording in tracks.recordings])
    figure, axes = subplot_grid(2 if np.isfinite(shaking).any() else 1, 2, height=4.5, sharey=True)
    if all(times):
        abscissas = [np.array(times), shaking]
        axes[0].set_xlabel("time")
        axes[0].tick_params(axis="x", labelrotation=30)
    else:
        abscissas = [np.arange(len(times)), shaking]
        axes[0].set_xlabel("recording")
        axes[0].xaxis.set_major_locator(MaxNLocator(integer=True))
    frequencies = tracks.frequencies
    errors = tracks.frequency_errors
    for number, track in enumerate(chosen):
        found = tracks.found[:, track]
        for ax, abscissa, style in zip(axes, abscissas, ("o-", "o"), strict=False):
            ax.errorbar(
                abscissa[found],
                frequencies[found, track],
                2 * errors[found, track],
                fmt=style,
                color=colour(number),
                markersize=3.5,
                linewidth=0.8,
                label=f"mode {track + 1}",
            )
    for ax in axes[1:]:
        ax.set(xscale="log", xlabel="peak acceleration, m/s²")
        _plain_ticks(ax.xaxis)
    axes[0].set_ylabel("frequency, Hz")
    if len(chosen) > 1:
        axes[0].set_yscale("log")
        _plain_ticks(axes[0].yaxis)
        handles, labels = axes[0].get_legend_handles_labels()
        figure.legend(handles, labels, loc="outside upper center", ncols=legend_columns(labels), frameon=False)
    return figure


def _plain_ticks(axis: Axis) -> None:
    """Label a logarithmic axis at 1, 2 and 5, as ordinary numbers."""
    axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(StrMethodFormatter("{x:g}"))
    axis.set_minor_formatter(NullFormatter())


def identification_page(tracks: ModeTracks) -> Page:
    """The tracks of several recordings, and the first few recordings in detail."""
    page = Page("Identified modes")
    if len(tracks.recordings) > 1:
        _add_tracks(page, tracks)
    for recording in tracks.recordings[:_MOST_DETAILED]:
        _add_recording(page, recording)
    return page


def _add_tracks(page: Page, tracks: ModeTracks) -> None:
    page.heading(f"Across {len(tracks.recordings)} recordings")
    if not len(tracks):
        page.warning(tables.NO_TRACKS)
        return
    header, *rows = tables.track_summary(tracks)
    page.table(rows, header)
    page.figure(plot_tracks(tracks), "Each mode's frequency, with bars of two standard errors.")
    header, *rows = tables.track_frequencies(tracks)
    page.table(rows, header)


def _add_recording(page: Page, recording: IdentifiedRecording) -> None:
    modes = recording.modes
    page.heading(recording.name)
    if len(modes):
        header, *rows = tables.mode_rows(modes)
        page.table(rows, header)
    for remark in tables.remarks(recording):
        page.text(remark)
    page.figure(plot_fit(modes, recording.channels), "Spectra, after the harmonics were taken out.")
    if len(modes):
        page.figure(plot_shapes(modes, recording.channels), "Mode shapes, with bars of two standard errors.")
