from concurrent.futures import ThreadPoolExecutor
from unittest.mock import patch

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numba.core import event
from stereo_scenes import ground_disparity, layered_pair

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.errors import InputError
from context_proposals.core.settings import Settings
from context_proposals.depth import Depth, StereoMatcher, locate
from context_proposals.depth.grid import Grid
from context_proposals.depth.matcher import search_range
from context_proposals.depth.sgm_ops import ROW_GAP, UNKNOWN, fill_gaps
from context_proposals.metrics.disparity_error import d1
from context_proposals.synthetic import Street

KITTI = StereoCamera(721.5, 721.5, 609.6, 172.9, 0.5327)


@pytest.fixture
def matcher():
    return StereoMatcher(Settings(device="cpu"))


@pytest.mark.parametrize("truth", [0, 5.25, 12.5, 40.75, 125])
def test_disparity_is_finer_than_a_pixel(matcher, truth):
    disparity = matcher.match(*layered_pair((64, 300), truth))[:, 130:]
    assert np.isfinite(disparity).mean() > 0.97
    assert np.nanmean(abs(disparity - truth)) < 0.15


@pytest.mark.parametrize(
    ("metres", "width", "height", "share"),
    [(30, 0.5, 1.7, 0.8), (50, 0.5, 1.7, 0.45), (30, 0.35, 1.1, 0.5), (15, 0.17, 1.5, 0.6)],
    ids=["person", "far person", "child", "pole"],
)
@pytest.mark.parametrize("corner", [(150, 10), (151, 11)])
def test_small_things_keep_their_depth(matcher, metres, width, height, share, corner):
    """The hardest case: they have the background's brightness and texture."""
    x, y = corner
    box = (x, y, x + round(KITTI.fx * width / metres), y + round(KITTI.fy * height / metres))
    layers = [(*box, float(KITTI.disparity(metres)))]
    found = [matcher.match(*layered_pair((100, 240), 3.0, layers, seed, 3)) for seed in range(6)]
    depth = KITTI.depth(np.array(found))[:, box[1] : box[3], box[0] : box[2]]
    assert np.mean(abs(depth / metres - 1) < 0.05) > share


