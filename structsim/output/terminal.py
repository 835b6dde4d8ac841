"""What the two commands share: exit statuses, progress and plain tables."""

import atexit
import gc
import io
import json
import sys
import tomllib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from structsim.errors import InputError

_ALLOCATIONS = 300_000  # between two garbage collections, where Python's default is 700
_BAD_INPUT = 2  # the exit status

Force = Annotated[bool, typer.Option("--force", help="Replace an existing output.")]
MeasuredRate = Annotated[float | None, typer.Option("--rate", metavar="HZ", help="Of files without a column of times.")]
MeasuredUnits = Annotated[
    str | None, typer.Option("--units", help="Of files that do not state them: g, m/s2, ..., or unknown.")
]
ChannelMap = Annotated[
    Path | None, typer.Option("--map", metavar="FILE", help="A TOML file that ties columns to channels.")
]
Variable = Annotated[str | None, typer.Option(help="The sheet or variable to read, of files that hold several.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def application(summary: str) -> typer.Typer:
    """A command with plain help, and with --version."""
    app = typer.Typer(
        help=summary,
        context_settings={"help_option_names": ["--help", "-h"]},
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )

    @app.callback()
    def options(
        version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
    ) -> None:
        pass

    return app


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("structsim"))
        raise typer.Exit


def run(app: typer.Typer) -> None:
    """Run a command. Bad input ends it with one message and status 2."""
    # Loading the numerical libraries makes many objects and no garbage. Collecting as usual, and once more at exit,
    # would add a third to the start-up time.
    gc.set_threshold(_ALLOCATIONS)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a console need not have every letter of a user's names
    try:
        app()
    except InputError as error:
        note(f"error: {error}")
        sys.exit(_BAD_INPUT)
    except OSError as error:
        note(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
        sys.exit(_BAD_INPUT)


def toml_value(text: str) -> Any:
    """The value of a --set option."""
    try:
        return tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        return text.strip()  # a shell has usually taken the quotes off a word


def note(text: str) -> None:
    """Say something that is not the command's result."""
    print(text, file=sys.stderr)


def print_file(text: str) -> None:
    """Print what is meant to be redirected into a file: in UTF-8 and with its own line ends, on every system."""
    typer.echo(text.encode(), nl=False)


def print_json(content: Any) -> None:
    print(json.dumps(content, indent=2, allow_nan=False))


def print_table(rows: Iterable[Sequence[object]]) -> None:
    print(table_text(rows))


def table_text(rows: Iterable[Sequence[object]]) -> str:
    """Columns lined up, the first to the left. Users' names are given as they are, and never cut short."""
    cells = [[str(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]) for first, *rest in cells)
    return "\n".join(line.rstrip() for line in lines)


@contextmanager
def progress(label: str, total: int, *, shown: bool = True) -> Iterator[Callable[[int], None]]:
    """A bar on standard error. Call what this yields with each amount done."""
    if not shown:
        yield lambda _: None
        return
    from rich import progress as bars
    from rich.console import Console

    columns = label, bars.BarColumn(), bars.MofNCompleteColumn(), bars.TimeRemainingColumn(elapsed_when_finished=True)
    with bars.Progress(*columns, console=Console(stderr=True), refresh_per_second=4, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=total)
        try:
            yield lambda done: bar.advance(task, done)
        except (InputError, OSError):
            bar.update(task, visible=False)  # so that the message stands alone
            bar.console.quiet = not bar.console.is_terminal
            raise
