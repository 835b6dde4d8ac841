"""OpenSees materials that are no law's twin, but that equal one."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from structsim.errors import InputError
from structsim.laws.base import Law, ratio, twin_numbers
from structsim.laws.bilinear import Bilinear
from structsim.laws.breathing_crack import BreathingCrack


def _perfectly_plastic(arguments: Sequence[Any]) -> Law:
    stiffness, yield_strain, *optional = twin_numbers(arguments, 2, 3, 4)
    in_compression, at_rest = [*optional, *(-yield_strain, 0.0)[len(optional) :]]
    if at_rest or not math.isclose(abs(in_compression), abs(yield_strain)):
        raise InputError("the bilinear law is as strong both ways, and has no strain at rest")
    return Bilinear(stiffness=stiffness, strength=stiffness * abs(yield_strain), hardening=0.0, check_units=False)


def _linear_hardening(arguments: Sequence[Any]) -> Law:
    stiffness, strength, isotropic, kinematic, *viscosity = twin_numbers(arguments, 4, 5)
    if isotropic or any(viscosity):
        raise InputError("the bilinear law has no isotropic hardening or viscosity; set H_iso and eta to 0")
    hardening = ratio(kinematic, stiffness + kinematic)
    return Bilinear(stiffness=stiffness, strength=strength, hardening=hardening, check_units=False)


def _no_tension(arguments: Sequence[Any]) -> Law:
    (stiffness,) = twin_numbers(arguments, 1)
    return BreathingCrack(stiffness=stiffness, opened=0.0)


READERS: dict[str, Callable[[Sequence[Any]], Law]] = {
    "ElasticPP": _perfectly_plastic,
    "Hardening": _linear_hardening,
    "ENT": _no_tension,
}
