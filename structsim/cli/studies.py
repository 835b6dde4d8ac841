"""The commands that take a study."""

import os
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import structsim as ss
from structsim.errors import unknown, within
from structsim.output.files import check_output, write_text
from structsim.output.terminal import AsJson, Force, note, print_file, print_json, print_table
from structsim.studies.loading import bundled_names, bundled_path, load_structures

if TYPE_CHECKING:
    from structsim.model.participation import Participation

_REASONS = 5  # for failures, in a message; each may name what its run drew, so there can be very many
_NAMES = ", ".join(bundled_names())
Study = Annotated[str, typer.Argument(metavar="STUDY", help=f"A study file, a dataset, or a bundled study: {_NAMES}.")]
Overrides = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Override a dotted key. Repeat it for more.")
]
Scenario = Annotated[str | None, typer.Option(help="Take the structure in this scenario, not undamaged.")]


def structure_in(study: "ss.Study", scenario: str | None) -> "ss.Structure":
    if scenario and scenario not in study.states:
        raise unknown("scenario", scenario, study.states)
    return study.states[scenario] if scenario else study.healthy


def init(
    study: Annotated[str, typer.Argument(metavar="STUDY", help=f"One of: {_NAMES}.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Write it here instead.")] = None,
    force: Force = False,
) -> None:
    """Print a bundled study, commented and ready to edit."""
    template = bundled_path(study)
    text = template.read_text(encoding="utf-8")
    if output is None:
        print_file(text)
    else:
        check_output(output, force=force, inputs=(template,))
        write_text(output, text)


def modes(
    study: Study,
    overrides: Overrides = None,
    participation: Annotated[
        bool, typer.Option("--participation", help="Add periods, and the share of the mass that each mode moves.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Print each scenario's natural frequencies in Hz. --set modes=N gives more."""
    loaded = load_structures(study, overrides or ())
    if participation:
        with within(study):
            shares = {name: ss.participation(state, loaded.modes) for name, state in loaded.states.items()}
        _print_participation(shares, as_json=as_json)
        return
    with within(study):
        found = {name: state.modes(loaded.modes).frequencies.tolist() for name, state in loaded.states.items()}
    if as_json:
        print_json(found)
    else:
        rows = enumerate(zip(*found.values(), strict=False), start=1)
        print_table([("mode", *found), *((mode, *(f"{value:.4f}" for value in row)) for mode, row in rows)])


def _print_participation(scenarios: dict[str, "Participation"], *, as_json: bool) -> None:
    if as_json:
        print_json({name: _participation_facts(found) for name, found in scenarios.items()})
        return
    for name, found in scenarios.items():
        rows: list[tuple[Any, ...]] = [(name, "Hz", "s", *(f"mass in {axis}" for axis in found.directions))]
        for mode, (frequency, shares) in enumerate(zip(found.frequencies, found.shares.T, strict=True), start=1):
            rows.append((f"mode {mode}", f"{frequency:.4f}", f"{1 / frequency:.4f}", *map("{:.1%}".format, shares)))
        rows.append(("in all", "", "", *map("{:.1%}".format, found.shares.sum(axis=1))))
        print_table(rows)
        print()


def _participation_facts(found: "Participation") -> dict[str, Any]:
    facts: dict[str, Any] = {"frequencies": found.frequencies.tolist()}
    for name in ("factors", "shares", "total_mass"):
        facts[name] = dict(zip(found.directions, getattr(found, name).tolist(), strict=True))
    return facts


def members(study: Study, overrides: Overrides = None, as_json: AsJson = False) -> None:
    """List the names that a study can use: members, groups, locations, patterns, nodes, floors and shakers."""
    structure = load_structures(study, overrides or ()).healthy
    locations = {name: [structure.members[k] for k in numbers] for name, numbers in structure.locations.items()}
    sets: dict[str, Any] = {"groups": structure.groups, "locations": locations}
    lists = {
        "members": structure.members,
        "patterns": list(structure.patterns),
        "nodes": structure.assembly.nodes,
        "dampers": [damper.name for damper in structure.frame.dampers] if structure.frame else [],
        "floors": list(structure.assembly.floors),
        "shakers": list(structure.shakers),
    }
    if as_json:
        print_json(lists | sets)
        return
    print(f"{structure.name}: {structure.size} DOF")
    for title, named in sets.items():
        if named:
            print()
            print_table([(title, "members"), *((f"  {name}", len(content)) for name, content in named.items())])
    for title, names in lists.items():
        if names:
            separator = "\n  " if title == "members" else ", "
            print(f"\n{title}\n  {separator.join(map(str, names))}")


def export(
    study: Study,
    output: Annotated[Path, typer.Option("--output", "-o", help="The Python script to write.")],
    scenario: Scenario = None,
    overrides: Overrides = None,
    force: Force = False,
) -> None:
    """Write a study's structure as a stand-alone OpenSeesPy script."""
    from structsim.studies.inputs import input_files
    from structsim.studies.variants import Variants

    loaded = load_structures(study, overrides or ())
    check_output(output, force=force, inputs=input_files(Variants(loaded)))
    with within(study):
        ss.export_opensees(structure_in(loaded, scenario), output, force=force)


def generate(
    study: Study,
    output: Annotated[Path, typer.Option("--output", "-o", help="The dataset to write, resume or extend.")],
    overrides: Overrides = None,
    workers: Annotated[int | None, typer.Option(help="How many runs at a time. The default is one a core.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    verify: Annotated[int, typer.Option(metavar="N", help="Repeat N runs in OpenSees, and store the differences.")] = 0,
    records: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Where the earthquake records are that a dataset names.")
    ] = None,
    force: Force = False,
) -> None:
    """Run a study, and write its dataset. A dataset holds its own study, so it can be made again."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the runner uses no others, and they would spin as it starts
    from structsim.dataset.summary import verification_table

    check_output(output, force=True, inputs=(study,))
    loaded = ss.load_study(study, overrides or (), records=records)
    with within(study):
        done = ss.generate(loaded, output, workers=workers, client=scheduler, verify=verify, force=force, progress=True)
    kept = done.runs - done.computed
    print(
        f"{output}: {done.runs} {'run' if done.runs == 1 else 'runs'}"
        + (f", of which {kept} were already there" if kept else "")
    )
    if verify:
        print_table(verification_table(done.verification))
    for phrase, count in done.warnings.items():
        note(f"warning in {count} of {done.runs} runs: {phrase}")
    with ss.open_dataset(output) as data:
        collapses = data.collapses
    for reason, count in collapses.items():
        print(f"{count} of {done.runs} runs collapsed{reason.removeprefix('it collapsed')}")
    failures = Counter(done.failures) - Counter(collapses)
    for reason, count in failures.most_common(_REASONS):
        note(f"{count} of {done.runs} runs failed: {reason}")
    if len(failures) > _REASONS:
        note(f"{failures.total()} failed in all; `structsim info` lists every reason")
    if failures.total() == done.runs:
        raise typer.Exit(1)
