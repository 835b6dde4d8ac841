"""Say beforehand how long a long job will take."""

import math

from structsim.output import terminal
from structsim.studies.plan import Plan

_MANY_RUNS = 200  # from here, a job may be long enough to be worth a timed trial
_MANY_DOFS = 200  # the same, for a single run in OpenSees
_LONG = 20  # s; a shorter job is over before a forecast would help
_UNITS = {"days": 86400, "hours": 3600, "minutes": 60}


def forecast(plan: Plan, runs: int, slots: int, *, progress: bool) -> None:
    """A large model in OpenSees gets one even without `progress`, since it can take days."""
    in_opensees = plan.study.in_opensees and plan.study.healthy.size > _MANY_DOFS
    may_be_long = plan.time_stepping or runs >= _MANY_RUNS
    if not (in_opensees or (progress and may_be_long)):
        return
    trial = plan.trial()
    if trial is None:
        return
    if plan.time_stepping:  # a batch costs much the same, however full it is
        batches = sum(1 for _ in plan.tasks(range(runs), slots))
        runs_in_turn = trial.batch * math.ceil(batches / slots)
    else:
        runs_in_turn = math.ceil(runs / slots)
    seconds = trial.seconds() * runs_in_turn
    if seconds > _LONG:
        megabytes = len(plan.runs) * plan.layout.run_bytes / 1e6
        more = ", and longer if members yield" if plan.study.healthy.nonlinear else ""
        terminal.note(f"This will take about {_in_words(seconds)}{more}. The file will be {megabytes:,.1f} MB.")


def _in_words(seconds: float) -> str:
    """In the largest unit of which it is over two."""
    for unit, size in _UNITS.items():
        if seconds > 2 * size:
            return f"{seconds / size:.0f} {unit}"
    return f"{seconds:.0f} s"
