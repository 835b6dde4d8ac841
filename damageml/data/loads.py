"""Which runs of a dataset repeat one prescribed load: an impact, a sine sweep or a force history.

Such a load is the same in every run, so its runs say nothing about any other load, however noisy they are.
"""

import hashlib
import json
from typing import Any, NamedTuple

import numpy as np

from structsim.arrays import Array
from structsim.dataset.reader import Dataset

_PRESCRIBED = ("impact", "sweep", "force")
_LEVELS = ("peak", "amplitude")  # these only scale a load, and no detector depends on a window's level
# Sensor noise from which two runs of one load count as separate measurements, and not as copies: 1%, or 40 dB.
_LEAST_NOISE = 0.01
_HIGHEST_SNR = 40.0


class PrescribedLoads(NamedTuple):
    """Each field has a value for every run."""

    prescribed: Array  # whether its load is prescribed
    load: Array  # equal for the runs of one load
    repeat: Array  # equal for runs that are the same measurement, in this file or in another
    noisy: Array  # whether it has enough sensor noise to be more than a copy


def prescribed_loads(data: Dataset) -> PrescribedLoads | None:
    """None if no run has a prescribed load."""
    excitations = _tables_of_runs(data, "excitation")
    prescribed = np.array([table.get("kind") in _PRESCRIBED for table in excitations], bool)
    if not prescribed.any():
        return None
    load = data.group.copy()
    load[prescribed] = _load_numbers(data, excitations, prescribed)
    noisy = np.array([_is_noisy(table) for table in _tables_of_runs(data, "recording")])
    return PrescribedLoads(prescribed, load, _repeat_numbers(data), noisy)


def _tables_of_runs(data: Dataset, part: str) -> list[dict[str, Any]]:
    """One table of the study, as each run has it after what is swept and varied."""
    stated = data.study.get(part)
    common = stated if isinstance(stated, dict) else {}
    keys = [key for key in (*data.swept, *data.varied) if key.partition(".")[0] == part]
    if not keys:
        return [common] * len(data)
    tables = [dict(common) for _ in range(len(data))]
    for key in keys:
        for table, value in zip(tables, data[key].tolist(), strict=True):
            if key == part:  # the whole table is swept, and is stored as JSON
                table.update(_parsed_table(value))
            else:
                table[key.partition(".")[2]] = value
    return tables


def _parsed_table(text: str) -> dict[str, Any]:
    try:
        return dict(json.loads(text))
    except (ValueError, TypeError):
        return {"name": text}


def _load_numbers(data: Dataset, excitations: list[dict[str, Any]], prescribed: Array) -> Array:
    """The stored groups, where they keep each load whole. Files up to release 0.2 give each noisy repeat its own."""
    content = json.loads(data.attributes.get("digests", "{}")).get("excitation")
    described = []
    for row in np.flatnonzero(prescribed):
        shape = {key: value for key, value in excitations[row].items() if key not in _LEVELS}
        described.append(_number(shape, content))
    stored = data.group[prescribed]
    pairs = set(zip(described, stored.tolist(), strict=True))
    return stored if len(pairs) == len(set(described)) else np.array(described)


def _repeat_numbers(data: Dataset) -> Array:
    """From what seeds a run. They equal the groups of files up to release 0.2, which saved detectors remember."""
    seed = data.study.get("seed")
    numbers = data["number"].tolist()
    if data.study.get("sweep", {}).get("same_excitation"):
        return np.array([_number(seed, number) for number in numbers])
    swept = {key: data[key].tolist() for key in data.swept}
    points = [{key: values[row] for key, values in swept.items()} for row in range(len(data))]
    return np.array([_number(seed, *run) for run in zip(data.scenario, points, numbers, strict=True)])


def _is_noisy(recording: dict[str, Any]) -> bool:
    snr = recording.get("snr")
    return float(recording.get("noise", 0)) >= _LEAST_NOISE or (snr is not None and float(snr) <= _HIGHEST_SNR)


def _number(*parts: object) -> int:
    """A hash of 48 bits, as a dataset's groups are."""
    digest = hashlib.blake2b(json.dumps(parts, sort_keys=True).encode(), digest_size=16).digest()
    return int.from_bytes(digest[:6])
