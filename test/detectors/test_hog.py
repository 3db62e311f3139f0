import numpy as np
import pytest

from context_proposals.core.boxes import iou
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.io.kitti import read_boxes, read_image


def test_it_finds_what_the_data_sets_hog_found(data):
    wanted = read_boxes(data / "kitti/val/detections/hog/000005.txt")[0]
    found = load_detector(DetectorSettings("hog")).detect(
        read_image(data / "kitti/val/image_2/000005.jpg")
    )[0]
    assert iou(found.xyxy, wanted.xyxy).item() > 0.85
    assert found.scores == pytest.approx(wanted.scores, abs=0.01)
    assert list(found.names) == ["person"]


@pytest.mark.parametrize("shape", [(16, 16), (100, 20, 3), (100, 100)])
def test_a_blank_image_of_any_size_has_nobody(shape):
    assert len(load_detector(DetectorSettings("hog")).detect(np.zeros(shape, np.uint8))) == 0
