import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from context_proposals.core.boxes import Boxes
from context_proposals.core.detection_format import FITS, DetectionFormat
from context_proposals.core.errors import InputError


def letterboxed(image):
    return cv2.copyMakeBorder(cv2.resize(image, (640, 360)), 140, 140, 0, 0, cv2.BORDER_CONSTANT)


SEEN = {
    "yolo_ros": (DetectionFormat("yolo_ros"), lambda image: image),
    "isaac": (DetectionFormat("isaac_ros_yolov8"), letterboxed),
    "depthai": (
        DetectionFormat("depthai_ros_driver"),
        lambda i: cv2.resize(i[:, 280:1000], (300, 300)),
    ),
    "depthai's YOLO": (
        DetectionFormat("depthai_ros_driver", "416"),
        lambda image: cv2.resize(image[:, 280:1000], (416, 416)),
    ),
    "stretched": (
        DetectionFormat("", "512 X 256", "Stretched"),
        lambda i: cv2.resize(i, (512, 256)),
    ),
}


@pytest.mark.parametrize(("form", "fit"), SEEN.values(), ids=SEEN)
def test_a_box_in_the_detectors_image_is_found_in_the_left_one(form, fit):
    image = np.zeros((720, 1280), np.uint8)
    image[200:500, 700:900] = 255
    x, y, width, height = cv2.boundingRect((fit(image) > 127).astype(np.uint8))
    found = form.to_left(Boxes([[x, y, x + width, y + height]], [1], ["a"]), image.shape)
    np.testing.assert_allclose(found.xyxy, [[700, 200, 900, 500]], atol=2)


@given(st.sampled_from(FITS), *[st.integers(16, 4000)] * 4)
def test_from_left_undoes_to_left(fit, width, height, rows, columns):
    form, boxes = DetectionFormat("", f"{width}x{height}", fit), Boxes([[1, 2, 30, 40]], [1], ["a"])
    back = form.from_left(form.to_left(boxes, (rows, columns)), (rows, columns))
    np.testing.assert_allclose(back.xyxy, boxes.xyxy)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        (["yolo"], "one of yolo_ros, isaac_ros_yolov8, depthai_ros_driver"),
        (["", "640x640"], "go together"),
        (["", "", "cropped"], "go together"),
        (["", "0x640", "cropped"], "such as 640x480"),
    ],
)
def test_an_unclear_format_is_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        DetectionFormat(*fields)
