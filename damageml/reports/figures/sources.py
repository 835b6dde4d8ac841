"""Scores, from whatever the user holds."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from damageml.persistence.folder import METRICS
from damageml.tasks.base import Metrics
from structsim.errors import InputError


def metrics_of(scores: Any, key: str, holders: str) -> Metrics:
    """From a `Training`, its metrics, its folder or its metrics.json. `holders` says which scores have that key."""
    metrics = _read(Path(scores)) if isinstance(scores, str | os.PathLike) else getattr(scores, "metrics", scores)
    if not isinstance(metrics, Mapping):
        raise InputError("give what train or evaluate returned, or the folder that train wrote")
    if not metrics.get(key):
        raise InputError(
            f'these scores have no "{key}" to draw. It comes from {holders}; '
            "if an earlier release saved them, train or evaluate again"
        )
    return dict(metrics)


def _read(path: Path) -> Any:
    file = path / METRICS if path.is_dir() else path
    try:
        return json.loads(file.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{file} cannot be read as a training's scores ({error})") from None
