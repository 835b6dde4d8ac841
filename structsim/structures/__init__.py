"""Ready-made structures, and loaders for the user's own. A study's [structure] table calls these by `kind`."""

from collections.abc import Callable

from structsim.model.structure import Structure
from structsim.structures.benchmark import asce
from structsim.structures.converted.loading import model
from structsim.structures.from_matrices import matrices
from structsim.structures.from_tables import tables
from structsim.structures.girder_bridge import bridge
from structsim.structures.laboratory import lab
from structsim.structures.live_opensees import from_opensees
from structsim.structures.matrix_files import save_matrices
from structsim.structures.mega_sub import tower
from structsim.structures.regular import frame
from structsim.structures.sac import sac
from structsim.structures.shear_building import shear

KINDS: dict[str, Callable[..., Structure]] = {
    kind.__name__: kind for kind in (asce, lab, tower, sac, shear, frame, bridge, tables, matrices, model)
}

__all__ = [
    "asce",
    "bridge",
    "frame",
    "from_opensees",
    "lab",
    "matrices",
    "model",
    "sac",
    "save_matrices",
    "shear",
    "tables",
    "tower",
]
