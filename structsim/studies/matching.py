"""Whether a dataset holds a study or a part of it, and where its runs belong."""

import dataclasses

import numpy as np

from structsim.dataset.additions import DROPPED
from structsim.dataset.format import PENDING, RESULTS_VERSION
from structsim.dataset.reader import Dataset
from structsim.errors import InputError
from structsim.studies.cases import Run
from structsim.studies.identity import Identity, first_digests
from structsim.studies.plan import Plan
from structsim.studies.study import without_folders
from structsim.studies.sweep import places

_SAME_PLACE = 1e-9  # m


def rows_in_plan(old: Dataset, plan: Plan) -> list[int]:
    """Each old row's place in the plan. A file of another study, or of a larger one, raises InputError.

    A pending run that the plan lacks is DROPPED, so that an extension which was begun by mistake can be taken back.
    """
    _check_same_study(old, plan)
    runs = _runs_in_plan(old, plan)
    row_of = {run: row for row, run in enumerate(plan.runs)}
    ended = [run for run, status in zip(runs, old.status, strict=True) if status != PENDING]
    if extra := [run for run in ended if run not in row_of]:
        message = f"{old.path} holds {len(extra)} runs that this study does not have"
        if "runs" not in plan.study.model_fields_set and all(run._replace(number=0) in row_of for run in extra):
            message += f"; runs = {max(run.number for run in extra) + 1} would keep them"
        raise InputError(message)
    _check_same_design(old, plan, runs)
    return [row_of.get(run, DROPPED) for run in runs]


def _check_same_study(old: Dataset, plan: Plan) -> None:
    if old.results_version > RESULTS_VERSION:
        raise InputError(f"{old.path} holds the results of a later release, so upgrade structsim to continue it")
    if not old.study:
        raise InputError(f"{old.path} holds measured runs, and no study")
    begun = set(old.scenario[old.status != PENDING])
    scenarios = {
        name: damage
        for name, damage in old.study.get("scenarios", {}).items()
        if name in begun or name in plan.study.scenarios
    }
    earlier = Identity({**old.study, "scenarios": scenarios}, old.digests, "openseespy" in old.versions)
    if old.results_version > 1:
        if key := plan.identity.difference_from(earlier):
            raise InputError(f"{old.path} holds another study: {key} differs")
        return
    key = dataclasses.replace(plan.identity, digests=first_digests(plan.cases.variants)).difference_from(earlier)
    if key or not _same_geometry(old, plan):
        raise InputError(
            f"{old.path} comes from an earlier release, and cannot be shown to hold this study: {key or 'structure'} "
            "differs. Its results have an older meaning, so the study must be generated anew"
        )


def _same_geometry(old: Dataset, plan: Plan) -> bool:
    """The first digests leave out the coordinates. The file's drawing has them, or else its [structure] table."""
    now = plan.layout.known.get("node_position")
    if now is None or "node_position" not in old:
        return bool(without_folders(old.study.get("structure")) == plan.identity.study["structure"])
    before = old["node_position"]
    return before.shape == now.shape and np.allclose(before, now, rtol=0, atol=_SAME_PLACE)


def _runs_in_plan(old: Dataset, plan: Plan) -> list[Run]:
    """The old runs, with their points numbered as in the plan, or -1 where it lacks their swept values."""
    lists = {key: labels for key, labels in old.study.get("sweep", {}).items() if isinstance(labels, list)}
    point_of = {frozenset(plan.cases.swept(point).items()): point for point in plan.study.points}
    old_points = old["point"].tolist()
    new_point = {}
    for point in set(old_points):
        values = frozenset((key, lists[key][place]) for key, place in places(lists, point).items())
        new_point[point] = point_of.get(values, -1)
    stages = old["stage"].tolist() if "stages" in old.study else [0] * len(old)
    identities = zip(old.scenario, old_points, old["number"].tolist(), stages, strict=True)
    return [Run(scenario, new_point[point], number, stage) for scenario, point, number, stage in identities]


def _check_same_design(old: Dataset, plan: Plan, runs: list[Run]) -> None:
    """Each draw of a Latin hypercube depends on how many there are."""
    study = plan.study
    if not (study.vary and study.vary.sampling == "latin-hypercube"):
        return
    sizes: dict[str, int] = {}
    for run in runs:
        sizes[run.scenario] = max(sizes.get(run.scenario, 0), run.number + 1)
    grown = any(study.counts.get(scenario, size) != size for scenario, size in sizes.items())
    if study.sweep and study.sweep.same_excitation:  # one design serves all scenarios
        grown |= max(sizes.values()) != max(study.counts.values())
    if grown:
        raise InputError(f'{old.path} holds a Latin hypercube, which cannot grow or shrink; sampling = "sobol" can')
