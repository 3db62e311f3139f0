import math

import made_bags as made
import numpy as np
import pytest

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList
from context_proposals.messages.detections import Reach, complaints, rescored, to_boxes


def array(*detections):
    return made.message("vision_msgs/Detection2DArray", detections=list(detections))


def test_each_detection_has_a_row_whatever_it_holds():
    message = array(
        made.detection([("dog", math.nan), ("2", 0.2), ("0", 0.7)]),
        made.detection([]),
        made.detection([("Pedestrian", 87.0)], centre=(math.nan, 1.0), size=(0.0, 0.0)),
    )
    boxes = to_boxes(message, ClassList.load("coco_yolo"))
    assert list(boxes.names) == ["person", "", "Pedestrian"]
    np.testing.assert_equal(boxes.scores, [0.7, math.nan, 87])
    np.testing.assert_equal(boxes.xyxy[::2], [[15, 22, 25, 38], [math.nan, 1, math.nan, 1]])


def test_rescoring_changes_the_best_score_alone_and_in_a_copy():
    message = array(made.detection([]), made.detection([("a", 0.1), ("b", 0.5)]), made.detection())
    message.detections[1].id = "track 7"
    boxes = Boxes(np.zeros((2, 4)), [0.8, math.nan], ["b", ""], ids=[1, 0])
    changed, empty = rescored(message, boxes).detections
    assert (changed.id, [r.hypothesis.score for r in changed.results]) == ("track 7", [0.1, 0.8])
    assert empty.results == []
    assert (len(message.detections), message.detections[1].results[1].hypothesis.score) == (3, 0.5)


def test_a_lowered_detection_keeps_its_class():
    message = array(made.detection([("dog", 0.3), ("person", 0.4)]))
    (lowered,) = rescored(message, Boxes(np.zeros((1, 4)), [0.1], ["person"])).detections
    assert [r.hypothesis.score for r in lowered.results] == pytest.approx([0.075, 0.1])
    assert message.detections[0].results[0].hypothesis.score == 0.3


FAULTS = {
    "digits": ([10, 10, 50, 90], 0.5, "0", "class ids"),
    "percentages": ([10, 10, 50, 90], 87, "car", "percentages"),
    "margins": ([10, 10, 50, 90], -0.4, "car", "margins"),
    "the network's pixels": ([300, 400, 350, 500], 0.5, "car", "another image size"),
    "shares": ([0.1, 0.2, 0.4, 0.9], 0.5, "car", "another image size"),
}


@pytest.mark.parametrize(("box", "score", "name", "cause"), FAULTS.values(), ids=FAULTS)
def test_faults_are_named(box, score, name, cause):
    (text,) = complaints(Boxes([box], [score], [name]), (375, 1242))
    assert cause in text


@pytest.mark.parametrize(("scale", "suspected"), [(1, False), (640 / 1242, True)])
def test_letterboxed_boxes_that_fit_the_image_show_over_many_frames(scale, suspected):
    reach = Reach()
    for right in np.random.default_rng(0).uniform(50, 1242, (30, 3)):
        corners = np.column_stack([right - 40, [150] * 3, right, [250] * 3]) * scale
        text = reach.suspicion(Boxes(corners, [0.5] * 3, ["car"] * 3), 1242)
    assert ("network's image size" in text) == suspected


def test_odd_boxes_are_no_fault_of_the_set_up():
    corners = [[1200, 300, 1300, 420], [0, 0, 0, 0], [math.nan] * 4]
    assert complaints(Boxes(corners, [0.5, 1, math.nan], ["car", "CAR", ""]), (375, 1242)) == []
