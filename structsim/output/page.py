"""A self-contained HTML page of text, tables and figures. All text is escaped."""

import base64
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from structsim.output.files import PathLike, check_output, write_text
from structsim.output.panels import Panels, for_page
from structsim.output.report_files import checked_format
from structsim.output.saving import picture, save_figures

_DPI = 150  # of the dense layers, which a page holds as images
_LONGEST_NAME = 80  # characters of a figure's file
_TEMPLATE = jinja2.Environment(autoescape=True, trim_blocks=True).from_string(
    """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{{ title }}</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem; overflow-wrap: break-word; }
h1 { font-size: 1.6rem; } h2 { font-size: 1.2rem; margin-top: 2.2rem; border-bottom: 1px solid #d5dae1; }
.table { overflow-x: auto; margin: 1rem 0; } table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .8rem; border-bottom: 1px solid #e4e8ed; text-align: right; vertical-align: top; }
th:first-child, td:first-child, .facts td { text-align: left; }
.facts td:first-child { color: #566173; white-space: nowrap; }
.warning { background: #fff6e0; border-left: 4px solid #d98e00; padding: .5rem .8rem; }
figure { margin: 1rem 0; } img { max-width: 100%; } figcaption { color: #566173; font-size: .9rem; }
</style>
<h1>{{ title }}</h1>
{% for kind, content, extra in blocks %}
{% if kind == "heading" %}<h2>{{ content }}</h2>
{% elif kind == "text" %}<p>{{ content }}</p>
{% elif kind == "warning" %}<p class="warning">{{ content }}</p>
{% elif kind == "figure" %}
<figure><img src="data:image/svg+xml;base64,{{ encoded(content) }}" alt="{{ extra }}">
<figcaption>{{ extra }}</figcaption></figure>
{% else %}<div class="table"><table{% if not extra %} class="facts"{% endif %}>
{% if extra %}<tr>{% for cell in extra %}<th>{{ cell }}</th>{% endfor %}</tr>{% endif %}
{% for row in content %}<tr>{% for cell in row %}<td>{{ cell }}</td>{% endfor %}</tr>
{% endfor %}</table></div>
{% endif %}
{% endfor %}
</html>
"""
)


def sentences(parts: Iterable[str]) -> str:
    """One paragraph, from sentences of which some may be empty."""
    return " ".join(part for part in parts if part)


class PageFigure(NamedTuple):
    """One of a page's figures."""

    figure: Figure
    caption: str
    function: Callable[..., Axes | Panels]  # the public one that drew it


class Page:
    """A report, which grows from the top down. `save` writes it as HTML, and `save_figures` writes its figures.

    Attributes:
        figures: Each figure with its caption, by the name that its file gets.
    """

    def __init__(self, title: str, inputs: Iterable[PathLike] = ()) -> None:
        """`inputs` are the files that it is made from, which saving never replaces."""
        self._inputs = list(inputs)
        self._title = title
        self._blocks: list[tuple[str, Any, Any]] = []
        self.figures: dict[str, PageFigure] = {}

    def protect(self, files: Iterable[PathLike]) -> None:
        """Name more files that saving must never replace."""
        self._inputs += files

    def heading(self, text: str) -> None:
        """Begin a section."""
        self._blocks.append(("heading", text, None))

    def text(self, text: str) -> None:
        """Add a paragraph."""
        self._blocks.append(("text", text, None))

    def warning(self, text: str) -> None:
        """Add text that stands out, because it limits what the page's figures mean."""
        self._blocks.append(("warning", text, None))

    def table(self, rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
        """Add a table. Without a header, the rows are pairs of a name and a value."""
        self._blocks.append(("table", list(rows), header))

    def draw(
        self, function: Callable[..., Axes | Panels], *arguments: Any, caption: str, about: str = "", **options: Any
    ) -> Figure:
        """Add the figure of a `plot_` function. Its file is named after the function, and what it is `about`."""
        with for_page():
            figure: Any = function(*arguments, **options).figure
        self.figures[self._new_name(f"{function.__name__.removeprefix('plot_')} {about}")] = PageFigure(
            figure, caption, function
        )
        self._blocks.append(("figure", figure, caption))
        return figure

    def _new_name(self, words: str) -> str:
        """Plain enough for any file system, and for LaTeX."""
        stem = "-".join(re.findall("[a-z0-9]+", words.lower()))[:_LONGEST_NAME]
        name = stem
        number = 1
        while name in self.figures:
            number += 1
            name = f"{stem}-{number}"
        return name

    def save(self, path: PathLike, *, force: bool = False) -> None:
        """Write the page as one HTML file. An existing file is replaced only with `force`."""
        check_output(Path(path), force=force, inputs=self._inputs)
        write_text(Path(path), self.html())

    def save_figures(self, folder: PathLike, format: str = "pdf", *, force: bool = False) -> None:
        """Write each figure into a folder, as `save_figure` does, with its numbers as CSV.

        Args:
            folder: It is made if need be.
            format: "pdf", "svg" or "png".
            force: Replace files of the same names.
        """
        ending = checked_format(format)
        files = {Path(folder, f"{name}.{ending}"): drawn.figure for name, drawn in self.figures.items()}
        save_figures(files, force=force, inputs=self._inputs)

    def html(self) -> str:
        """The page's text, with its figures inside."""
        return _TEMPLATE.render(title=self._title, blocks=self._blocks, encoded=_encoded)


def _encoded(figure: Figure) -> str:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the browser sets the text, in fonts of its own
        return base64.b64encode(picture(figure, "svg", _DPI)).decode()
