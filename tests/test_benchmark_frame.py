"""The IASC-ASCE frame against its original program."""

import json

import numpy as np
import pytest

import structsim as ss
from structsim.model.places import locate

VARIANTS = [(dofs, mass, f"dp{k}") for dofs, mass in ((12, "sym"), (12, "asym"), (120, "sym")) for k in range(7)]


@pytest.mark.parametrize(("dofs", "mass", "pattern"), VARIANTS)
def test_frequencies_and_matrices_match_the_reference(reference, dofs, mass, pattern):
    frame, key = ss.structures.asce(dofs, f"{mass}metric").damaged(pattern), f"{dofs}dof_{mass}_{pattern}"
    expected = json.loads((reference / "asce/frequencies.json").read_text())[key]
    np.testing.assert_allclose(frame.modes(len(expected)).frequencies, expected, rtol=1e-6)
    matrices = np.load(reference / "asce/matrices.npz")
    M, _, K = frame.matrices()
    for name, ours in (("M", M), ("K", K)):
        if f"{name}_{key}" in matrices:
            np.testing.assert_allclose(ours.toarray(), matrices[f"{name}_{key}"], atol=1e-13 * ours.max())


@pytest.mark.parametrize(("case", "mass", "inputs"), [(1, "symmetric", [1, 4, 7, 10]), (4, "asymmetric", [9, 10])])
def test_responses_match_the_reference(reference, case, mass, inputs):
    known, frame = np.load(reference / f"asce/response-case{case}-dp0.npz"), ss.structures.asce(12, mass)
    sensors = locate(frame.assembly, frame.sensors).rows
    history = ss.newmark(*frame.matrices(), known["force"], float(known["dt"]), inputs=inputs, outputs=sensors)
    errors = np.linalg.norm(history.acceleration - known["acceleration"], axis=1)
    assert (errors < 1e-6 * np.linalg.norm(known["acceleration"], axis=1) + 1e-9).all()  # case 1 leaves x at rest


def test_published_masses_stiffnesses_and_frequencies():
    frame = ss.structures.asce(12, "symmetric")
    M, _, K = frame.matrices()
    np.testing.assert_allclose(M.diagonal()[::3], [3452.445, 2652.445, 2652.445, 1809.878], rtol=1e-6)
    np.testing.assert_allclose(K.diagonal()[9:] / 1e6, [106.60, 67.90, 232.02], rtol=1e-4)
    bare = frame.damaged(members="braces", loss=1).stiffness_matrix()
    np.testing.assert_allclose(bare.diagonal()[9:] / 1e6, [58.37, 19.67, 81.30], atol=0.005)
    np.testing.assert_allclose(frame.modes(3).frequencies, [9.4108634, 11.79127, 16.382932], rtol=1e-6)


def test_stationary_rms_matches_the_benchmark():
    published = [1.731, 1.499, 1.469, 1.371, 1.647, 1.407, 1.735, 1.602]
    published += [1.656, 1.327, 1.480, 1.486, 1.922, 1.935, 2.161, 1.806]
    response = ss.simulate(ss.structures.asce(), recording=ss.Recording(duration=8000), seed=3)
    np.testing.assert_allclose(response.acceleration.std(axis=1), published, rtol=0.02)


def test_losses_are_reported_by_storey_face():
    frame = ss.structures.asce()
    assert [len(members) for members in frame.locations.values()] == [2] * 16
    losses = {name: loss for name, loss in zip(frame.locations, frame.damaged("dp4").loss, strict=True) if loss}
    assert losses == {"storey-1/east": 1, "storey-3/south": 1}
    assert frame.damaged("dp6").loss.max() == pytest.approx(1 / 3)