@pytest.mark.parametrize("baseline", [0.12, 0.54])
def test_distant_people_keep_their_depth_in_a_large_image(matcher, baseline):
    camera, ranges = StereoCamera(1100, 1100, 960, 270, baseline), [10, 20, 30]
    people = [
        (301 * n, 200, 301 * n + 550 // z, 200 + 1870 // z, float(camera.disparity(z)))
        for n, z in enumerate(ranges, 1)
    ]
    pair = layered_pair((541, 1919), float(camera.disparity(160)), people, noise=2)
    depth = camera.depth(matcher.match(*pair, camera))
    found = [np.nanmedian(depth[top:bottom, left:right]) for left, top, right, bottom, _ in people]
    assert found == pytest.approx(ranges, rel=0.05)


@settings(max_examples=25)
@given(
    height=st.integers(130, 200),
    width=st.integers(200, 300),
    most_pixels=st.sampled_from([4000, 16000]),
    offset=st.floats(-9, 9),
    baseline=st.sampled_from([0.1, 2]),
    threads=st.integers(1, 4),
)
def test_a_reduced_pair_gives_full_size_pixels(
    height, width, most_pixels, offset, baseline, threads
):
    camera, truth = StereoCamera(700, 700, 100, 60, baseline, offset), offset + 13.3
    pair = layered_pair((height, width), truth, [(0, height // 2, width + 99, height, truth + 9)])
    with patch("context_proposals.depth.grid.MAX_PIXELS", most_pixels):
        found = StereoMatcher(Settings(device="cpu", threads=threads)).match(*pair, camera)
    assert found.shape == (height, width)
    for rows, expected in (
        (np.s_[: height // 2 - 16], truth),
        (np.s_[height // 2 + 16 :], truth + 9),
    ):
        assert np.mean(abs(found[rows, 48:] - expected) < 1.5) > 0.9


@pytest.mark.parametrize(("level", "is_filled"), [(128, True), (20, False)])
def test_a_plain_thing_does_not_take_the_depth_of_a_wall_that_looks_different(level, is_filled):
    cells, brightness = np.int16([320, *[UNKNOWN] * 9, 330]), np.uint8([128, *[level] * 9, 128])
    fill_gaps(cells, brightness, 0, 1, len(cells), ROW_GAP)
    assert list(cells[1:-1]) == (list(range(321, 330)) if is_filled else [UNKNOWN] * 9)


def test_what_the_right_camera_cannot_see_is_unknown(matcher):
    disparity = matcher.match(*layered_pair((80, 300), 20, [(180, 0, 260, 80, 50)]))
    assert np.isnan(disparity[:, 154:176]).mean() > 0.9
    assert np.isnan(disparity[:, :16]).mean() > 0.9


@pytest.mark.parametrize("level", [0, 128, 255])
def test_a_blank_image_has_no_depth(matcher, level):
    blank = np.full((60, 200, 3), level, np.uint8)
    assert np.isnan(matcher.match(blank, blank)).all()


@pytest.mark.parametrize("offset", [-30.4, 150.2])
def test_principal_points_may_differ(matcher, offset):
    camera = StereoCamera(700, 700, 200, 30, 0.5, offset)
    depth = matcher.measure(*layered_pair((60, 400), offset + 17.5), camera)
    assert np.nanmedian(depth.points[..., 2]) == pytest.approx(20, rel=0.02)


@pytest.mark.parametrize(
    ("width", "camera", "min_depth", "expected"),
    [
        (1242, KITTI, 0, (0, 128)),
        (1242, None, 0, (0, 128)),
        (640, None, 0, (0, 128)),
        (1987, StereoCamera(1154, 1154, 975, 277, 0.5327), 0, (0, 192)),
        (3840, None, 0, (0, 384)),
        (1242, KITTI, 1.6, (0, 256)),
        (1242, KITTI, 10, (0, 64)),
        (100, KITTI, 0.01, (0, 128)),
        (1242, StereoCamera(700, 700, 600, 170, 0.5, -3.2), 0, (-4, 128)),
    ],
)
def test_the_range_follows_the_camera(width, camera, min_depth, expected):
    assert search_range(Grid.of((100, width)), camera, min_depth) == expected


def test_a_surface_at_min_depth_is_measured():
    matcher = StereoMatcher(Settings(device="cpu", min_depth=2.0))
    depth = matcher.measure(*layered_pair((60, 500), float(KITTI.disparity(2.0))), KITTI)
    assert np.nanmedian(depth.points[..., 2]) == pytest.approx(2.0, rel=0.01)


def test_impossible_ranges_name_their_cause():
    with pytest.raises(InputError, match=r"min_depth.*0\.38 or more"):
        search_range(Grid.of((375, 1242)), KITTI, 0.1)
    assert search_range(Grid.of((375, 1242)), KITTI, 0.38).lanes == 1024
    with pytest.raises(InputError, match="principal points"):
        search_range(Grid.of((480, 640)), StereoCamera(700, 700, 300, 170, 0.5, 900), 0)


def test_callers_on_many_threads_get_their_own_results(matcher):
    pairs = [layered_pair((90, 200), 4 + seed, seed=seed) for seed in range(6)]
    expected = [matcher.match(*pair).copy() for pair in pairs]
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda pair: matcher.match(*pair), pairs * 5))
    np.testing.assert_array_equal(found, expected * 5)


def test_nothing_compiles_after_warm_up(matcher):
    matcher.warm_up()
    left, right = layered_pair((61, 333, 3), 7)
    frozen = np.frombuffer(left.tobytes(), np.uint8).reshape(left.shape)
    camera = StereoCamera(2000, 2000, 160, 0, 1, -5)
    floor, _ = ground_disparity((61, 333), camera, 1)
    with event.install_recorder("numba:compiler_lock") as compilations:
        for image in (frozen, np.asfortranarray(left), left[..., ::-1], left[..., 0]):
            assert matcher.measure(image, right, camera).points.shape == (61, 333, 3)
        for disparity in (
            floor,
            np.asfortranarray(floor, float),
            np.broadcast_to(floor, floor.shape),
        ):
            depth = Depth(disparity, camera)
            assert depth.points is not None
            assert depth.ground is not None
            locate(depth, Boxes(np.ones((4, 3)).T, [1] * 3, ["car"] * 3))
    assert not compilations.buffer


def test_the_rendered_street(matcher):
    street = Street(frames=1)
    frame, truth = street[0], street.truth(0)
    depth = matcher.measure(frame.left, frame.right, frame.camera)
    error = abs(depth.disparity - truth.disparity)
    assert np.isfinite(error).sum() > 0.8 * np.isfinite(truth.disparity).sum()
    assert np.nanmedian(error) < 0.3
    assert depth.ground.height == pytest.approx(1.65, abs=0.03)
    np.testing.assert_allclose(depth.ground.normal, [0, -1, 0], atol=0.01)
    centres, _ = locate(depth, frame.detections)
    real = ~truth.planted
    np.testing.assert_allclose(centres[real, 2], truth.centres[real, 2], rtol=0.06)
    np.testing.assert_allclose(centres[real, :2], truth.centres[real, :2], atol=0.4)


def test_fewer_errors_than_opencv_on_kitti(matcher, data):
    peer = cv2.StereoSGBM_create(
        0, 128, 5, P1=200, P2=800, uniquenessRatio=10, mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY
    )
    folder, ours, theirs = data / "kitti_stereo/val", [], []
    for path in sorted((folder / "image_2").iterdir()):
        pair = [cv2.imread(str(folder / side / path.name)) for side in ("image_2", "image_3")]
        truth = cv2.imread(str(folder / "disp_noc_0" / f"{path.stem}.png"), cv2.IMREAD_UNCHANGED)
        truth = np.where(truth > 0, truth / 256, np.nan)
        greys = [cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) for image in pair]
        found = peer.compute(*(np.pad(grey, [(0, 0), (128, 0)], "edge") for grey in greys))[:, 128:]
        ours.append((matcher.match(*pair), truth))
        theirs.append((np.where(found >= 0, found / 16, np.nan), truth))
    assert d1(ours) <= 0.5 * d1(theirs)
