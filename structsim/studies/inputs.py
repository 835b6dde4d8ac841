"""The files that a study reads, which no output may replace."""

from collections.abc import Iterator
from pathlib import Path

from structsim.excitation.ground import GroundMotion
from structsim.settings import noted_inputs
from structsim.studies.variants import Variants


def input_files(variants: Variants) -> Iterator[Path]:
    """At every point of its sweep, and whether it read them itself or was given what Python had read."""
    study = variants.study
    points = {variants.choices(point, "excitation"): point for point in study.points}
    for excitation in (study.excitation, *(variants.part("excitation", point) for point in points.values())):
        if isinstance(excitation, GroundMotion):  # a record may have found an inventory that no setting names
            for components in excitation.parents:
                for record in components:
                    yield from record.files
    yield from study.structure_files.values()
    yield from noted_inputs()
