"""The fitted values as a study's keys, and the study's file with those keys changed."""

import os
import textwrap
from collections.abc import Collection, Mapping, MutableMapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tomlkit
from tomlkit.items import AoT, InlineTable

from structsim.arrays import Array
from structsim.calibration.damping import FittedDamping, log_moments
from structsim.calibration.parameters import DAMPING
from structsim.distributions import Distribution
from structsim.model.damping import Rayleigh
from structsim.model.structure import Structure
from structsim.settings import files_at, path_from
from structsim.studies.keys import NAMED_FACTORS, joined_key, replaced, split_key, target
from structsim.studies.study import Study
from structsim.studies.vary import Correlation, is_distribution

_DIGITS = 6  # significant, of a written value; a frequency is then right to a millionth
_DECIMALS = 6  # of a correlation. Those near 1 need them, since what the data determine is in the difference
_TAIL = 5.0  # deviations, a little past where draws stop
_STAMP = "# Calibrated: "  # begins each line of the comment that an earlier calibration left
_COMMENT_WIDTH = 100
_WITH_PATHS = "based_on", "structure", "excitation", "stages", "sweep"


@dataclass(frozen=True, eq=False)
class Update:
    """What a calibration changes in a study. `covariance` is of the logarithms of `values`, or None for no draws."""

    study: Study
    values: Mapping[str, float]
    covariance: Array | None
    damping: FittedDamping | None

    def applied_to(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """The study's keys with the fitted values, and with their uncertainty in [vary]."""
        changed = dict(keys)
        for key, value in self.values.items():
            changed = replaced(changed, split_key(key), _rounded(value))
        if self.damping:
            changed["structure"] = self._with_damping(changed["structure"], self.damping)
        changed["vary"] = self._vary(changed.get("vary") or {})
        return changed

    @staticmethod
    def _with_damping(structure: Any, fitted: FittedDamping) -> Any:
        damping: Any = _rounded(fitted.ratio)
        if isinstance(fitted.damping, Rayleigh):
            damping = fitted.damping.model_dump(mode="json", exclude_none=True) | {"ratio": damping}
        return structure.with_damping(damping) if isinstance(structure, Structure) else structure | {DAMPING: damping}

    def _vary(self, table: Mapping[str, Any]) -> dict[str, Any]:
        """The study's own draws stay, except those of the fitted keys. A swept key is not drawn."""
        swept = {target(key) for key in self.study.sweep.values} if self.study.sweep else set()
        draws = {key: draw for key, draw in self._draws().items() if target(key) not in swept}
        replaced_targets = {target(key) for key in (*self.values, *draws)}
        vary = _without({key: value for key, value in table.items() if key != "correlations"}, replaced_targets)
        for key, (median, spread) in draws.items():
            path = split_key(key)
            distribution = {"lognormal": [_rounded(median), _rounded(spread)]}
            vary = replaced(vary, path if path[0] in NAMED_FACTORS else [key], distribution)

        earlier = self.study.vary.correlations if self.study.vary else None
        groups = [_correlation(group.keys, group.matrix, replaced_targets) for group in earlier or ()]
        if self.covariance is not None:
            groups.append(_correlation(list(self.values), self.covariance, swept))
        correlations = [group for group in groups if group]
        return vary | {"correlations": correlations} if correlations else vary

    def _draws(self) -> dict[str, tuple[float, float]]:
        """Each drawn key's median, and the deviation of its logarithm."""
        draws = {}
        if self.covariance is not None:
            for place, (key, value) in enumerate(self.values.items()):
                draws[key] = value, float(np.sqrt(self.covariance[place, place]))
        damping_spread = self._damping_spread(self.damping) if self.damping else 0
        if self.damping and damping_spread:
            draws[DAMPING] = self.damping.ratio, damping_spread
        return draws

    def _damping_spread(self, fitted: FittedDamping) -> float:
        """Where the study varies the damping from run to run, that goes on around the fitted ratio."""
        varied: Mapping[str, Distribution] = self.study.vary.values if self.study.vary else {}
        own = [log_moments(distribution)[1] for key, distribution in varied.items() if target(key) == (DAMPING,)]
        uncertainty = 0 if self.covariance is None else fitted.spread
        under_critical = -np.log(fitted.ratio) / _TAIL
        return float(min(np.linalg.norm([uncertainty, *own]), under_critical))


def _rounded(value: float) -> float:
    return float(f"{value:.{_DIGITS}g}")


def _without(table: Mapping[str, Any], targets: Collection[tuple[str, ...]], outer: str = "") -> dict[str, Any]:
    """A [vary] table without the keys that set these targets, however it nests them."""
    kept = {}
    for name, value in table.items():
        key = joined_key(outer, name) if outer in NAMED_FACTORS else f"{outer}.{name}".removeprefix(".")
        if is_distribution(value):
            if target(key) not in targets:
                kept[name] = value
        elif inner := _without(value, targets, key):
            kept[name] = inner
    return kept


def _correlation(
    keys: Sequence[str], covariance: Array, left_out: Collection[tuple[str, ...]]
) -> dict[str, Any] | None:
    """A table of [[vary.correlations]], unless fewer than two keys remain."""
    kept = [place for place, key in enumerate(keys) if target(key) not in left_out]
    if len(kept) < 2:
        return None
    spreads = np.sqrt(np.diagonal(covariance))
    matrix = covariance / np.outer(spreads, spreads)
    remaining = matrix[np.ix_(kept, kept)].round(_DECIMALS)
    return Correlation.of([keys[place] for place in kept], remaining).model_dump(mode="json")


@dataclass(frozen=True)
class StudyFile:
    """A study's text, the folder that its paths count from, and the files that it reads."""

    text: str
    folder: Path
    reads: frozenset[Path]

    def rewritten(self, update: Update, new_folder: Path, verdict: str) -> str:
        """The text for a file in another folder. Whatever the update leaves alone stays as the user wrote it."""
        lines = [line for line in self.text.splitlines() if not line.startswith(_STAMP)]
        document = tomlkit.parse("\n".join(lines) + "\n")
        keys = update.applied_to(document.unwrap())
        if new_folder.resolve() != self.folder.resolve():
            keys |= {part: self._moved(keys[part], new_folder) for part in _WITH_PATHS if part in keys}
        _bring_in_line(document, keys)
        comment = textwrap.wrap(verdict, _COMMENT_WIDTH, initial_indent=_STAMP, subsequent_indent=_STAMP)
        return "\n".join([*comment, tomlkit.dumps(document)])

    def _moved(self, value: Any, new_folder: Path) -> Any:
        """Nested settings, with each relative path to a file that the study reads counted from a new folder."""
        if isinstance(value, dict):
            return {key: item if key == "kind" else self._moved(item, new_folder) for key, item in value.items()}
        if isinstance(value, list):
            return [self._moved(item, new_folder) for item in value]
        if not isinstance(value, str) or not value or path_from(Path(), Path(value)).is_absolute():
            return value
        path = self.folder / value
        if self.reads.isdisjoint(file.resolve() for file in files_at(path)):
            return value
        path = path.parent.resolve() / path.name
        if path.anchor != new_folder.resolve().anchor:  # no relative path leads to another drive
            return path.as_posix()
        return Path(os.path.relpath(path, new_folder.resolve())).as_posix()


def _bring_in_line(table: MutableMapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Change a table of a document, in place, where it differs from some plain data."""
    for key in table.keys() - wanted.keys():
        del table[key]
    for key, value in wanted.items():
        current: Any = table.get(key)
        if current == value:
            continue
        if isinstance(current, MutableMapping) and isinstance(value, dict) and not _is_draw(value):
            _bring_in_line(current, value)
        elif isinstance(current, AoT) and key != "correlations":
            for item, wanted_item in zip(current, value, strict=True):
                _bring_in_line(item, wanted_item)
        else:
            table[key] = _item(key, value, inline=isinstance(table, InlineTable))


def _is_draw(table: Mapping[str, Any]) -> bool:
    return table.keys() == {"lognormal"}


def _a_line_each(items: Sequence[Any]) -> Any:
    array = tomlkit.array()
    array.extend(items)
    return array.multiline(True)


def _item(key: str, value: Any, *, inline: bool) -> Any:
    """Plain data, laid out as the bundled studies are."""
    if key == "correlations" and not inline:
        tables = tomlkit.aot()
        for correlation in value:
            keys = [tomlkit.string(key, literal="'" not in key) for key in correlation["keys"]]  # they hold quotes
            tables.append({"keys": _a_line_each(keys), "rows": _a_line_each(correlation["rows"])})
        return tables
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(_item("", item, inline=True) for item in value)
        return array
    if not isinstance(value, dict):
        return value
    has_heading = key in ("vary", *NAMED_FACTORS) and not inline
    table = tomlkit.table() if has_heading else tomlkit.inline_table()
    _bring_in_line(table, value)
    return table
