"""Small structures, studies and measures that several test files use."""

from pathlib import Path

import numpy as np

import structsim as ss

FIXTURES = Path(__file__).with_name("fixtures")
STEEL = {"yield_stress": 345e6}
BURST = ss.Record(np.random.default_rng(0).normal(size=150) * np.hanning(150), 0.02)


def error(ours, exact):
    return (np.linalg.norm(ours - exact, axis=-1) / np.linalg.norm(exact, axis=-1)).max()


def building(**options):
    sections = {"box": (0.25, 0.01)}, {"h": (0.3, 0.15, 0.008, 0.012)}
    design = {"braces": {"area": 5e-4, "faces": "south"}, "damping": {"ratio": 0.03, "modes": (1, 4)}}
    return ss.structures.frame({"x": [5], "y": [4]}, [3.5, 3], *sections, 3e4, **design | options)


def spring(mass, stiffness, damping, strength=None, damper=None):
    material = ss.Material(modulus=stiffness, density=0, yield_stress=strength, hardening=1e-9)
    builder = ss.Builder(material=material)
    builder.support(builder.node("base", 0, 0, 0))
    builder.support(builder.node("mass", 1, 0, 0), ["y", "z"])
    builder.truss("spring", "base", "mass", ss.Section(area=1))
    builder.mass("mass", mass)
    if damper:
        builder.damper("damper", "base", "mass", **damper)
    return builder.build(damping)


def oscillator(frequency, damping=0.05):
    """One kilogram on a spring."""
    builder = ss.Builder(material=ss.Material(modulus=(2 * np.pi * frequency) ** 2, density=0))
    builder.support(builder.node("base", 0, 0, 0))
    builder.support(builder.node("mass", 1, 0, 0), ["y", "z"])
    builder.truss("spring", "base", "mass", ss.Section(area=1))
    builder.mass("mass", 1)
    builder.sensors(ss.Places(nodes="mass"))
    return builder.build(damping)


def small(*overrides):
    return ss.load_study("asce", ["runs=3", "recording.duration=2", "recording.noise=0.1", *overrides])


def arrays(path):
    with ss.open_dataset(path) as data:
        return {name: data[name] for name in data.names}
