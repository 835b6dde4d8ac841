"""Values that no real law has, and that another unit explains. The margins are wide."""

from structsim.laws.base import Law, unit_slip

# A law that may serve a fibre or a link can only be judged by where it yields: a strain, an angle, or metres.
_LEAST_YIELD = 1e-8  # a rigid-plastic hinge or slider stays over this; MPa over Pa gives 2e-9 for steel
_MOST_YIELD = 1.0

_LEAST_STEEL_MODULUS = 1e9  # Pa; any metal is far stiffer, and 206 GPa in kPa is less
_LEAST_STEEL_STRENGTH = 5e6  # Pa; lead yields at about 1e7, and 2,000 MPa in kPa is less
_MOST_STEEL_STRAIN = 0.05  # at yield; prestressing wire reaches 0.01


def check_yield_deformation(law: Law) -> None:
    """Judge a law's strength against its stiffness."""
    at_yield = law.yield_strain
    if not law.check_units or at_yield is None:
        return
    finding = f"it yields at a strain or deformation of {at_yield:.2g}"
    if at_yield < _LEAST_YIELD:
        raise unit_slip(finding, "Is the strength in kN or MPa? Give it in N, N m or Pa")
    if at_yield > _MOST_YIELD:
        raise unit_slip(finding, "Is the stiffness in kN/m or MPa, or a length in mm? Give them in N, m and Pa")


def check_steel(modulus: float, yield_stress: float) -> None:
    """Judge the modulus and the yield stress of a metal, in Pa."""
    if modulus < _LEAST_STEEL_MODULUS:
        raise unit_slip(f"no metal has a modulus of {modulus:g} Pa", "Is it in MPa or GPa? Give it in Pa, as 206e9")
    if yield_stress < _LEAST_STEEL_STRENGTH:
        raise unit_slip(f"no metal has a yield_stress of {yield_stress:g} Pa", "Is it in MPa? Give it in Pa, as 355e6")
    if yield_stress > _MOST_STEEL_STRAIN * modulus:
        raise unit_slip(f"no metal yields at a strain of {yield_stress / modulus:.2g}", "Give both values in Pa")
