import math

import made_bags as made
import numpy as np
import pytest

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList
from context_proposals.io.bag.definitions import BUILDER
from context_proposals.messages.detections import ClassCheck, complaints, rescored, to_boxes
from context_proposals.messages.verdicts import select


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
}


@pytest.mark.parametrize(("box", "score", "name", "cause"), FAULTS.values(), ids=FAULTS)
def test_faults_are_named(box, score, name, cause):
    (text,) = complaints(Boxes([box], [score], [name]))
    assert cause in text


def test_classes_that_are_never_judged_are_shown_until_one_is():
    check = ClassCheck()
    assert not check.warning()
    check.add(Boxes(np.zeros((3, 4)), [1] * 3, ["Mensch", "Auto", "7"]))
    assert "sent 'Auto', 'Mensch', and" in check.warning()
    check.add(Boxes(np.zeros((1, 4)), [1], [" Person"]))
    assert not check.warning()


def test_yolo_ros_detections_become_standard_ones_and_leave_whole():
    def yolo(number, name):
        box = BUILDER.new("yolo_msgs/Detection")
        box.class_id, box.class_name, box.score, box.id = number, name, 0.5, f"track {number}"
        box.bbox.center.position.x, box.bbox.size.x, box.bbox.size.y = 10.0, 4.0, 6.0
        return box

    sent = made.message("yolo_msgs/DetectionArray", detections=[yolo(0, "person"), yolo(2, "")])
    for message in (sent, BUILDER.standard_array(sent)):
        boxes = to_boxes(message, ClassList.load("coco_yolo"))
        assert (list(boxes.names), boxes.xyxy[0].tolist()) == (["person", "car"], [8, -3, 12, 3])
        (kept,) = select(message, ["rejected: a pole", "unjudged: why"], rejected=False).detections
        assert kept is message.detections[1]
        assert kept.id == "track 2"


def test_odd_boxes_are_no_fault_of_the_set_up():
    corners = [[1200, 300, 1300, 420], [0, 0, 0, 0], [math.nan] * 4]
    assert complaints(Boxes(corners, [0.5, 1, math.nan], ["car", "CAR", ""])) == []
