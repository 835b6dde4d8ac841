"""A self-contained HTML page of text, tables and figures. All text is escaped."""

import base64
import io
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
from matplotlib.figure import Figure

from structsim.output.files import PathLike, check_output, write_text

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
<figure><img src="data:image/svg+xml;base64,{{ content }}" alt="{{ extra }}">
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


class Page:
    """A page that grows from the top down. `save` writes it."""

    def __init__(self, title: str, inputs: Iterable[PathLike] = ()) -> None:
        """`inputs` are the files that it is made from, which `save` never replaces."""
        self._inputs = list(inputs)
        self._title = title
        self._blocks: list[tuple[str, Any, Any]] = []

    def heading(self, text: str) -> None:
        self._blocks.append(("heading", text, None))

    def text(self, text: str) -> None:
        self._blocks.append(("text", text, None))

    def warning(self, text: str) -> None:
        """Text that stands out, because it limits what the page's figures mean."""
        self._blocks.append(("warning", text, None))

    def table(self, rows: Iterable[Sequence[object]], header: Sequence[str] = ()) -> None:
        """Without a header, the rows are pairs of a name and a value."""
        self._blocks.append(("table", list(rows), header))

    def figure(self, figure: Figure, caption: str) -> None:
        image = io.BytesIO()
        # The browser sets the text, so it can show scripts that matplotlib's font lacks.
        with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure.savefig(image, format="svg", dpi=150, metadata={"Date": None})
        self._blocks.append(("figure", base64.b64encode(image.getvalue()).decode(), caption))

    def save(self, path: PathLike, *, force: bool = False) -> None:
        check_output(Path(path), force=force, inputs=self._inputs)
        write_text(Path(path), self.html())

    def html(self) -> str:
        return _TEMPLATE.render(title=self._title, blocks=self._blocks)
