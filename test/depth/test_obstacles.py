import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.core.camera import StereoCamera
from context_proposals.depth import Depth
from context_proposals.depth.matcher import StereoMatcher
from context_proposals.depth.obstacles import MAX_POINTS, find_obstacles
from context_proposals.metrics.obstacle_bearings import score_bearings
from context_proposals.synthetic.rendering import Mesh, Renderer, View
from context_proposals.synthetic.scenery import block
from context_proposals.synthetic.surfaces import material, placed, sheet, tube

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
        pytest.param(1.6, (9, -1, 0.7, 0, 0.25), id="a person lying down"),
        pytest.param(2.5, (9, -1, 0.7, 0, 0.25), id="a person lying before a lorry"),
        pytest.param(0.3, (2, 0, 0.2, 0, 0.1), id="a brick before a small robot"),
    ],
)
def test_only_what_is_in_the_way_stays(height, board):
    z, left, right, *_ = board
    points = scene(height, board, (9, -3, 3, 3, 4)).obstacles  # The second is a sign overhead.
    assert points.dtype == np.float32
    assert points[:, 2] == pytest.approx(z, rel=0.04)
    assert [points[:, 0].min(), points[:, 0].max()] == pytest.approx([left, right], abs=0.4)


@pytest.mark.parametrize(("height", "baseline"), [(1.65, 0.54), (2.5, 0.3), (1.0, 0.2)])
def test_low_and_thin_things_are_found_through_the_matcher(height, baseline):
    rng, camera = np.random.default_rng(0), StereoCamera(700, 700, 320, 60, baseline)
    cloth, asphalt = material((70, 90, 60), rng), material((110, 110, 110), rng)
    places = {"lying": (-1.5, 9), "feet first": (0.3, 9), "pole": (0.8, 5), "toddler": (1.7, 6)}
    mesh = Mesh(
        [
            sheet((-15, 0, 30), (0, 0, -29), (30, 0, 0), asphalt, (30, 30)),
            *placed(block((1.7, 0.25, 0.4), cloth), (-1.5, 0, 9)),
            *placed(block((0.45, 0.27, 1.7), cloth), (0.3, 0, 9)),
            tube([(0.8, 1.2, 5), (0.8, 0, 5)], (0.02, 0.02), cloth),
            tube([(1.7, 0.75, 6), (1.7, 0, 6)], (0.12, 0.12), cloth),
        ]
    )
    views = [View((x, height, 0), (400, 640), 700, 320, 60) for x in (0, baseline)]
    (left, _), (right, _) = Renderer(mesh).draw(mesh, views)
    depth = StereoMatcher().measure(left, right, camera)
    for image in (left, None):
        points = find_obstacles(depth.disparity, camera, depth.ground, image)[:, ::2]
        gaps = {name: np.hypot(*(points - place).T).min() for name, place in places.items()}
        assert max(gaps.values()) < 0.4, gaps


def test_a_kerb_and_its_pavement_are_ground_but_a_person_lying_there_is_not():
    def street(lying):
        metres = np.where(Y > 0, 1.6 / np.maximum(Y, 1e-6), 1000)
        metres = np.where(metres > 7, np.maximum(metres * (1.6 - 0.14) / 1.6, 7), metres)
        metres[(abs(X * 9) < 0.8) & (lying > 1.46 - Y * 9) & (metres > 9)] = 9
        return Depth(CAMERA.disparity(metres), CAMERA).obstacles

    assert len(street(0)) == 0
    assert np.median(street(0.25)[:, 2]) == pytest.approx(9)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_the_image_trims_spread_depth_but_never_removes_a_plain_object(channels):
    depth, plain = scene(1.6, (8, 0.8, 1.4, 0, 0.45)), np.full((480, 640, *channels), 99, np.uint8)
    striped = plain.copy()
    striped[:, (X[0] * 8 > 1) & (X[0] * 8 < 1.2) & (np.arange(640) % 4 < 2)] = 200
    for image, extent in ((plain, [0.8, 1.4]), (striped, [1, 1.2])):
        x = Depth(depth.disparity, CAMERA, image).obstacles[:, 0]
        assert [x.min(), x.max()] == pytest.approx(extent, abs=0.15 if image is plain else 0.05)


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
    things = at((0.5, 10, 1), (1.5, 10, 1), (4.5, 10, -1), (5.5, 20.5, 1))
    own_car, below_the_image = at((3.5, 2.3, 0.8)), at((6.5, 4, 1.2))
    scan = np.vstack([road, things, own_car, below_the_image])
    ours = at((0.5, 10.9, 0), (1.5, 12, 0), (2.5, 10, 0), (4.5, 10, 0), (5.5, 19.5, 0))
    camera = StereoCamera(500, 500, 3, 100, 0.2)  # The right one sees from 0.8° on, at 10 m.
    assert score_bearings(ours, scan, camera, (200, 80)) == {
        "blocked": 3, "marked": 1, "visible": 1, "visible and marked": 0,
        "free": 5, "falsely marked": 2, "in the open": 1,
    }  # fmt: skip
