import numpy as np
import pytest

from context_proposals.core.boxes import Boxes
from context_proposals.core.camera import StereoCamera
from context_proposals.core.frame import Frame
from context_proposals.evaluation.perturbations import PERTURBATIONS
from context_proposals.evaluation.speed.workload import resized

CAMERA = StereoCamera(700, 690, 610, 170, 0.5)
SIZE, SPOT = (375, 1242), (700, 200, 720, 230)
CHANGES = {name: change.frame for name, change in PERTURBATIONS.items()} | {
    "to 640x480": lambda frame: resized(frame, (480, 640)),
    "to 1920x300": lambda frame: resized(frame, (300, 1920)),
}


def frame_with_spot():
    image = np.zeros((*SIZE, 3), np.uint8)
    image[SPOT[1] : SPOT[3], SPOT[0] : SPOT[2]] = 240
    return Frame("", 0, image, image, CAMERA, Boxes([SPOT], [1], ["car"]))


def spot(frame):
    """The bright spot's centre in pixels, and its direction from the camera."""
    weights = np.atleast_3d(frame.left)[..., 0].astype(float)
    y, x = (np.average(places, weights=weights) for places in np.indices(weights.shape))
    camera = frame.camera
    return (x, y), ((x - camera.cx) / camera.fx, (y - camera.cy) / camera.fy)


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_the_calibration_and_the_boxes_follow_the_pixels(change):
    changed = change(frame_with_spot())
    pixel, direction = spot(changed)
    assert direction == pytest.approx(spot(frame_with_spot())[1], abs=1e-4)
    assert changed.detections.xyxy.reshape(2, 2).mean(axis=0) - 0.5 == pytest.approx(pixel, abs=0.1)


@pytest.mark.parametrize("size", [(480, 640), (1080, 1920), (1186, 3928), (300, 1920)])
def test_resizing_gives_the_size_asked_for(size):
    assert resized(frame_with_spot(), size).right.shape[:2] == size


def test_a_crop_keeps_only_whole_boxes_and_maps_them_back():
    crop = PERTURBATIONS["cropped to 640 wide"]
    boxes = Boxes([SPOT, (280, 0, 320, 50), (0, 0, 50, 50)], [1] * 3, ["car"] * 3)
    assert crop.in_view(boxes, SIZE).tolist() == [True, False, False]
    np.testing.assert_allclose(crop.back(crop.forward(boxes, SIZE), SIZE).xyxy, boxes.xyxy)
