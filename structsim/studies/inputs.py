"""The files that a study reads, which no output may replace."""

from collections.abc import Iterator
from pathlib import Path

from structsim.excitation.base import Excitation
from structsim.excitation.combined import Combined
from structsim.excitation.ground import GroundMotion
from structsim.excitation.stages import Stages
from structsim.settings import noted_inputs
from structsim.studies.variants import Variants


def input_files(variants: Variants) -> Iterator[Path]:
    """At every point of its sweep, and whether it read them itself or was given what Python had read."""
    yield from record_files(variants)
    yield from variants.study.structure_files.values()
    yield from noted_inputs()


def record_files(variants: Variants) -> Iterator[Path]:
    """Those of its earthquake records."""
    study = variants.study
    points = {variants.choices(point, "excitation"): point for point in study.points}
    for load in (study.load, *(variants.part("excitation", point) for point in points.values())):
        for motion in _ground_motions(load):  # a record may have found an inventory that no setting names
            for components in motion.parents:
                for record in components:
                    yield from record.files


def _ground_motions(load: Excitation | Stages) -> Iterator[GroundMotion]:
    if isinstance(load, GroundMotion):
        yield load
    elif isinstance(load, Stages | Combined):
        parts = load.excitations if isinstance(load, Stages) else load.loads
        for part in parts:
            yield from _ground_motions(part)
