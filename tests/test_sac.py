"""Rolled sections by name, and the SAC frames."""

import numpy as np
import pytest

import structsim as ss
from structsim.model.places import locate
from structsim.structures.sac import _SHAPES, _section

INCH = 0.0254


@pytest.mark.parametrize(
    ("name", "area", "strong", "weak"),  # from the makers' tables, in cm2 and cm4
    [("IPE 300", 53.8, 8356, 604), ("he 200 b", 78.1, 5696, 2003), ("UC203x203x46", 58.7, 4568, 1548)],
)
def test_a_named_section_has_its_tables_properties_with_the_fillets(name, area, strong, weak):
    found = ss.Section(h=name).properties
    assert found[:3] == pytest.approx([area * 1e-4, strong * 1e-8, weak * 1e-8], rel=0.012)  # mills' fillets differ


@pytest.mark.parametrize("name", _SHAPES)
def test_american_names_find_the_shapes_that_aisc_lists(name):
    listed = _SHAPES[name]
    expected = [listed.area * INCH**2, listed.strong * INCH**4, listed.weak * INCH**4]
    assert _section(name, None).properties[:3] == pytest.approx(expected, rel=1e-3)
    assert ss.Section(h=name).properties[:3] == pytest.approx(expected, rel=0.025)


def test_spellings_of_one_section_agree_and_an_unknown_one_is_refused():
    assert ss.Section(h="w14 x 370") == ss.Section(h="W360X551") == ss.Section(h="W360x410x551")
    with pytest.raises(ss.InputError, match=r"unknown rolled section 'IPE310'.*IPE3\d0"):
        ss.Section(h="IPE310")
    with pytest.raises(ss.InputError, match="unknown rolled section"):
        ss.Section(h="W14X372")


@pytest.mark.parametrize(("storeys", "published"), [(3, [0.99, 3.06, 5.83]), (9, [0.443, 1.18, 2.05, 3.09, 4.27])])
def test_the_sac_frames_have_their_published_frequencies(storeys, published):
    frame = ss.structures.sac(storeys)
    assert frame.nonlinear
    assert frame.modes().frequencies[: len(published)] == pytest.approx(published, rel=0.02)


def test_gravity_softens_a_sac_frame_by_all_the_weight_that_it_steadies():
    """Rayleigh's quotient, with the weight above each storey over its height."""
    light = ss.structures.sac(3)
    modes = light.modes()
    rows = locate(light.assembly, [ss.Places(floors=[1, 2, 3])]).rows
    sway = np.diff(rows @ modes.shapes[:, 0], prepend=0)
    above = 9.80665 * np.cumsum([1.04e6, 9.57e5, 9.57e5])[::-1] / 2
    lost = (2 * np.pi) ** 2 * (
        modes.frequencies[0] ** 2 - ss.structures.sac(3, gravity=True).modes().frequencies[0] ** 2
    )
    assert lost == pytest.approx(above @ sway**2 / (13 * 12 * INCH), rel=0.02)
