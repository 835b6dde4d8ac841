"""The commands that a model file may hold. None of them reads or writes a file, opens a socket, or runs code.

Types are listed too: OpenSees takes an unknown type for the name of a shared library, and loads it. Types that are left
out on purpose include the hybrid-test elements (sockets), RockingBC and LimitState (files), and the Fortran user types.
"""

import re
import sys
from typing import Any

from structsim.errors import InputError

Command = tuple[Any, ...]  # a name, and then numbers and words

# Two commands are our own, and stand for a script's static analysis.
LOADS = "loads"  # (factor): opens a set of loads
CARRY = "carry"  # (steps): applies the open sets in equal steps, and holds them from then on


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ELEMENTS = _names("""
    elasticBeamColumn ModElasticBeam2d modElasticBeam2d ModElasticBeam3d ElasticTimoshenkoBeam elasticTimoshenkoBeam
    forceBeamColumn nonlinearBeamColumn dispBeamColumn beamWithHinges elasticForceBeamColumn forceBeamColumnCBDI
    mixedBeamColumn timoshenkoBeamColumn dispBeamColumnInt gradientInelasticBeamColumn componentElement2d
    Truss truss TrussSection trussSection corotTruss CorotTruss corotTrussSection CorotTrussSection CatenaryCable
    zeroLength zeroLengthSection zeroLengthND CoupledZeroLength twoNodeLink inerter linearElasticSpring
    zeroLengthContact2D zeroLengthContact3D zeroLengthImpact3D
    Joint2D Joint2d Joint3D Joint3d beamColumnJoint ElasticTubularJoint elasticTubularJoint
    elastomericBearing elastomericBearingPlasticity elastomericBearingBoucWen elastomericBearingUFRP ElastomericX
    LeadRubberX HDR flatSliderBearing singleFPBearing RJWatsonEqsBearing TFP TFPbearing FPBearingPTV
    TripleFrictionPendulum KikuchiBearing YamamotoBiaxialHDR multipleShearSpring
    MVLEM MVLEM_3D SFI_MVLEM SFI_MVLEM_3D
    ShellMITC4 shellMITC4 Shell shell ShellMITC9 ShellNL ShellDKGQ ShellDKGT ShellNLDKGQ ShellNLDKGT ASDShellQ4
    ASDShellT3 quad stdQuad bbarQuad enhancedQuad SSPquad quad8n quad9n Tri31 tri31 tri6n
    stdBrick bbarBrick SSPbrick FourNodeTetrahedron
""")
_UNIAXIAL = _names("""
    Elastic ElasticPP ElasticPPGap ENT ElasticBilin ElasticMultiLinear MultiLinear Hardening
    Parallel Series MinMax Fatigue InitStrainMaterial InitStrain InitStressMaterial InitStress PathIndependent
    Multiplier TensionOnly
    Steel01 Steel02 Steel02Fatigue Steel4 SteelMP SteelMPF SteelBRB ReinforcingSteel Dodd_Restrepo RambergOsgoodSteel
    UVCuniaxial Cast Bond_SP01 BarSlip
    Concrete01 Concrete02 Concrete02IS Concrete04 Concrete06 Concrete07 Concrete01WithSITC ConcreteCM ConcreteD
    ConfinedConcrete01 FRPConfinedConcrete FRPConfinedConcrete02 ECC01
    Hysteretic HystereticSM HystereticPoly Pinching4 Bilin ModIMKPeakOriented ModIMKPinching IMKBilin IMKPeakOriented
    IMKPinching BoucWen BWBN SelfCentering SAWS DowelType CFSWSWP CFSSSWP
    Viscous ViscousDamper Maxwell BilinearOilDamper ImpactMaterial HyperbolicGapMaterial
    PySimple1 TzSimple1 QzSimple1 KikuchiAikenHDR KikuchiAikenLRB
""")
_SOLID = _names("""
    ElasticIsotropic ElasticOrthotropic J2Plasticity DruckerPrager PlaneStress PlaneStrain PlateFiber PlateRebar
    PlateFromPlaneStress PlaneStressUserMaterial BeamFiber FSAM ASDConcrete3D PressureIndependMultiYield
    PressureDependMultiYield
""")  # PlaneStressUserMaterial is, despite its name, a built-in concrete
_SECTIONS = _names("""
    Elastic Fiber fiberSec NDFiber Uniaxial Aggregator Parallel WFSection2d RCSection2d RCCircularSection Tube
    ElasticMembranePlateSection PlateFiber LayeredShell Bidirectional Isolator2spring
""")
_INTEGRATIONS = _names("""
    Lobatto Legendre Radau NewtonCotes Trapezoidal CompositeSimpson UserDefined FixedLocation LowOrder MidDistance
    UserHinge HingeMidpoint HingeRadau HingeRadauTwo HingeEndpoint
""")

