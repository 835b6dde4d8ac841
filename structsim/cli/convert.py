"""The command that brings in a user's OpenSeesPy model."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import structsim as ss
from structsim.errors import InputError
from structsim.output.terminal import AsJson, Force, print_json, print_table
from structsim.output.words import counted

if TYPE_CHECKING:
    from structsim.conversion.check import Check
    from structsim.conversion.convert import Conversion

_TONNE = 1e3  # kg


def convert(
    script: Annotated[Path, typer.Argument(help="An OpenSeesPy script. It is run, so it must be one that you trust.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The model file to write, such as model.json.")],
    units: Annotated[str, typer.Option(help="The script's force and length: N-m, kN-m, N-mm, kip-in, ...")],
    arguments: Annotated[list[str] | None, typer.Argument(help="The script's own, after --.")] = None,
    floor: Annotated[
        list[str] | None, typer.Option(metavar="N=TAGS", help="A floor's nodes, as 1=3,4. By default they are found.")
    ] = None,
    group: Annotated[
        list[str] | None, typer.Option(metavar="NAME=TAGS", help="A name for some elements, as walls=7,10-19.")
    ] = None,
    up: Annotated[str | None, typer.Option(metavar="y|z", help="The upward axis of a 3D model.")] = None,
    skip: Annotated[int, typer.Option(metavar="N", help="Let the script's first N models run their analyses.")] = 0,
    masses_from_gravity: Annotated[
        bool, typer.Option("--masses-from-gravity", help="For a script without masses: take them from its loads.")
    ] = False,
    opensees: Annotated[bool, typer.Option("--opensees", help="Keep the model off the fast solver.")] = False,
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Run an OpenSeesPy script until its dynamic or pushover analysis, and keep its model for studies."""
    options: dict[str, Any] = {"floors": _tags("--floor", floor), "groups": _tags("--group", group), "up": up}
    options |= {"arguments": arguments or (), "skip": skip, "masses_from_gravity": masses_from_gravity}
    found = ss.convert(script, output, units=units, opensees=opensees, force=force, **options)
    if as_json:
        print_json(_facts(found))
        return
    print(*found.notes, sep="\n")
    print(f"\nWrote {output}: {_size(found)}.")
    if found.fast:
        print("It runs on the fast solver.")
    else:
        print("It runs in OpenSees. What kept it off the fast solver:", *found.reasons, sep="\n  ")
    print()
    _print_check(found.check)


def _tags(option: str, items: list[str] | None) -> dict[str, list[str]] | None:
    named: dict[str, list[str]] = {}
    for item in items or ():
        name, _, tags = item.partition("=")
        if not (name.strip() and tags.strip()):
            raise InputError(f"{option} takes a name and tags, such as {option} 1=3,4; not {item!r}")
        named.setdefault(name.strip(), []).extend(tag.strip() for tag in tags.split(","))
    return named or None


def _size(found: "Conversion") -> str:
    """In SI, so that a wrong unit shows."""
    assembly = found.structure.assembly
    assert assembly.coordinates is not None
    heights = assembly.coordinates[:, assembly.up]
    along = [assembly.dofs % 6 == axis for axis in range(3)]
    mass = max(assembly.mass[own][:, own].sum() for own in along)
    counts = {"node": len(assembly.nodes), "member": len(assembly.members), "floor": len(assembly.levels)}
    words = [counted(count, name) for name, count in counts.items()]
    return ", ".join([*words, f"{heights.max() - heights.min():.4g} m tall", f"{mass / _TONNE:.5g} t"])


def _print_check(check: "Check") -> None:
    from structsim.conversion.check import PERIOD_TOLERANCE

    is_softened = check.unloaded_difference is not None and abs(check.period_differences).max() > PERIOD_TOLERANCE
    remark = " (cracked; uncracked)" if is_softened else ""
    rows = [["", "script", "converted", "difference"]]
    for mode, (theirs, ours) in enumerate(zip(check.script_periods, check.periods, strict=True), start=1):
        rows.append([f"period {mode}, s{remark}", f"{theirs:.5g}", f"{ours:.5g}", f"{ours / theirs - 1:+.2%}"])
    if check.status == "ok":
        peaks = f"{check.script_peak:.5g}", f"{check.peak:.5g}", f"{check.peak_difference:+.2%}"
        rows.append([f"peak at node {check.place}, m", *peaks])
        rows.append(["whole history, RMS", "", "", f"{check.history_difference:.2%}"])
    print_table(rows)
    if check.yielded is not None:
        print(f"Members that yielded in that history: {check.yielded}.")
    if check.status == "ok" and check.completed < 1:
        print(f"The script's own model converged through {check.completed:.0%} of the history, which was compared.")
    if is_softened:
        print(
            "Our periods are those of members that gravity has not yet cracked or softened; runs include that.\n"
            f"Before gravity, the periods differ by {check.unloaded_difference:.2%}."
        )


def _facts(found: "Conversion") -> dict[str, Any]:
    check = found.check
    numbers = {name: getattr(check, name) for name in ("script_peak", "peak", "peak_difference", "history_difference")}
    return {
        "stopped": found.stopped,
        "fast": found.fast,
        "reasons": found.reasons,
        "notes": found.notes,
        "script_periods": check.script_periods.tolist(),
        "periods": [period for period in check.periods.tolist() if math.isfinite(period)],
        "unloaded_difference": check.unloaded_difference,
        **{name: value if math.isfinite(value) else None for name, value in numbers.items()},
        "yielded": check.yielded,
        "faults": check.faults,
    }
