"""A figure as a file for a paper, with its numbers beside it."""

import io
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, cast

import matplotlib
from matplotlib.figure import Figure

from structsim.errors import InputError
from structsim.output.files import PathLike, check_output, check_writable, replacing
from structsim.output.numbers import Drawn, axes_of, figure_numbers
from structsim.output.tables import csv_bytes

_DPI = 300  # what journals ask of a PNG, and of the dense layers that a vector file holds as images
_UNDATED: dict[str, Any] = {"pdf": {"CreationDate": None}, "svg": {"Date": None}, "png": {}}  # so that a file repeats
_STYLE: dict[Any, Any] = {
    "pdf.fonttype": 42,  # embedded TrueType, since journals refuse matplotlib's Type 3
    "svg.fonttype": "none",  # text stays text, to be edited, and a browser can show scripts that our font lacks
    "svg.hashsalt": "",
}


def save_figure(drawn: Drawn, path: PathLike, *, force: bool = False) -> None:
    """Save a figure as PDF, SVG or PNG, and its numbers beside it in a CSV file of the same name.

    A PDF embeds its fonts as TrueType, an SVG keeps its text as text, and a PNG has 300 dots an inch. The numbers are
    those of `figure_numbers`, for all the figure's panels.

    Args:
        drawn: What a `plot_` function of either package returned, or the matplotlib figure that you drew it into.
        path: The picture's file. Its ending, .pdf, .svg or .png, chooses the format.
        force: Replace the files, if they exist. A CSV file that already holds the same numbers needs no `force`.

    Example:
        ```python
        ss.save_figure(ss.plot_spectra("data.h5"), "spectra.pdf")  # and spectra.csv
        ```
    """
    save_figures({Path(path): cast(Figure, axes_of(drawn)[0].figure.figure)}, force=force)


def save_figures(figures: Mapping[Path, Figure], *, force: bool, inputs: Iterable[PathLike] = ()) -> None:
    """Nothing is written unless all may be."""
    contents: dict[Path, bytes] = {}
    for path, figure in figures.items():
        kind = path.suffix.lower().removeprefix(".")
        if kind not in _UNDATED:
            raise InputError(f"{path}: a figure's name should end in .pdf, .svg or .png")
        contents[path] = picture(figure, kind)
        numbers = csv_bytes(figure_numbers(figure))
        table = path.with_suffix(".csv")
        if not (table.is_file() and table.read_bytes() == numbers):
            contents[table] = numbers
    protected = list(inputs)
    for path in contents:
        check_output(path, force=force, inputs=protected)
        check_writable(path)
    for path, content in contents.items():
        with replacing(path) as scratch:
            scratch.write_bytes(content)


def picture(figure: Figure, kind: str, dpi: int = _DPI) -> bytes:
    image = io.BytesIO()
    with matplotlib.rc_context(_STYLE):
        figure.savefig(image, format=kind, dpi=dpi, metadata=_UNDATED[kind])
    return image.getvalue()
