"""The axes that a figure is drawn on: the user's own, or new ones."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, cast

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from structsim.errors import InputError

AnyAxes = Axes | Iterable[Any] | None  # one, a list, or a grid of them

_LEGEND_CHARACTERS = 12  # to an inch
_LEGEND_MARK = 8  # characters that an entry's line and gaps take
_LONGEST_ENTRY = 80  # characters
_MOST_INSIDE = 5  # entries of a legend within its axes; more would cover the lines
_FOR_PAGE = ContextVar("for_page", default=False)


class Panels(list[Axes]):
    """The list of axes that a figure of several panels returns, row by row."""

    def __init__(self, axes: Iterable[Axes], *, fills_figure: bool) -> None:
        super().__init__(axes)
        self._fills_figure = fills_figure

    @property
    def figure(self) -> Figure:
        """The matplotlib figure that they are in."""
        return cast(Figure, self[0].figure.figure)

    @property
    def axes(self) -> list[Axes]:
        """They themselves, as a plain list."""
        return list(self)

    def savefig(self, *arguments: Any, **options: Any) -> None:
        """As matplotlib's `Figure.savefig`. `save_figure` also writes the numbers."""
        self.figure.savefig(*arguments, **options)

    def label(self, *, x: str = "", y: str = "") -> None:
        """Give all the panels one label along an axis. In a figure that holds nothing else, it is written once."""
        once = self._fills_figure and len(self) > 1
        for text, axis, write in ((x, "xaxis", self.figure.supxlabel), (y, "yaxis", self.figure.supylabel)):
            if not text:
                continue
            for ax in self:
                getattr(ax, axis).set_label_text(text, visible=not once)
            if once:
                write(text, fontsize="medium")

    def legend(self, handles: Sequence[Artist] | None = None) -> None:
        """Name these marks, or else the first panel's: above the panels, or within your own layout in the first."""
        if not self._fills_figure:
            legend(self[0], handles)
            return
        marks, labels = _entries(self[0], handles)
        if labels:
            room = int(_LEGEND_CHARACTERS * self.figure.get_figwidth())
            in_one_row = sum(len(label) + _LEGEND_MARK for label in labels) <= room
            columns = len(labels) if in_one_row else max(room // (max(map(len, labels)) + _LEGEND_MARK), 1)
            self.figure.legend(marks, labels, loc="outside upper center", ncols=columns, frameon=False)


def legend(ax: Axes, handles: Sequence[Artist] | None = None, *, loc: str = "best") -> None:
    """Name these marks, or else those of the axes. A long legend stands beside the axes."""
    marks, labels = _entries(ax, handles)
    place: dict[str, Any] = {"loc": loc, "framealpha": 0.8, "edgecolor": "none"}
    if len(labels) > _MOST_INSIDE:
        place = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    if labels:
        ax.legend(marks, labels, fontsize="small", **place)


def _entries(ax: Axes, handles: Sequence[Artist] | None) -> tuple[list[Artist], list[str]]:
    """One for each label."""
    first: dict[str, Artist] = {}
    for handle in ax.get_legend_handles_labels()[0] if handles is None else handles:
        first.setdefault(str(handle.get_label()), handle)
    return list(first.values()), [shortened(label, _LONGEST_ENTRY) for label in first]


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def panels(
    axes: AnyAxes, count: int, columns: int, *, height: float = 2.4, width: float = 10.0, **sharing: Any
) -> Panels:
    """`count` of the user's axes, or else a new grid of them, each row `height` inches tall."""
    if axes is not None:
        given = list(np.ravel(cast(Any, axes)))
        if not all(isinstance(ax, Axes) for ax in given):
            raise InputError("give matplotlib axes to draw on, such as those of pyplot.subplots")
        if len(given) < count:
            raise InputError(f"this figure has {count} panels, which need as many axes, not {len(given)}")
        return Panels(given[:count], fills_figure=False)
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    grid = list(_new_figure(width, rows * height + 0.5).subplots(rows, columns, squeeze=False, **sharing).ravel())
    for spare in grid[count:]:
        spare.remove()
    for lowest in grid[count - columns : count]:
        lowest.tick_params(labelbottom=True)
    return Panels(grid[:count], fills_figure=True)


def panel(ax: Axes | None, *, height: float = 4.0, width: float = 6.4) -> Axes:
    """The user's axes, or else those of a new figure."""
    return panels(ax, 1, 1, height=height, width=width)[0]


def _new_figure(width: float, height: float) -> Figure:
    if _FOR_PAGE.get():
        return Figure(figsize=(width, height), layout="constrained")
    from matplotlib import pyplot  # only a figure that may be shown needs a backend

    return pyplot.figure(figsize=(width, height), layout="constrained")


@contextmanager
def for_page() -> Iterator[None]:
    """New figures are not pyplot's, so that a report opens no window and leaves no figure behind."""
    token = _FOR_PAGE.set(True)
    try:
        yield
    finally:
        _FOR_PAGE.reset(token)
