"""A MkDocs hook that describes a command's subcommands, on the page whose front matter names it as `command`."""

import html
import inspect
from importlib import import_module
from typing import Any

import typer.main
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import Files
from mkdocs.structure.pages import Page


def on_page_markdown(markdown: str, page: Page, config: MkDocsConfig, files: Files) -> str:
    if "command" not in page.meta:
        return markdown
    program = page.meta["command"]
    group: Any = typer.main.get_command(import_module(f"{program}.cli").app)
    rows = [(f"[`{name}`](#{program}-{name})", _summary(command)) for name, command in group.commands.items()]
    sections = [_section(f"{program} {name}", command) for name, command in group.commands.items()]
    return "\n\n".join([markdown, _table("Command", rows), *sections])


def _summary(command: Any) -> str:
    first_sentence, *_ = " ".join(command.help.split()).split(". ")
    return _as_text(first_sentence.removesuffix(".") + ".")


def _section(name: str, command: Any) -> str:
    context = command.context_class(command, info_name=name)
    usage = " ".join([name, *command.collect_usage_pieces(context)])
    records = filter(None, (parameter.get_help_record(context) for parameter in command.params))
    rows = [(f"`{words}`", _as_text(meaning)) for words, meaning in records]
    description = _as_text(inspect.cleandoc(command.help))
    return "\n\n".join([f"## {name}", description, f"```console\n{usage}\n```", _table("Argument or option", rows)])


def _table(heading: str, rows: list[tuple[str, str]]) -> str:
    lines = [f"| {name} | {' '.join(meaning.split())} |" for name, meaning in rows]
    return "\n".join([f"| {heading} | Meaning |", "|---|---|", *lines])


def _as_text(help_text: str) -> str:
    """Help is plain text, but for what stands between backticks."""
    parts = help_text.split("`")
    marks = {ord(mark): f"\\{mark}" for mark in "*_[]|"}
    parts[::2] = [html.escape(part, quote=False).translate(marks) for part in parts[::2]]
    return "`".join(parts)
