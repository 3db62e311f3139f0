import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import Depth
from context_proposals.depth.obstacles import MAX_POINTS
from context_proposals.metrics.obstacle_bearings import score_bearings

CAMERA = StereoCamera(500, 500, 320, 200, 0.3)
Y, X = (np.mgrid[:480, :640] - np.reshape([CAMERA.cy, CAMERA.cx], (2, 1, 1))) / 500


def scene(height, *boards):
    """A floor under a sky of tiny disparities. A board is (z, left, right, bottom, top) metres."""
    metres = np.where(Y > 0, height / np.maximum(Y, 1e-6), 1000)
    for z, left, right, bottom, top in boards:
        up = height - Y * z
        metres[(left < X * z) & (X * z < right) & (bottom < up) & (up < top)] = z
    noise = np.random.default_rng(0).normal(0, 0.1, metres.shape)
    return Depth(CAMERA.disparity(metres) + noise, CAMERA)


@pytest.mark.parametrize(
    ("height", "board"),
    [
        pytest.param(1.6, (8, 1, 1.5, 0, 1.8), id="a person"),
        pytest.param(1.6, (12, -2, -1.9, 0, 1), id="a bollard"),
        pytest.param(1.6, (10, -2, 2, 0.95, 1.05), id="a barrier"),
        pytest.param(0.3, (2, 0, 0.2, 0, 0.1), id="a brick before a small robot"),
    ],
)
def test_only_what_is_in_the_way_stays(height, board):
    z, left, right, *_ = board
    points = scene(height, board, (9, -3, 3, 3, 4)).obstacles  # The second is a sign overhead.
    assert points.dtype == np.float32
    assert points[:, 2] == pytest.approx(z, rel=0.04)
    assert [points[:, 0].min(), points[:, 0].max()] == pytest.approx([left, right], abs=0.4)


def test_without_ground_a_wall_stays_whole():
    depth = Depth(np.full((480, 640), 50.0), CAMERA)
    assert depth.ground is None
    assert MAX_POINTS / 2 < len(depth.obstacles) <= MAX_POINTS
    assert np.ptp(depth.obstacles, axis=0) == pytest.approx([3.84, 2.88, 0], abs=0.4)


def test_stray_matches_and_empty_input_give_nothing():
    disparity = scene(1.6).disparity.copy()
    disparity[180:183, 100:110] = disparity[150::9, 300::7] = 40
    assert Depth(disparity, CAMERA).obstacles.shape == (0, 3)
    assert Depth(np.full((16, 16), np.nan), CAMERA).obstacles.shape == (0, 3)
    assert Depth(disparity).obstacles is None


@given(st.integers(16, 5000), st.floats(1, 3000), st.floats(width=32))
def test_any_depth_gives_a_bounded_finite_cloud(width, focal, value):
    camera = StereoCamera(focal, focal, width / 2, 8, 0.1)
    points = Depth(np.full((16, width), value), camera).obstacles
    assert len(points) <= MAX_POINTS
    assert np.isfinite(points).all()


def test_bearings_are_scored_by_their_nearest_points():
    def at(*places):
        return np.array(
            [[r * np.sin(np.radians(b)), y, r * np.cos(np.radians(b))] for b, r, y in places]
        )

    road = at(*[(bearing, r, 1.6) for bearing in range(-20, 20) for r in (5, 10, 15)])
    scan = np.vstack([road, at((0.5, 10, 1), (1.5, 10, 1), (4.5, 10, -1), (5.5, 20.5, 1))])
    ours = at((0.5, 10.9, 0), (1.5, 12, 0), (2.5, 10, 0), (4.5, 10, 0), (5.5, 19.5, 0))
    assert score_bearings(ours, scan, (-0.3, 8.7)) == {
        "blocked": 2, "marked": 1, "free": 6, "falsely marked": 2, "in the open": 1
    }  # fmt: skip
