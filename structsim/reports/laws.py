"""The picture of a law's loops."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from structsim.arrays import Array
from structsim.errors import InputError
from structsim.laws import Law, read_law
from structsim.output.panels import panel

_CYCLES = 6
_POINTS = 200  # in a cycle
_DUCTILITY = 8.0  # the last amplitude, in yield strains: enough to pass the peak of most laws
_AMPLITUDE = 0.05  # the last one, of a law that never yields


def _growing_cycles(law: Law) -> Array:
    """A history that starts smoothly from rest."""
    last = _DUCTILITY * law.yield_strain if law.yield_strain else _AMPLITUDE
    cycles = np.linspace(0, _CYCLES, _CYCLES * _POINTS + 1)
    return last * cycles / _CYCLES * np.sin(2 * np.pi * cycles)


def plot_law(law: Law | dict, strains: ArrayLike | None = None, ax: Axes | None = None, *, dt: float = 0.0) -> Axes:
    """Draw a law, or a study file's table for one, along some strains. By default they are growing cycles at 1 Hz.

    Args:
        law: A law, or its table.
        strains: The strains or deformations to follow.
        ax: The axes to draw on. By default they are a new figure's.
        dt: The time between your strains, in s, which a viscous law needs.
    """
    law = read_law(law)
    if strains is None:
        strains = _growing_cycles(law)
        dt = dt or 1 / _POINTS
    if law.rate_dependent and not dt:
        raise InputError(
            f"the force of a {law.kind} law depends on the velocity; give dt, the time between the strains"
        )
    stresses = law.respond(strains, dt)
    ax = panel(ax)
    ax.plot(strains, stresses, linewidth=1, label=law.kind)
    ax.set(xlabel="strain or deformation", ylabel="stress or force", title=law.kind)
    ax.locator_params(axis="x", nbins=5)  # strains have long labels
    ax.grid(True, alpha=0.3)
    return ax
