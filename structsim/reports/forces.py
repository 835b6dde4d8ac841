"""Pictures of forces: the base shear, the members' forces, and a link's loop."""

from matplotlib.axes import Axes

from structsim.arrays import Array
from structsim.output.charts import literal
from structsim.reports.drawing import BLUE

_TURNS = "/rx", "/ry", "/rz"  # end the names of a link's rotations


def new_axes() -> Axes:
    from matplotlib import pyplot  # only a figure of our own needs a backend

    return pyplot.subplots(layout="constrained")[1]


def draw_loop(ax: Axes, name: str, deformation: Array, force: Array) -> None:
    ax.plot(1e3 * deformation, force / 1e3, color=BLUE, linewidth=0.7)
    if name.endswith(_TURNS):
        ax.set(xlabel="rotation, mrad", ylabel="moment, kN m")
    else:
        ax.set(xlabel="deformation, mm", ylabel="force, kN")
    ax.set_title(literal(name), fontsize="medium")
    ax.grid(True, alpha=0.3)