# The commands whose first argument is a type.
_TYPES = {
    "element": _ELEMENTS,
    "uniaxialMaterial": _UNIAXIAL,
    "nDMaterial": _SOLID,
    "section": _SECTIONS,
    "beamIntegration": _INTEGRATIONS,
    "geomTransf": _names("Linear PDelta Corotational"),
    "frictionModel": _names("Coulomb VelDependent VelNormalFrcDep VelPressureDep VelDepMultiLinear"),
    "patch": _names("quad quadr quadrilateral rect rectangular circ circular"),
    "layer": _names("straight circ circular"),
    "rigidLink": _names("bar beam -bar -beam"),
    "remove": _names("element ele node sp mp"),
    "mesh": _names("line tri quad"),
}
_MESHES = _names("mesh block2D block3D")  # they name a type of element further on
_MESH_WORDS = _ELEMENTS | _TYPES["mesh"] | _names("PlaneStress PlaneStrain PlaneStress2D PlaneStrain2D")
_UNTYPED = _names("""
    model node mass fix fixX fixY fixZ equalDOF equalDOF_Mixed rigidDiaphragm fiber setNodeCoord
    parameter addToParameter updateParameter setParameter updateMaterialStage
    load eleLoad rayleigh region setElementRayleighDampingFactors eigen modalDamping modalDampingQ
""")
MODEL_COMMANDS = _UNTYPED | _MESHES | _TYPES.keys()

_WORD = re.compile(r"(?!.*(file|path$))-?\w{1,40}", re.ASCII | re.IGNORECASE)  # so no word can be a file's path


def allowed(command: Any) -> Command:
    """The command as a tuple. InputError says why a model cannot hold it."""
    if not (isinstance(command, list | tuple) and command and isinstance(command[0], str)):
        raise InputError("a command is a list of a name and its arguments")
    name, *arguments = command
    if name not in MODEL_COMMANDS and name not in (LOADS, CARRY):
        raise InputError(f"the command {name!r} is not one that a model may hold")
    if name in _TYPES and not (arguments and isinstance(arguments[0], str) and arguments[0] in _TYPES[name]):
        kind = arguments[0] if arguments else "of no type"
        raise InputError(f"the {name} {kind} is not among those that are known to touch no file and run no code")
    for argument in arguments:
        if not _is_plain(argument) or (name in _MESHES and _is_keyword(argument) and argument not in _MESH_WORDS):
            raise InputError(f"{name} cannot take {argument!r} in a model, which holds finite numbers and keywords")
    if name in (LOADS, CARRY) and (len(arguments) != 1 or isinstance(arguments[0], str)):
        raise InputError(f"{name} takes one number")
    return tuple(command)


def _is_keyword(argument: Any) -> bool:
    return isinstance(argument, str) and not argument.startswith("-")


def _is_plain(argument: Any) -> bool:
    if isinstance(argument, str):
        return bool(_WORD.fullmatch(argument))
    return isinstance(argument, int | float) and abs(argument) <= sys.float_info.max
