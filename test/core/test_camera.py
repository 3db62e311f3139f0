import logging

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.core.camera import StereoCamera, delivered_projection
from context_proposals.core.errors import InputError


def projection(tx=0.0, ty=0.0, cx=609.56, cy=172.85, fx=721.54):
    return np.array([[fx, 0, cx, tx], [0, fx, cy, ty], [0, 0, 1, 0]])


def test_kittis_baseline_comes_from_both_cameras():
    camera = StereoCamera.from_projections(projection(44.857, 0.216), projection(-339.524, 2.2))
    assert camera.baseline == pytest.approx(0.5327, abs=1e-4)


@pytest.mark.parametrize(
    ("baseline", "warning"), [(0.121, ""), (-0.121, "wrong sign"), (121, "mm"), (-121, "mm")]
)
def test_a_drivers_tx_is_corrected_aloud_and_once(baseline, warning, caplog):
    with caplog.at_level(logging.WARNING):
        for _ in range(2):
            camera = StereoCamera.from_projections(projection(), projection(-721.54 * baseline))
    assert camera.baseline == pytest.approx(0.121)
    assert caplog.text.count(warning) == 1 if warning else not caplog.text


@pytest.mark.parametrize(
    ("right", "cause"),
    [
        (projection(), "baseline is zero"),
        (projection(-0.12), "impossible"),
        (projection(-5000), "impossible"),
        (projection(-1e9), "impossible"),
        (projection(ty=-80), "above the other"),
        (projection(-80, cy=180), "differ in cy"),
        (projection(-80, fx=700), "differ in fx"),
        (projection(np.nan), "not a rectified projection"),
        (projection(-80).T.reshape(3, 4), "not a rectified projection"),
        (np.zeros(12), "all zeros"),
        (np.eye(3), "shape"),
        (None, "shape"),
        ("P", "not numbers"),
    ],
)
def test_bad_calibration_names_its_cause(right, cause):
    with pytest.raises(InputError, match=cause) as error:
        StereoCamera.from_projections(projection(), right)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("fx", [0, -700, np.inf, "wide", None])
def test_the_constructor_checks_too(fx):
    with pytest.raises(InputError):
        StereoCamera(fx, 700, 300, 200, 0.1)


@given(
    right_cx=st.floats(560, 660),
    z=st.floats(1, 80),
    roi=st.tuples(st.integers(0, 300), st.integers(0, 300)),
    binning=st.tuples(st.integers(0, 4), st.integers(0, 4)),
)
def test_depth_survives_cropping_binning_and_unequal_principal_points(right_cx, z, roi, binning):
    sensors = projection(), projection(-86, cx=right_cx)
    camera = StereoCamera.from_projections(
        *(delivered_projection(p, roi, binning) for p in sensors)
    )
    left, right = (((p @ [1, 2, z, 1])[:2] / z - roi) / np.maximum(binning, 1) for p in sensors)
    assert camera.depth(left[0] - right[0]) == pytest.approx(z)
    assert camera.disparity(z) == pytest.approx(left[0] - right[0])
    assert (left - (camera.cx, camera.cy)) / (camera.fx, camera.fy) * z == pytest.approx([1, 2])
