"""Figures of identified modes, and the page made of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.ticker import MaxNLocator

from structsim.errors import InputError
from structsim.identification import tables
from structsim.identification.results import IdentifiedModes
from structsim.identification.tracking import IdentifiedRecording, ModeTracks
from structsim.output.charts import chosen, colour, error_bars, literal, plain_ticks
from structsim.output.numbers import guides, state
from structsim.output.page import Page
from structsim.output.panels import AnyAxes, Panels, panels

DENSITY = "power spectral density, (signal's unit)²/Hz"
_MOST_SPECTRA = 6  # channels whose spectra are drawn; more would be too small to read
_MOST_SHAPES = 24
_MOST_DATES = 8  # ticks
_MOST_TRACKS = 20  # as many as there are colours
_MOST_DETAILED = 3  # recordings that get figures of their own in the page
_MOST_NAMED_CHANNELS = 24  # along the axis of a shape
_CHANNEL_HEIGHT = 0.15  # inches


def _named(found: IdentifiedRecording | IdentifiedModes) -> tuple[IdentifiedModes, Sequence[str]]:
    if isinstance(found, IdentifiedRecording):
        return found.modes, found.channels
    return found, [f"channel {row}" for row in range(len(found.channel_misfit))]


def plot_identified_spectra(
    found: IdentifiedRecording | IdentifiedModes, channels: str | Sequence[str] | None = None, *, axes: AnyAxes = None
) -> Panels:
    """Draw a recording's measured and fitted spectra, with its modes and harmonics marked.

    Args:
        found: One of `identify_files`'s recordings, or what `identify` returned, whose rows are "channel 0" and so on.
        channels: Those to draw. The default is up to six.
        axes: One for each channel. By default they are a new figure's.
    """
    modes, names = _named(found)
    spectra = modes.spectra
    live = [names[row] for row in np.flatnonzero(np.isfinite(modes.channel_misfit)).tolist()]
    shown = some_channels(channels, live)
    grid = panels(axes, len(shown), 2, height=2.2 if len(shown) > 2 else 3.2, sharex=True)
    for ax, name in zip(grid, shown, strict=True):
        row = names.index(name)
        ax.loglog(spectra.frequencies, spectra.measured[row], color="0.6", linewidth=0.9, label="measured")
        ax.loglog(spectra.frequencies, spectra.fitted[row], color=colour(0), linewidth=1.1, label="fitted")
        top = ax.get_xaxis_transform()
        ax.plot(modes.frequencies, np.full(len(modes), 0.97), "v", color=colour(3), transform=top, label="mode")
        if len(modes.harmonics):
            heights = np.full(len(modes.harmonics), 0.04)
            ax.plot(modes.harmonics, heights, "^", color="k", transform=top, label="harmonic")
        ax.set_xlim(spectra.frequencies[0], spectra.frequencies[-1])
        ax.margins(y=0.12)
        ax.set_title(literal(name), fontsize="medium")
        plain_ticks(ax.xaxis)
    grid.label(x="frequency, Hz", y=DENSITY)
    grid.legend()
    return grid


def some_channels(wanted: str | Sequence[str] | None, live: list[str]) -> list[str]:
    """Those that are wanted, or else a few evenly spread ones."""
    if wanted is not None:
        return chosen("channel", wanted, live)
    return [live[row] for row in np.unique(np.linspace(0, len(live) - 1, _MOST_SPECTRA).round().astype(int))]


def plot_identified_shapes(found: IdentifiedRecording | IdentifiedModes, *, axes: AnyAxes = None) -> Panels:
    """Draw each identified mode's shape at the channels, with bars of two standard errors.

    Args:
        found: One of `identify_files`'s recordings, or what `identify` returned.
        axes: One for each mode, up to 24. By default they are a new figure's.
    """
    modes, channels = _named(found)
    if not len(modes):
        raise InputError("no modes were found in this recording, so it has no shapes")
    live = np.flatnonzero(np.isfinite(modes.channel_misfit))
    names = [channels[row] for row in live.tolist()]
    places = np.arange(len(live))
    height = 0.8 + _CHANNEL_HEIGHT * min(len(live), _MOST_NAMED_CHANNELS)
    grid = panels(axes, min(len(modes), _MOST_SHAPES), 6, height=height, sharex=True, sharey=True)
    for mode, ax in enumerate(grid):
        shape = modes.shapes[live, mode]
        reach = 2 * modes.shape_errors[live, mode]
        bars = ax.barh(places, shape, xerr=reach, color=colour(0))
        state(bars[0], {"channel": names, "x": shape, "x low": shape - reach, "x high": shape + reach})
        guides(ax.axvline(0, color="0.4", linewidth=0.6))
        ax.set_title(f"{modes.frequencies[mode]:.4g} Hz", fontsize="medium")
        ax.set_xlim(-1.05, 1.05)
        ax.tick_params(labelsize="small")
        if len(live) <= _MOST_NAMED_CHANNELS:
            ax.set_yticks(places, map(literal, names))
    grid.label(x="relative amplitude", y="channel" * (len(live) > _MOST_NAMED_CHANNELS))
    return grid


def plot_tracks(tracks: ModeTracks, modes: Sequence[int] | None = None, *, axes: AnyAxes = None) -> Panels:
    """Draw the tracked modes' frequencies against time and against shaking, with bars of two standard errors.

    Args:
        tracks: What `track_modes` returned.
        modes: The columns of `tracks.frequencies` to draw. The default is the lowest twenty.
        axes: Two, or one if the shaking is not known. By default they are a new figure's.
    """
    shown = range(min(len(tracks), _MOST_TRACKS)) if modes is None else modes
    times = [recording.time for recording in tracks.recordings]
    shaking = np.array([recording.shaking for recording in tracks.recordings])
    grid = panels(axes, 2 if np.isfinite(shaking).any() else 1, 2, height=4.5, sharey=True)
    if all(times):
        abscissas = [np.array(times), shaking]
        grid[0].set_xlabel("time")
        dates = AutoDateLocator(minticks=3, maxticks=_MOST_DATES)
        grid[0].xaxis.set(major_locator=dates, major_formatter=ConciseDateFormatter(dates))
    else:
        abscissas = [np.arange(len(times)), shaking]
        grid[0].set_xlabel("recording")
        grid[0].xaxis.set_major_locator(MaxNLocator(integer=True))
    frequencies = tracks.frequencies
    errors = tracks.frequency_errors
    for number, track in enumerate(shown):
        found = tracks.found[:, track]
        own = frequencies[found, track]
        reach = 2 * errors[found, track]
        look: dict[str, Any] = {"name": f"mode {track + 1}", "color": colour(number), "markersize": 3.5}
        for ax, abscissa, line in zip(grid, abscissas, ("-", "none"), strict=False):
            error_bars(ax, abscissa[found], own, own - reach, own + reach, linestyle=line, **look)
    for ax in grid[1:]:
        ax.set(xscale="log", xlabel="peak acceleration, m/s²")
        plain_ticks(ax.xaxis)
    grid.label(y="frequency, Hz")
    if len(shown) > 1:
        for ax in grid:
            ax.set_yscale("log")
            plain_ticks(ax.yaxis)
        grid.legend()
    return grid


def identification_report(tracks: ModeTracks) -> Page:
    """The tracks of several recordings, and the first few recordings in detail.

    Args:
        tracks: What `track_modes` returned.

    Returns:
        The page. Write it with its `save`, and its figures with `save_figures`.
    """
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
    page.draw(plot_tracks, tracks, caption="Each mode's frequency, with bars of two standard errors.")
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
    caption = "Spectra, after the harmonics were taken out."
    page.draw(plot_identified_spectra, recording, caption=caption, about=recording.name)
    if len(modes):
        caption = "Mode shapes, with bars of two standard errors."
        page.draw(plot_identified_shapes, recording, caption=caption, about=recording.name)
