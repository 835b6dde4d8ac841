"""Frequencies against OpenSeesPy, and models taken from it."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

import structsim as ss

E, G = 206e9, 206e9 / 2.6


@pytest.fixture
def ops():
    module = ss.load_opensees()
    module.wipe()
    return module


def random_frame(ops, seed):
    """The same crooked frame, told to the builder and to OpenSees."""
    rng, builder = np.random.default_rng(seed), ss.Builder(material=ss.Material(density=0))
    ops.model("basic", "-ndm", 3, "-ndf", 6)
    levels, tags, points = int(rng.integers(2, 5)), {}, {}
    for tag, (level, i, j) in enumerate(product(range(levels + 1), range(3), range(2)), 1):
        points[tag] = [5.0 * i + rng.normal(0, 0.5), 4.0 * j + rng.normal(0, 0.5), 3.0 * level]
        tags[level, i, j] = tag
        builder.node(tag, *points[tag])
        ops.node(tag, *points[tag])
        if level:
            mass, inertia = rng.uniform(500, 5000), rng.uniform(0, 50, 3).tolist()
            builder.mass(tag, mass, inertia=inertia)
            ops.mass(tag, mass, mass, mass, *inertia)
        else:
            builder.support(tag)
            ops.fix(tag, *[1] * 6)
    ops.uniaxialMaterial("Elastic", 1, E)
    steps = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0)
    pairs = [
        (tag, tags[end], step) for at, tag in tags.items() for step in steps if (end := tuple(np.add(at, step))) in tags
    ]
    for number, (start, end, step) in enumerate(pairs, 1):
        area, strong, weak, torsion = rng.uniform(0.5, 2, 4) * [1e-2, 2e-4, 5e-5, 1e-5]
        if step == (1, 1, 0):
            builder.truss(number, start, end, ss.Section(area=area / 9), material=ss.Material())
            ops.element("Truss", number, start, end, area / 9, 1, "-rho", 7850 * area / 9)
            continue
        web, codes = rng.normal(size=3).tolist(), [0, 0] if step[0] else rng.integers(0, 4, 2).tolist()
        freed = {
            at: [m for m, code in zip(("strong", "weak"), codes, strict=True) if code & bit]
            for at, bit in (("start", 1), ("end", 2))
        }
        builder.beam(
            number, start, end, ss.Section(area=area, strong=strong, weak=weak, torsion=torsion), web=web, release=freed
        )
        ops.geomTransf("Linear", number, *web)
        releases = "-releasey", codes[0], "-releasez", codes[1]
        ops.element("elasticBeamColumn", number, start, end, area, E, G, torsion, strong, weak, number, *releases)
    for level in range(1, levels + 1):
        nodes, rigid = [tag for at, tag in tags.items() if at[0] == level], level == 1 or bool(rng.random() < 0.6)
        builder.floor(level, nodes, rigid=rigid)
        if rigid:
            ops.node(1000 + level, 1.0, 2.0, 3.0 * level)
            ops.fix(1000 + level, 0, 0, 1, 1, 1, 0)
            ops.rigidDiaphragm(3, 1000 + level, *nodes)
    ops.constraints("Transformation")
    return builder.build()


def frequencies(ops, count):
    return np.sqrt(ops.eigen(count)) / (2 * np.pi)


@pytest.mark.parametrize("seed", range(12))
def test_random_frames_with_releases_and_rigid_floors(ops, seed):
    ours = random_frame(ops, seed).modes(10).frequencies
    np.testing.assert_allclose(ours, frequencies(ops, 10), rtol=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_a_live_model_gives_its_modes_and_its_response(ops, seed, tmp_path):
    rayleigh = ss.Rayleigh(ratio=0.03, frequencies=(2, 20))
    built = random_frame(ops, seed).with_damping(ss.Rayleigh(ratio=0, frequencies=(1, 2)))
    ops.rayleigh(rayleigh.coefficients(2, 20)[0], 0, 0, 0)
    expected = frequencies(ops, 10)
    ss.structures.from_opensees(ops, tmp_path / "live.npz")
    live = ss.structures.matrices(tmp_path / "live.npz")
    np.testing.assert_allclose(live.modes(10).frequencies, expected, rtol=1e-8)
    ops.constraints("Transformation")
    np.testing.assert_allclose(frequencies(ops, 10), expected)
    assert ops.getTime() == 0

    ours, theirs = (structure.modes(1).shapes[:, 0] for structure in (built, live))
    shared = [dof for dof in built.dofs if dof in live.dofs]
    assert len(shared) >= 30
    np.testing.assert_allclose(
        np.abs([ours[built.dofs.index(dof)] for dof in shared]),
        np.abs([theirs[live.dofs.index(dof)] for dof in shared]),
        atol=1e-9,
    )


def test_the_opensees_template_runs_a_2d_model_with_its_own_damping(ops, cli):
    ops.model("basic", "-ndm", 2, "-ndf", 3)
    ops.geomTransf("Linear", 1)
    for tag in (1, 2, 3):
        ops.node(tag, 0.0, 3.0 * (tag - 1))
    ops.fix(1, 1, 1, 1)
    for tag in (2, 3):
        ops.mass(tag, 1000.0, 1000.0, 0.0)
        ops.element("elasticBeamColumn", tag, tag - 1, tag, 1e-2, E, 1e-4, 1)
    ops.rayleigh(0.3, 0.002, 0, 0)
    M, C, K = ss.structures.from_opensees(ops, "model.npz").matrices()
    np.testing.assert_allclose(C.toarray(), (0.3 * M + 0.002 * K).toarray())
    Path("study.toml").write_text(cli("structsim", "init", "opensees").out)
    cli("structsim", "generate", "study.toml", "-o", "data.h5", "--set", "runs=1")
    with ss.open_dataset("data.h5") as data:
        assert data.channels[::2] == ("2/x", "3/x")
        healthy, damaged = data["frequencies"] / np.sqrt(data["stiffness"])[:, None]
        np.testing.assert_allclose(damaged, healthy * np.sqrt(0.9))
