"""replay_node, detector_node and the benchmark."""

import itertools

import numpy as np
import pytest
import yaml
from ros_rig import LATCHED, UNHURRIED, frame

from context_proposals.core.class_list import ClassList
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.io import open_recording
from context_proposals.messages.detections import to_boxes
from context_proposals.messages.stamps import stamp_ns
from context_proposals.ros.benchmark import time_pipeline_node
from context_proposals.ros.topics import DETECTIONS, FILTERED, LEFT, REJECTED


@pytest.fixture
def bag(tmp_path):
    from context_proposals.io.bag.writer import writing_bag

    with writing_bag(tmp_path / "bag", "mcap", False) as writer:
        for index in range(4):
            writer.write_frame(frame(index))
    return tmp_path / "bag"


def replay_in_lockstep(rig, source, *outputs):
    rig.listen(*outputs)
    rig.start_ready("pipeline_node", **UNHURRIED)
    replay = rig.start("replay_node", input=source, lockstep=True, rate=100)
    rig.until(lambda: replay.popen.poll() is not None)
    assert replay.popen.returncode == 0
    stamps = [each.stamp_ns for each in open_recording(source)]
    for name in (FILTERED, REJECTED, *outputs):
        rig.until(lambda name=name: len(rig.heard[name]) >= len(stamps))
        assert [stamp_ns(message.header) for message in rig.heard[name]] == stamps


def test_in_lockstep_every_frame_of_a_bag_is_judged_and_rviz_has_its_fixed_frame(rig, bag, share):
    rig.listen("/tf_static", qos=LATCHED)
    replay_in_lockstep(rig, bag, "overlay", "points2")
    assert all(answer.detections for answer in rig.heard[REJECTED])
    layout = yaml.safe_load((share / "config/context_proposals.rviz").read_text())
    rig.until(lambda: rig.heard["/tf_static"])
    (mount,) = rig.heard["/tf_static"][0].transforms
    assert mount.header.frame_id == layout["Visualization Manager"]["Global Options"]["Fixed Frame"]
    assert mount.child_frame_id == rig.heard["points2"][0].header.frame_id


def test_detections_whose_image_is_missing_are_played_and_answered(rig, tmp_path):
    from context_proposals.io.bag.definitions import BUILDER
    from context_proposals.io.bag.writer import writing_bag

    with writing_bag(tmp_path / "bag") as writer:
        for shown in map(frame, (0, 1, 2)):
            writer.write_frame(shown)
        header = BUILDER.header(frame(3).stamp_ns, frame(3).frame_id)
        writer.write(
            "/detections", frame(3).stamp_ns, BUILDER.detections(header, frame(3).detections)
        )
    rig.start_ready("pipeline_node", **UNHURRIED)
    rig.start("replay_node", input=tmp_path / "bag", lockstep=True, rate=100)
    rig.until(lambda: len(rig.heard[FILTERED]) == 4)
    answers = {stamp_ns(answer.header): answer for answer in rig.heard[FILTERED]}
    assert len(answers[frame(3).stamp_ns].detections) == len(frame(3).detections)


def test_a_kitti_drive_goes_through_the_nodes(rig, data):
    replay_in_lockstep(rig, data / "kitti_raw", "objects")
    sent = [len(each.detections) for each in open_recording(data / "kitti_raw")]
    answers = zip(rig.heard[FILTERED], rig.heard[REJECTED], strict=True)
    assert [len(kept.detections) + len(lost.detections) for kept, lost in answers] == sent


def test_replay_waits_for_a_subscriber_then_loops_with_a_clock(rig, bag):
    rig.start("replay_node", input=bag, loop=True, clock=True)
    rig.until_said("Waiting for a node that reads", "replay_node")
    rig.listen(LEFT, "/clock")
    rig.until(lambda: len(rig.heard[LEFT]) >= 9 and rig.heard["/clock"])
    for message, index in zip(rig.heard[LEFT][:9], itertools.cycle(range(4))):
        assert message.data.tobytes() == frame(index).left.tobytes()
    assert rig.heard["/clock"][0].clock in [message.header.stamp for message in rig.heard[LEFT]]


def test_detector_node_publishes_its_detectors_boxes_with_the_images_header(rig):
    rig.start("detector_node", min_score=0.01)
    message = rig.until_heard(DETECTIONS, shown=frame(0), without=[DETECTIONS])
    expected = load_detector(DetectorSettings(min_score=0.01)).detect(frame(0).left)
    assert message.header.frame_id == "camera"
    assert len(expected)
    np.testing.assert_allclose(to_boxes(message, ClassList()).xyxy, expected.xyxy)


def test_the_benchmark_measures_a_real_node():
    figures = time_pipeline_node([frame(0), frame(1)], 5, 6, {"proposals": 10, "model": ""})
    assert 0 < figures["answered"] <= 100
    assert 0 < figures["median_ms"] <= figures["p99_ms"]
    assert figures["resident_mb"] > 0
    assert figures["first_result_s"] > 0
