"""Where a command writes its report: as a page, as a folder of figures, or both. This loads no matplotlib."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from structsim.errors import InputError
from structsim.output.files import PathLike, check_output, check_writable

if TYPE_CHECKING:
    from structsim.output.page import Page

FORMATS = "pdf", "svg", "png"

Figures = Annotated[
    Path | None,
    typer.Option("--figures", metavar="DIR", help="Write each of the report's figures, with its numbers as CSV."),
]
FigureFormat = Annotated[str, typer.Option("--figure-format", metavar="pdf|svg|png", help="Of those figures.")]


class ReportFiles:
    """It refuses bad outputs when it is made, which is before any work. It is false if nothing was asked for."""

    def __init__(
        self,
        page: Path | None,
        figures: Path | None,
        figure_format: str,
        *,
        force: bool,
        inputs: Iterable[PathLike] = (),
        others: Iterable[Path | None] = (),
    ) -> None:
        """`others` are the command's other output files."""
        self._page = page
        self._figures = figures
        self._format = checked_format(figure_format)
        self._force = force
        inputs = list(inputs)
        outputs = [path for path in (page, *others) if path]
        self._protected = [*inputs, *outputs]
        if page:
            check_output(page, force=force, inputs=inputs)
            check_writable(page)
        if figures:
            self._check_folder(figures, outputs)

    def _check_folder(self, folder: Path, outputs: list[Path]) -> None:
        """The figures' names depend on the results, so any file of their format counts as in the way."""
        for place in (folder, *folder.parents):
            if (place.exists() and not place.is_dir()) or place.resolve() in map(Path.resolve, outputs):
                raise InputError(f"{place} is a file or another output, where the figures need a folder")
        if not self._force and any(folder.glob(f"*.{self._format}")):
            raise InputError(
                f"{folder} already holds {self._format.upper()} files; choose another folder, or let the figures "
                "replace those of their names with --force (force=True in Python)"
            )

    def __bool__(self) -> bool:
        return bool(self._page or self._figures)

    def write(self, page: "Page") -> None:
        if self._page:
            page.save(self._page, force=self._force)
        if self._figures:
            page.protect(self._protected)
            page.save_figures(self._figures, self._format, force=self._force)


def checked_format(name: str) -> str:
    if name.lower() not in FORMATS:
        raise InputError(f"figures can be pdf, svg or png, not {name!r}")
    return name.lower()


def written(page: Path | None, figures: Path | None) -> list[str]:
    """Lines that say where the report is."""
    return [f"{title}: {path}" for title, path in (("Report", page), ("Figures", figures)) if path]
