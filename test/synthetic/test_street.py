import cv2
import numpy as np
import pytest

from context_proposals.synthetic import CAMERA_HEIGHT, Street


@pytest.fixture(scope="module")
def street():
    return Street()


@pytest.mark.parametrize("size", [(375, 1242), (480, 640)])
def test_opencv_measures_the_true_disparity(size):
    street = Street(size=size)
    frame, truth = street[7], street.truth(7).disparity
    assert frame.left.shape == frame.right.shape == (*size, 3)
    matcher = cv2.StereoSGBM_create(0, 128, 5, P1=200, P2=800, uniquenessRatio=10)
    measured = matcher.compute(frame.left[..., 1].copy(), frame.right[..., 1].copy()) / 16
    error = np.abs(measured - truth)[:, 128:][~np.isnan(truth[:, 128:])]
    assert np.mean(error < 1) > 0.85
    assert np.median(error) < 0.5


def test_the_road_has_the_disparity_of_a_plane(street):
    camera, rows = street.camera, np.arange(330, 375)
    expected = camera.baseline * (rows - camera.cy) / CAMERA_HEIGHT
    np.testing.assert_allclose(street.truth(0).disparity[rows, 620], expected, atol=1e-3)


@pytest.mark.parametrize("index", [0, 39])
def test_pictures_are_flat_and_everything_else_stands_out(street, index):
    truth, detections = street.truth(index), street[index].detections
    assert set(truth.roles[truth.planted]) == {
        "person in the sky", "car the size of a house", "poster", "reflection"
    }  # fmt: skip
    assert {"child", "seated person", "half-hidden person"} < set(truth.roles[~truth.planted])
    boxes = detections.xyxy.round().astype(int)
    for role, (left, top, right, bottom) in zip(truth.roles, boxes, strict=True):
        relief = np.ptp(np.nan_to_num(truth.disparity[top:bottom, left:right]))
        assert (relief < 0.01) == (role in ("poster", "reflection")), role


def test_frames_move_repeat_exactly_and_end(street):
    assert np.array_equal(street[3].left, Street()[3].left)
    assert not np.array_equal(street[3].detections.xyxy, street[4].detections.xyxy)
    assert [frame.stamp_ns for frame in Street(2, (32, 64))] == [100_000_000, 200_000_000]
