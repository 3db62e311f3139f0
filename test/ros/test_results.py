"""Both layouts, as processes, against the Python pipeline and the rendered street's truth."""

import copy

import numpy as np
import pytest
from ros_rig import LATCHED, PERIOD_NS, SIZE, frame, header_of, street

from context_proposals import Tracker
from context_proposals.core.class_list import ClassList
from context_proposals.core.classes import LABELS, OBJECTS
from context_proposals.messages.detections import to_boxes
from context_proposals.ros.topics import ANSWERS, NATIVE, outputs_of, topic
from context_proposals.semantics import colourise

OUTPUTS = [*outputs_of("depth", "semantics", "context", "fusion"), *ANSWERS]
LAYOUTS = ("one process", "separate")
# Tracks are confirmed over a few frames, and each process numbers them from its own start.
FRAMES = 3
NUMBERED = ("tracks", "detections_missed")


def observe(rig):
    """Every output for the last of some equal frames, that frame's messages, and the graph."""
    with rig.lent():
        rig.listen(*OUTPUTS)
        rig.listen("semantics/label_info", qos=LATCHED)
        rig.until(lambda: all(rig.heard[name] for name in OUTPUTS), rig.feed)
        rig.until(lambda: rig.heard["semantics/label_info"])
        label_info = rig.heard["semantics/label_info"][0]
        for number in range(FRAMES):
            sent = rig.feed(shown=frame(0), stamp=10**15 + number * PERIOD_NS)

        def outputs():
            stamp = sent["detections"].header.stamp
            return {n: m for n in OUTPUTS for m in rig.heard[n] if header_of(m).stamp == stamp}

        rig.until(lambda: len(outputs()) == len(OUTPUTS))
        graph = {
            name.removeprefix(f"{rig.namespace}/"): rig.node.get_publishers_info_by_topic(name)
            for name, _ in rig.node.get_topic_names_and_types()
            if name.startswith(f"{rig.namespace}/")
        }
        return outputs() | {"sent": sent, "label_info": label_info, "graph": graph}


@pytest.fixture(scope="module")
def layouts(_pipeline, _separate):
    return dict(zip(LAYOUTS, map(observe, (_pipeline, _separate)), strict=True))


@pytest.fixture(scope="module")
def heard(layouts):
    return layouts["one process"]


@pytest.fixture(scope="module")
def expected(heard):
    shown, detections = frame(0), to_boxes(heard["sent"]["detections"], ClassList())
    tracker, inputs = Tracker(), (shown.left, shown.right, shown.camera, detections)
    return [tracker.process(10**6 + n / 10, *inputs) for n in range(FRAMES)][-1]


def pixels(message, dtype):
    return np.frombuffer(message.data, dtype).reshape(message.height, message.width, -1).squeeze()


@pytest.mark.parametrize("name", [name for name in OUTPUTS if name != "overlay"])
def test_separate_nodes_agree_with_pipeline_node(layouts, name):
    messages = [copy.deepcopy(layout[name]) for layout in layouts.values()]
    for layout, message in zip(layouts.values(), messages, strict=True):
        assert header_of(message) == layout["sent"]["left/image_rect"].header
        sent = [each.id for each in layout["sent"]["detections"].detections]
        for detection in getattr(message, "detections", []):
            if detection.id in sent or name.startswith(NUMBERED):
                detection.id = str(sent.index(detection.id)) if detection.id in sent else ""
        if name == "tracks_velocities":
            message.joint_names = []
        for marker in message.markers if name == "tracks_markers" else []:
            marker.text = ""
    if name == "tracks_velocities":  # As text, in which NaN equals NaN.
        messages = [*map(repr, messages)]
    assert messages[0] == messages[1]


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("proposals", "proposals"),
        ("objects", "objects"),
        ("detections_filtered", "detections"),
        ("detections_rejected", "rejected"),
        ("detections_rescored", "rescored"),
        ("detections_missed", "missed"),
        ("tracks", "tracks"),
    ],
)
def test_boxes_are_those_of_the_python_pipeline(heard, expected, name, field):
    boxes, wanted = to_boxes(heard[name], ClassList()), getattr(expected, field)
    assert list(boxes.names) == list(wanted.names)
    np.testing.assert_allclose(boxes.xyxy, wanted.xyxy, atol=1e-4)
    np.testing.assert_allclose(boxes.scores, wanted.scores, atol=1e-6)


def test_images_and_clouds_are_those_of_the_python_pipeline(heard, expected):
    same = np.testing.assert_array_equal
    same(pixels(heard["disparity"].image, np.float32), np.nan_to_num(expected.disparity, nan=-1))
    np.testing.assert_allclose(pixels(heard["depth"], np.float32), expected.points[..., 2], 1e-5)
    same(pixels(heard["semantics/labels"], np.uint8), expected.labels)
    same(pixels(heard["semantics/color"], np.uint8), colourise(expected.labels))
    for name in OBJECTS:
        same(pixels(heard[f"context/{name}"], np.float32), expected.context[name])
    for name, colours in (
        ("points2", frame(0).left),
        ("semantics/points2", colourise(expected.labels)),
    ):
        assert [field.name for field in heard[name].fields] == ["x", "y", "z", "rgb"]
        same(pixels(heard[name], np.float32)[..., :3], expected.points)
        same(pixels(heard[name], np.uint8)[..., 12:15], colours)
    same(pixels(heard["obstacles"], np.float32), expected.obstacles)
    assert len(expected.obstacles) > 100
    assert pixels(heard["overlay"], np.uint8).shape == (*SIZE, 3)
    assert [each.class_name for each in heard["label_info"].class_map] == list(LABELS)


def test_3d_boxes_stand_where_the_street_has_their_objects(layouts):
    heard, truth = layouts["separate"], street().truth(0)
    rows = {each.id: row for row, each in enumerate(heard["sent"]["detections"].detections)}
    errors = []
    for detection in heard["detections_3d"].detections:
        row = rows[detection.id]
        errors.append(detection.bbox.center.position.z / truth.centres[row, 2] - 1)
    assert len(errors) >= 3
    assert np.median(np.abs(errors)) < 0.1
    first, *others = heard["markers"].markers
    assert first.action == first.DELETEALL
    assert len(others) == 2 * len(errors)
    assert all(marker.lifetime.sec > 0 for marker in others)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_graph_is_the_documented_one(layouts, layout):
    ours = {
        name: publisher
        for name, publishers in layouts[layout]["graph"].items()
        for publisher in publishers
        if publisher.node_name != "rig" and "transition_event" not in name
    }
    internal = {name for name in ours if "/internal/" in name}
    assert ours.keys() - internal - {*NATIVE.values()} == {*OUTPUTS, "semantics/label_info"}
    assert bool(internal) == (layout == "separate")
    for name, publisher in ours.items():
        assert publisher.topic_type.replace("/msg", "") == topic(name).kinds[0]
        assert publisher.qos_profile.reliability.name == "RELIABLE"
