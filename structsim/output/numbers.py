"""The numbers that a figure shows, read back from its marks."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.collections import PathCollection
from matplotlib.figure import FigureBase
from matplotlib.lines import Line2D

from structsim.errors import InputError

Drawn = Axes | FigureBase | Iterable[Axes]
Columns = Mapping[str, Any]  # by heading. "x", "y", "x low", "y high" and the like stand for the axes' labels

_STATED: WeakKeyDictionary[Artist, Columns] = WeakKeyDictionary()
_ALONG_AXIS = re.compile(r"([xy])(?: (low|high))?")
_UNNAMED = re.compile(r"_(child\d+|nolegend_)")  # matplotlib's own labels
_LEADING = "panel", "title", "series"


def state(mark: Artist, columns: Columns) -> None:
    """Give the numbers behind a mark that is no plain line, or whose values were cut off or projected to draw it."""
    _STATED[mark] = columns


def guides(*marks: Artist) -> None:
    """These only guide the eye, and have no numbers."""
    for mark in marks:
        state(mark, {})


def figure_numbers(drawn: Drawn) -> pd.DataFrame:
    """The numbers that a figure shows, with a row for each point, bar or cell.

    The columns are the "panel", counted from 1, its "title", the "series", and then the axes' labels with their units.
    An error bar or a band adds columns that end in "(low)" and "(high)". Lines and scatter plots that you added
    yourself are included.

    Args:
        drawn: What a `plot_` function returned, or a whole matplotlib figure.

    Example:
        ```python
        table = ss.figure_numbers(ss.plot_spectra("data.h5"))
        ```
    """
    tables = []
    for number, ax in enumerate(axes_of(drawn), 1):
        title = _plain(ax.get_title() or ax.get_title("left"))
        for mark, columns in _marks(ax):
            name = "" if _UNNAMED.fullmatch(str(mark.get_label())) else _plain(mark.get_label())
            values = {_heading(ax, key): np.ravel(value) if np.ndim(value) else value for key, value in columns.items()}
            rows = range(max(map(np.size, values.values())))
            tables.append(pd.DataFrame({"panel": number, "title": title, "series": name} | values, index=rows))
    tables = [table for table in tables if len(table)]
    if not tables:
        return pd.DataFrame(columns=["series"])
    whole = pd.concat(tables, ignore_index=True)
    idle = [name for name in _LEADING if whole[name].isin(["", 1]).all()]
    return whole.drop(columns=idle)


def axes_of(drawn: Drawn) -> list[Axes]:
    """Without any colour bars."""
    given: Any = drawn.axes if isinstance(drawn, FigureBase) else drawn
    axes = list(np.ravel(given))
    if not (axes and all(isinstance(ax, Axes) for ax in axes)):
        raise InputError("give the axes that a plot function returned, or a matplotlib figure that has some")
    return [ax for ax in axes if ax.get_label() != "<colorbar>"]


def _marks(ax: Axes) -> Iterator[tuple[Artist, Columns]]:
    for mark in ax.get_children():
        columns = _STATED[mark] if mark in _STATED else _read(ax, mark)
        if columns:
            yield mark, columns


def _read(ax: Axes, mark: Artist) -> Columns:
    """A line across the whole panel has only one coordinate. In a drawing of a structure, neither means anything."""
    if not ax.axison or ax.name == "3d":
        return {}
    if isinstance(mark, PathCollection):
        return dict(zip("xy", np.transpose(mark.get_offsets()), strict=True))
    if not isinstance(mark, Line2D):
        return {}
    x, y = mark.get_data()
    if mark.get_transform() is ax.get_xaxis_transform():
        return {"x": pd.unique(np.ravel(x))}
    if mark.get_transform() is ax.get_yaxis_transform():
        return {"y": pd.unique(np.ravel(y))}
    return {"x": x, "y": y} if mark.get_transform() is ax.transData else {}


def _heading(ax: Axes, key: str) -> str:
    along = _ALONG_AXIS.fullmatch(key)
    if not along:
        return key
    name, end = along.groups()
    label = _label(getattr(ax, f"{name}axis")) or name
    if name == "y" and label == _label(ax.xaxis):
        label += " (y)"
    return f"{label} ({end})" if end else label


def _label(axis: Axis) -> str:
    return _plain(axis.label.get_text())


def _plain(label: object) -> str:
    """Undo what `charts.escaped` did, and any wrapping."""
    return str(label).replace(r"\$", "$").removeprefix("\N{ZERO WIDTH SPACE}").replace("\n", " ")
