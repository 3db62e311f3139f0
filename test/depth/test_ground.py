import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stereo_scenes import ground_disparity

from context_proposals.core.camera import StereoCamera
from context_proposals.depth.ground import fit_ground

SHAPE = (240, 320)


@given(
    height=st.floats(0.2, 6),
    pitch=st.floats(-10, 60),
    roll=st.floats(-20, 20),
    offset=st.floats(-5, 5),
    seed=st.integers(0, 99),
)
def test_any_mounting_is_found_among_obstacles_and_mismatches(height, pitch, roll, offset, seed):
    camera = StereoCamera(260, 250, 150, 110, height / 3, offset)
    disparity, normal = ground_disparity(SHAPE, camera, height, pitch, roll)
    disparity[:220, 20:120] = disparity[220, 20:120] + 10
    rng = np.random.default_rng(seed)
    disparity += rng.normal(0, 0.25, SHAPE)
    disparity = np.where(rng.random(SHAPE) < 0.05, rng.uniform(0, 128, SHAPE), disparity)
    ground = fit_ground(disparity, camera)
    assert ground.height == pytest.approx(height, rel=0.03)
    np.testing.assert_allclose(ground.normal, normal, atol=0.015)
    np.testing.assert_allclose(
        ground.elevation(np.outer([0, -height], normal)), [height, 0], atol=0.03 * height
    )


def test_a_raised_surface_is_not_the_ground_even_if_it_is_larger():
    camera = StereoCamera(260, 260, 160, 100, 0.5)
    disparity, _ = ground_disparity(SHAPE, camera, 1.6)
    disparity[:, :180] = ground_disparity(SHAPE, camera, 0.7)[0][:, :180]
    assert fit_ground(disparity, camera).height == pytest.approx(1.6, rel=0.01)


@pytest.mark.parametrize(
    "disparity",
    [
        np.full(SHAPE, np.nan),
        np.full(SHAPE, np.inf),
        np.zeros(SHAPE),
        np.random.default_rng(0).normal(30, 0.2, SHAPE),
        np.tile(np.linspace(60, 5, SHAPE[1]), (SHAPE[0], 1)),
        np.tile(np.linspace(60, 5, SHAPE[0])[:, None], (1, SHAPE[1])),
    ],
    ids=["unknown", "touching", "infinity", "wall ahead", "wall beside", "ceiling"],
)
def test_no_ground_in_view(disparity):
    assert fit_ground(np.float32(disparity), StereoCamera(260, 260, 160, 100, 0.5)) is None
