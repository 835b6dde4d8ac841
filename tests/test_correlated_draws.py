"""Stiffness factors that are not damage, and draws that go together."""

import numpy as np
import pytest

import structsim as ss

SHEAR = {"kind": "shear", "masses": 1e5, "stiffnesses": [3e8, 2e8, 1e8]}
FIRST = "stiffness_factors.storey-1"
SECOND = "stiffness_factors.storey-2"


def correlated(correlation=-0.8, **others):
    return {
        "stiffness_factors": {"storey-1": {"lognormal": [0.8, 0.1]}, "storey-2": {"lognormal": [1.2, 0.05]}},
        "correlations": [{"keys": [FIRST, SECOND], "rows": [[1], [correlation, 1]]}],
        **others,
    }


def frequencies(*stiffnesses):
    return ss.structures.shear(1e5, stiffnesses).modes().frequencies


def test_a_stiffness_factor_changes_the_modes_and_is_no_loss():
    study = ss.Study(structure=SHEAR, stiffness_factors={"storey-1": 0.5, "*": 2})
    assert study.healthy.modes().frequencies == pytest.approx(frequencies(3e8, 4e8, 2e8))
    assert not study.healthy.loss.any()


def test_drawn_factors_replace_stated_ones_and_go_with_damage_and_conditions(tmp_path):
    study = ss.Study(
        structure=SHEAR,
        runs=2,
        recording={"duration": 2},
        scenarios={"soft": [{"members": "storey-1", "loss": 0.25}]},
        stiffness_factors={"storey-1": 0.5, "storey-3": 0.9, "*": 1.1},
        vary=correlated(stiffness={"uniform": [0.9, 1.1]}),
    )
    ss.generate(study, tmp_path / "data.h5", workers=1)
    with ss.open_dataset(tmp_path / "data.h5") as data:
        for run in range(2):
            storeys = np.array([3e8 * 0.75 * data[FIRST][run], 2e8 * data[SECOND][run], 0.9e8])
            assert data["frequencies"][run] == pytest.approx(frequencies(*storeys * 1.1 * data["stiffness"][run]))
            assert data["loss"][run] == pytest.approx([0.25, 0, 0])


def test_mass_factors_are_stated_or_drawn_and_go_with_floor_mass(tmp_path):
    vary = {"mass_factors": {"floor-3": {"uniform": [0.5, 0.6]}}, "floor_mass": {"uniform": [0.9, 1.1]}}
    study = ss.Study(structure=SHEAR, runs=1, history=False, mass_factors={"floor-1": 2, "floor-3": 3}, vary=vary)
    assert study.healthy.mass_matrix().diagonal() == pytest.approx([2e5, 1e5, 3e5])
    ss.generate(study, tmp_path / "data.h5", workers=1)
    with ss.open_dataset(tmp_path / "data.h5") as data:
        masses = 1e5 * data["floor_mass"][0] * [2, 1, data["mass_factors.floor-3"][0]]
        expected = ss.structures.shear(masses, SHEAR["stiffnesses"]).modes().frequencies
        assert data["frequencies"][0] == pytest.approx(expected)


def test_a_location_with_a_slash_can_be_swept(tmp_path):
    sweep = {"stiffness_factors": {"storey-1/east": [1, 0.5]}}
    ss.generate(ss.Study(structure={"kind": "asce"}, runs=1, history=False, sweep=sweep), tmp_path / "d.h5", workers=1)
    weakened = ss.structures.asce().damaged(members="storey-1/braces/east", loss=0.5)
    with ss.open_dataset(tmp_path / "d.h5") as data:
        assert data["frequencies"][1] == pytest.approx(weakened.modes().frequencies)
        assert not data["loss"].any()


@pytest.mark.parametrize("sampling", ["random", "latin-hypercube", "sobol"])
def test_every_sampling_gives_the_correlation_and_keeps_the_distributions(sampling, tmp_path):
    study = ss.Study(structure=SHEAR, runs=256, history=False, vary=correlated(sampling=sampling))
    ss.generate(study, tmp_path / "data.h5", workers=1)
    with ss.open_dataset(tmp_path / "data.h5") as data:
        logs = np.log([data[FIRST], data[SECOND]])
    assert np.corrcoef(logs)[0, 1] == pytest.approx(-0.8, abs=0.06)
    assert logs.std(axis=1) == pytest.approx([0.1, 0.05], rel=0.12)
    assert np.exp(logs.mean(axis=1)) == pytest.approx([0.8, 1.2], rel=0.02)


def test_correlations_and_factors_belong_to_a_studys_identity(tmp_path):
    def generate(runs=2, correlation=-0.8, factor=0.9):
        keys = {"vary": correlated(correlation), "stiffness_factors": {"storey-3": factor}}
        return ss.generate(ss.Study(structure=SHEAR, runs=runs, history=False, **keys), tmp_path / "d.h5", workers=1)

    generate()
    assert generate(runs=3).computed == 1
    with pytest.raises(ss.InputError, match="correlations"):
        generate(runs=3, correlation=0.5)
    with pytest.raises(ss.InputError, match=r"structure|stiffness_factors"):
        generate(runs=3, factor=0.8)


@pytest.mark.parametrize(
    ("keys", "rows", "message"),
    [
        ([FIRST, SECOND], [[1, 0.5], [0.5, 1]], "lower triangle"),
        ([FIRST, "load"], [[1], [0.5, 1]], "unknown varied key 'load'"),
        ([FIRST, FIRST], [[1], [0.5, 1]], "twice"),
        ([FIRST, "floor_mass"], [[1], [0.5, 1]], "many values"),
        ([FIRST, SECOND, "stiffness"], [[1], [0.9, 1], [0.9, -0.9, 1]], "contradict"),
    ],
)
def test_bad_correlations_are_refused(keys, rows, message):
    factor = {"uniform": [0.9, 1.1]}
    vary = correlated(stiffness=factor, floor_mass=factor, correlations={"keys": keys, "rows": rows})
    with pytest.raises(ss.InputError, match=message):
        ss.Study(structure=SHEAR, vary=vary)


def test_an_unknown_part_is_refused():
    with pytest.raises(ss.InputError, match=r"stiffness_factors: unknown .* 'storey-9'"):
        ss.Study(structure=SHEAR, stiffness_factors={"storey-9": 0.5})
