import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stereo_scenes import ground_disparity

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.settings import Settings
from context_proposals.depth import Depth, StereoMatcher, locate
from context_proposals.io.kitti import ObjectFolder

CAMERA = StereoCamera(500, 500, 320, 120, 0.5)


def walker():
    """1.6 m tall and 10 m ahead, filling under half of the box, with a wall at 25 m."""
    disparity = np.fmax(ground_disparity((240, 640), CAMERA, 1.6)[0], 10)
    disparity[120:200, 313:327] = 25
    return Depth(disparity, CAMERA), Boxes([[305, 120, 335, 200]], [1], ["person"])


def test_the_background_is_ignored():
    centres, sizes = locate(*walker())
    np.testing.assert_allclose(centres, [[0, 0.8, 10.3]], atol=0.01)
    np.testing.assert_allclose(sizes, [[0.6, 1.6, 0.6]], atol=0.01)


def test_a_pole_in_front_is_ignored():
    depth, boxes = walker()
    depth.disparity[:, 306:312] = 60
    assert locate(depth, boxes)[0][0, 2] == pytest.approx(10.3, abs=0.01)


@pytest.mark.parametrize(("width", "length"), [(1.6, 3.9), (3.9, 1.6)], ids=["end on", "side on"])
def test_a_cars_centre_lies_behind_its_near_face(width, length):
    depth, _ = walker()
    left, right = round(320 - 25 * width), round(320 + 25 * width)
    depth.disparity[125:200, left:right] = 25
    centres, sizes = locate(depth, Boxes([[left, 125, right, 200]], [1], ["Car"]))
    np.testing.assert_allclose(sizes, [[width, 1.5, length]], atol=0.05)
    assert centres[0, 2] == pytest.approx(10 + length / 2, abs=0.05)


def test_missing_depth_is_nan():
    depth, boxes = walker()
    for lacking in (None, Depth(depth.disparity), Depth(depth.disparity * np.nan, CAMERA)):
        assert np.isnan(locate(lacking, boxes)).all()
    assert np.shape(locate(depth, Boxes.empty())) == (2, 0, 3)


@given(st.lists(st.floats() | st.floats(-50, 700), min_size=4, max_size=4), st.booleans())
def test_any_box_is_located_wholly_or_not_at_all(corners, is_car):
    centres, sizes = locate(walker()[0], Boxes([corners], [1], ["car" if is_car else None]))
    assert np.isnan([centres, sizes]).all() or (np.isfinite(centres).all() and (sizes >= 0).all())


def test_unoccluded_kitti_cars_are_within_five_percent(data):
    folder, matcher = ObjectFolder(data / "kitti/val"), StereoMatcher(Settings(device="cpu"))
    errors = []
    for index, name in enumerate(folder.names):
        if name in folder.right_paths:
            frame, labels = folder[index], folder.labels(name)
            centres, _ = locate(
                matcher.measure(frame.left, frame.right, frame.camera), labels.boxes
            )
            middles = labels.locations - np.outer(labels.dimensions[:, 0] / 2, [0, 1, 0])
            truth = np.linalg.norm(middles, axis=1)
            cars = (labels.boxes.names == "Car") & (labels.occlusion == 0) & (truth < 40)
            errors.extend(abs(np.linalg.norm(centres, axis=1) / truth - 1)[cars])
    assert len(errors) > 40
    assert np.median(errors) < 0.05
