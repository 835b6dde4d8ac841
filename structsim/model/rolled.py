"""Rolled steel I and H sections by name, from the catalogues of fib's structuralcodes."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from structsim.arrays import Array
from structsim.errors import InputError, unknown
from structsim.model.sections import Section

Plates = tuple[float, float, float, float]  # m: the depth, the width, and the thickness of the web and of a flange

_DIGITS = 6  # of a dimension in m, so that the last digits of another machine's arithmetic do not count
_FAMILIES = "W", "HP", "IPE", "IPN", "HE", "HD", "UB", "UC", "UBP"
_MM = 1e-3  # the catalogues' unit
_POUNDS_A_FOOT = 1.48816  # kg/m
# ASTM A6 names each W shape twice: by inches and pounds a foot, and by millimetres and kilograms a metre.
_METRIC_DEPTHS = {4: 100, 5: 130, 6: 150, 8: 200, 10: 250, 12: 310, 14: 360, 16: 410, 18: 460, 21: 530, 24: 610}
_METRIC_DEPTHS |= {27: 690, 30: 760, 33: 840, 36: 920, 40: 1000, 44: 1100}
# The two masses are rounded differently, but by less than both of these.
_SAME_MASS = 1.45  # kg/m: just under a pound a foot
_SAME_SHARE = 0.04  # of the mass, which tells the lightest shapes apart


@functools.lru_cache(maxsize=1024)
def rolled_plates(name: str) -> Plates:
    """A rolled section as the `h` of a Section."""
    profile = _profile(name)
    plates = np.array([profile.h, profile.b, profile.tw, profile.tf]) * _MM
    return with_fillets(plates, [profile.A * _MM**2, profile.Iy * _MM**4, profile.Iz * _MM**4])


def with_fillets(plates: Array, properties: Sequence[float]) -> Plates:
    """The plates, changed a little so that they have a rolled section's area, strong inertia and weak inertia.

    Fillets add up to several percent to its stiffness and strength. The depth stays, and the rest make up for them.
    """
    from scipy.optimize import root

    def misses(factors: Array) -> Array:
        section = Section(h=(plates[0], *plates[1:] * factors))
        return np.array(section.properties[:3]) / properties - 1

    factors = np.append(1.0, root(misses, np.ones(3)).x)
    depth, width, web, flange = (plates * factors).round(_DIGITS).tolist()
    return depth, width, web, flange


def _profile(name: str) -> Any:
    catalogue = _catalogue()
    spelling = _spelled(name)
    if spelling not in catalogue:
        spelling = _metric_name(spelling) or spelling
    if spelling not in catalogue:
        raise unknown("rolled section", name, catalogue)
    family, own_name = catalogue[spelling]
    return family(own_name)


@functools.cache
def _catalogue() -> dict[str, tuple[Any, str]]:
    """Each section's class and its name there, by our spelling."""
    try:
        from structuralcodes.geometry import profiles
    except ImportError:
        raise InputError(
            'named sections need structuralcodes; in the checkout, run: pip install ".[sections]"'
        ) from None
    families = [getattr(profiles, family) for family in _FAMILIES]
    entries = [(family, name) for family in families for name in family.profiles()]
    # A mark after a name sets a mill's own variant apart from the standard shape of that weight.
    return {_spelled(name): (family, name) for family, name in entries if name[-1].isdigit()}


def _spelled(name: str) -> str:
    """One spelling for "HE 200 B" and "heb200", and for "W14x68.0" and "W 14 X 68"."""
    text = re.sub(r"[\s_-]", "", name.upper()).replace("\N{MULTIPLICATION SIGN}", "X").replace(",", ".")
    text = re.sub(r"^HE(\d+)([ABM])$", r"HE\2\1", text)
    return text.removesuffix(".0")


def _metric_name(spelling: str) -> str | None:
    """The catalogue's W360X410X551 for W14X370, or for W360X551."""
    short = re.fullmatch(r"W(\d+)X(\d+(?:\.\d+)?)", spelling)
    if not short:
        return None
    depth = int(short[1])
    mass = float(short[2])
    if depth in _METRIC_DEPTHS:
        depth = _METRIC_DEPTHS[depth]
        mass *= _POUNDS_A_FOOT
    gaps = {name: abs(float(name.split("X")[-1]) - mass) for name in _catalogue() if name.startswith(f"W{depth}X")}
    near = [name for name, gap in gaps.items() if gap <= min(_SAME_MASS, _SAME_SHARE * mass)]
    return min(near, key=gaps.__getitem__, default=None)
