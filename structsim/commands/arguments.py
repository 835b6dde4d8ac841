"""Reading an OpenSees command: some values by their place, and then options that start with a dash."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from structsim.commands.allowed import Command

_FIBRES = "patch", "layer", "fiber"  # they belong to the section before them
_DEFINED = "uniaxialMaterial", "nDMaterial", "section", "beamIntegration", "geomTransf"


class Arguments(NamedTuple):
    values: list[Any]
    options: dict[str, list[Any]]  # by flag, with its dash


def is_flag(argument: Any) -> bool:
    return isinstance(argument, str) and argument.startswith("-")


def split(arguments: Sequence[Any]) -> Arguments:
    found = Arguments([], {})
    current = found.values
    for argument in arguments:
        if is_flag(argument):
            current = found.options.setdefault(argument, [])
        else:
            current.append(argument)
    return found


def chosen_tags(options: dict[str, list[Any]], listed: str, span: str, known: Collection[int]) -> list[int]:
    """The tags that exist, among those of one option and those in the range of another."""
    tags = [tag for tag in options.get(listed, ()) if tag in known]
    if span in options:
        first, last = options[span]
        tags += [tag for tag in known if first <= tag <= last]
    return tags


def named(commands: Iterable[Command], *names: str) -> Iterator[Command]:
    return (command for command in commands if command[0] in names)


def definitions(commands: Iterable[Command]) -> dict[tuple[str, int], list[Command]]:
    """Each material, section, integration and transformation by its command and tag. A section's fibres follow it."""
    found: dict[tuple[str, int], list[Command]] = {}
    section: list[Command] = []
    for command in commands:
        name = command[0]
        if name in _DEFINED:
            found[name, command[2]] = [command]
            if name == "section":
                section = found[name, command[2]]
        elif name in _FIBRES:
            section.append(command)
    return found


def node_masses(commands: Iterable[Command]) -> dict[int, list[float]]:
    """By tag, and for each DOF. A `mass` takes the place of any before it."""
    masses = {}
    for name, tag, *arguments in named(commands, "node", "mass"):
        masses[tag] = arguments if name == "mass" else split(arguments).options.get("-mass", [])
    return masses


def dimensions(commands: Iterable[Command]) -> int:
    """1, 2 or 3."""
    for command in named(commands, "model"):
        return int(split(command).options["-ndm"][0])
    return 0
