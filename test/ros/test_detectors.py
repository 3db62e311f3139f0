"""Other detectors' message types, image sizes and class ids."""

import numpy as np
import pytest
from ros_rig import BEST_EFFORT, LATCHED, SIZE, UNHURRIED, Rig, build, frame, outcomes

from context_proposals import Boxes
from context_proposals.core.detection_format import DetectionFormat
from context_proposals.messages.detections import SPATIAL, YOLO, best_class, extent
from context_proposals.ros.topics import (
    DETECTION_CLASSES,
    DETECTIONS,
    FILTERED,
    NATIVE,
    REJECTED,
    VERDICTS,
)

ISAAC = DetectionFormat("isaac_ros_yolov8")
SCALE = 640 / SIZE[1]
PADDING = (640 - SCALE * SIZE[0]) / 2


def renamed(names, others):
    def change(messages):
        for detection in messages[DETECTIONS].detections:
            hypothesis = detection.results[0].hypothesis
            hypothesis.class_id = names.get(hypothesis.class_id.lower(), others)

    return change


def like_isaac(messages):
    renamed({"person": "0", "car": "2"}, "1")(messages)
    for box in (detection.bbox for detection in messages[DETECTIONS].detections):
        box.center.position.x *= SCALE
        box.center.position.y = box.center.position.y * SCALE + PADDING
        box.size_x, box.size_y = box.size_x * SCALE, box.size_y * SCALE


@pytest.fixture(scope="module")
def _isaac(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("isaac")) as rig:
        rig.start_ready("pipeline_node", detector_preset=ISAAC.detector_preset, **UNHURRIED)
        yield rig


def test_a_detector_whose_classes_are_never_judged_is_told_so(_isaac):
    rig, change = _isaac, renamed({"person": "Mensch"}, "Auto")
    rig.connect()
    status = rig.until_said("has a class that is judged", action=lambda: rig.feed(change=change))
    assert "'Auto', 'Mensch'" in status.message


def test_a_preset_gives_the_same_verdicts_and_boxes_leave_as_they_came(_isaac, pipeline):
    verdicts = []
    _isaac.connect()
    for rig, change in ((pipeline, None), (_isaac, like_isaac)):
        rig.until_heard("detections_3d", change=change)
        rig.leap()
        for _ in range(4):
            rig.feed(shown=frame(0), change=change)
        rig.audit()
        verdicts.append([outcome.split(":")[0] for outcome in outcomes(rig.heard[VERDICTS][-1])])
    assert verdicts[0] == verdicts[1]
    assert {"kept", "rejected"} <= set(verdicts[0])


def test_depthais_spatial_detections_are_judged_and_also_leave_in_their_own_type(_isaac):
    rig, sent = _isaac, {}
    rig.withdraw(*list(rig.publishers))
    rig.listen(NATIVE[SPATIAL])

    def feed():
        messages = rig.messages()
        like_isaac(messages)
        flat = messages.pop(DETECTIONS)
        boxes = Boxes(np.zeros((len(flat.detections), 4)), *[[0] * len(flat.detections)] * 2)
        array = build.detections_3d(flat.header, boxes, *np.ones((2, len(boxes), 3)))
        for ours, theirs in zip(array.detections, flat.detections, strict=True):
            box, ours.id, ours.results = ours.bbox, theirs.id, theirs.results
            box.center.position.x, box.center.position.y, box.size.x, box.size.y = extent(theirs)
        sent[repr(array.header)] = array
        rig.publish(messages)
        rig.advertise(DETECTIONS, type(array), BEST_EFFORT).publish(array)
        rig.spin(0.2)

    def filtered(name):
        rejecting = [repr(each.header) for each in rig.heard[REJECTED] if each.detections]
        return {key: m for m in rig.heard[name] if (key := repr(m.header)) in rejecting}

    rig.forget()
    rig.until(lambda: filtered(FILTERED).keys() & filtered(NATIVE[SPATIAL]).keys(), feed)
    key = min(filtered(FILTERED).keys() & filtered(NATIVE[SPATIAL]).keys())
    standard, native = filtered(FILTERED)[key].detections, filtered(NATIVE[SPATIAL])[key].detections
    assert 0 < len(native) < len(sent[key].detections)
    assert all(detection in sent[key].detections for detection in native)
    assert [(d.id, extent(d)) for d in standard] == [(d.id, extent(d)) for d in native]


def test_numeric_ids_are_never_guessed_and_label_info_names_them(pipeline):
    change = renamed({"person": "909", "car": "808"}, "999")
    pipeline.until_said("numeric class ids", action=lambda: pipeline.feed(change=change))
    assert pipeline.heard[FILTERED] == pipeline.sent
    names = build.label_info(build.header(0, ""), {909: "person", 808: "car"})
    pipeline.advertise(DETECTION_CLASSES, qos=LATCHED).publish(names)
    pipeline.until_filtering(change=change)


def test_yolo_ros_is_answered_in_its_own_type_too(rig):
    yolo = pytest.importorskip("yolo_msgs.msg", reason="source a workspace that has yolo_ros")
    rig.start_ready("pipeline_node", detector_preset="yolo_ros", **UNHURRIED)
    rig.listen(NATIVE[YOLO])
    sent = {}

    def feed():
        messages = rig.messages()
        standard = messages.pop(DETECTIONS)
        array = sent[repr(standard.header)] = yolo.DetectionArray(header=standard.header)
        for each in standard.detections:
            name, score = best_class(each)
            found = yolo.Detection(class_name=name, score=score, id=each.id)
            box, found.mask.data = found.bbox, [yolo.Point2D(x=1.0)]
            box.center.position.x, box.center.position.y, box.size.x, box.size.y = extent(each)
            array.detections.append(found)
        rig.publish(messages | {DETECTIONS: array})
        rig.spin(0.2)

    def shortened():
        answers = rig.heard[NATIVE[YOLO]]
        return [a for a in answers if len(a.detections) < len(sent[repr(a.header)].detections)]

    rig.until(shortened, feed)
    native = shortened()[0]
    rig.until(lambda: native.header in [each.header for each in rig.heard[FILTERED]])
    (standard,) = (each for each in rig.heard[FILTERED] if each.header == native.header)
    kept = [each.id for each in standard.detections]
    assert kept
    assert native.detections == [d for d in sent[repr(native.header)].detections if d.id in kept]
