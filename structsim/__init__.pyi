from . import structures as structures
from .dataset.reader import Dataset as Dataset
from .dataset.reader import open_dataset as open_dataset
from .errors import InputError as InputError
from .excitation.white_noise import WhiteNoise as WhiteNoise
from .model.builder import Builder as Builder
from .model.damage import Damage as Damage
from .model.damping import Rayleigh as Rayleigh
from .model.frame import Release as Release
from .model.modes import Modes as Modes
from .model.places import Places as Places
from .model.places import Shaker as Shaker
from .model.sections import Material as Material
from .model.sections import Section as Section
from .model.structure import Structure as Structure
from .sensors.recording import Recording as Recording
from .solvers.newmark import History as History
from .solvers.newmark import newmark as newmark
from .solvers.simulation import Response as Response
from .solvers.simulation import simulate as simulate
from .studies.loading import load_study as load_study
from .studies.runner import generate as generate
from .studies.study import Study as Study

__version__: str
