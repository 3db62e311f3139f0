"""replay_node, detector_node and the benchmark."""

import itertools
from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from ros_rig import LATCHED, PERIOD_NS, frame
from rosbags.highlevel import AnyReader

from context_proposals.cli.main import main
from context_proposals.core.class_list import ClassList
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.evaluation.speed.node import time_pipeline_node
from context_proposals.io import open_recording
from context_proposals.io.bag.definitions import BUILDER, typestore
from context_proposals.io.bag.writer import writing_bag
from context_proposals.messages.detections import extent, to_boxes
from context_proposals.messages.stamps import stamp_ns
from context_proposals.ros.topics import ANSWERS, DETECTIONS, FILTERED, LEFT, REJECTED

IDS = {"person": "701", "car": "702", "bicycle": "703", "cyclist": "704"}


@pytest.fixture
def bag(tmp_path):
    """Each detection has an id, a numeric class and a second hypothesis. One array has no image."""
    with writing_bag(tmp_path / "bag") as writer:
        for index in range(5):
            shown = replace(frame(index), stamp_ns=10**16 + index * PERIOD_NS)
            header = BUILDER.header(shown.stamp_ns + 40_000_000 * (index == 2), shown.frame_id)
            array = BUILDER.detections(header, shown.detections)
            for row, each in enumerate(array.detections):
                best = each.results[0].hypothesis
                each.id, best.class_id = f"object {row}", IDS[best.class_id.lower()]
                each.results.append(BUILDER.hypothesis("giraffe", 0.01))
            writer.write_frame(replace(shown, detections=None))
            writer.write("/detections", stamp_ns(header), array)
    return tmp_path / "bag"


def replay_in_lockstep(rig, source, *outputs, **parameters):
    rig.withdraw(DETECTIONS)
    rig.listen(*outputs)
    replay = rig.start("replay_node", input=source, lockstep=True, rate=100, **parameters)
    rig.until(lambda: replay.popen.poll() is not None)
    assert replay.popen.returncode == 0


def summary(array):
    hypotheses = [[r.hypothesis for r in each.results] for each in array.detections]
    return [
        (each.id, *extent(each), [(h.class_id, round(h.score, 6)) for h in found])
        for each, found in zip(array.detections, hypotheses, strict=True)
    ]


def test_a_bag_gives_the_same_verdicts_through_the_node_and_through_run(pipeline, bag, share):
    classes, out = bag.parent / "classes.txt", bag.parent / "out"
    classes.write_text("".join(f"{number} {name}\n" for name, number in IDS.items()))
    main(["run", str(bag), "--classes", str(classes), "--out", str(out), "--bag"])
    offline = {name: {} for name in ANSWERS}
    with AnyReader([out / "bag"], default_typestore=typestore()) as reader:
        for connection, _, data in reader.messages():
            if connection.topic[1:] in ANSWERS:
                array = reader.deserialize(data, connection.msgtype)
                offline[connection.topic[1:]][stamp_ns(array.header)] = summary(array)

    pipeline.listen("/tf_static", qos=LATCHED)
    pipeline.set_parameter("timeout", 2.0)
    replay_in_lockstep(pipeline, bag, "points2", classes=classes)
    pipeline.until(lambda: all(len(pipeline.heard[name]) == 5 for name in ANSWERS))
    for name in ANSWERS:
        assert {stamp_ns(a.header): summary(a) for a in pipeline.heard[name]} == offline[name], name
    rejected = [row for rows in offline[REJECTED].values() for row in rows]
    assert rejected
    assert all(row[0].startswith("object") and row[-1][1] == ("giraffe", 0.01) for row in rejected)

    layout = yaml.safe_load((share / "config/context_proposals.rviz").read_text())
    pipeline.until(lambda: pipeline.heard["/tf_static"] and pipeline.heard["points2"])
    (mount,) = pipeline.heard["/tf_static"][0].transforms
    assert mount.header.frame_id == layout["Visualization Manager"]["Global Options"]["Fixed Frame"]
    assert mount.child_frame_id == pipeline.heard["points2"][0].header.frame_id


def test_lockstep_skips_no_frame_of_a_node_that_is_still_loading(rig, bag):
    rig.listen("proposals")
    with rig.faulty("stall"):
        node = rig.start("pipeline_node")
        rig.until(lambda: "Stalled." in node.log)
        replay = rig.start("replay_node", input=bag, lockstep=True)
        rig.until_said("let it finish loading", "replay_node")
        assert "No messages on" not in node.log
    rig.until(lambda: replay.popen.poll() is not None and len(rig.heard["proposals"]) == 5)
    assert replay.popen.returncode == 0


def test_an_array_that_was_recorded_without_a_stamp_is_played_without_one(rig, tmp_path):
    with writing_bag(tmp_path / "bag") as writer:
        writer.write_frame(replace(frame(0), detections=None))
        array = BUILDER.detections(BUILDER.header(0, "camera"), frame(0).detections)
        writer.write("/detections", frame(0).stamp_ns, array)
    rig.listen(LEFT, DETECTIONS)
    rig.start("replay_node", input=tmp_path / "bag", loop=True)
    rig.until(lambda: rig.heard[DETECTIONS])
    assert stamp_ns(rig.heard[DETECTIONS][0].header) == 0


def test_two_folders_of_pictures_are_played_as_a_pair(pipeline, tmp_path):
    for side in ("left", "right"):
        (tmp_path / side).mkdir()
        for index in range(2):
            cv2.imwrite(str(tmp_path / side / f"{index}.png"), getattr(frame(index), side))
    replay_in_lockstep(pipeline, tmp_path / "left", "disparity", right_input=tmp_path / "right")
    pipeline.until(lambda: len(pipeline.heard["disparity"]) == 2)
    image = pipeline.heard["disparity"][1].image
    assert (np.frombuffer(image.data, np.float32) > 0).mean() > 0.4


def test_a_kitti_drive_goes_through_the_nodes(pipeline, data):
    rig = pipeline
    replay_in_lockstep(rig, data / "kitti_raw", "objects")
    sent = [len(each.detections) for each in open_recording(data / "kitti_raw")]
    rig.until(lambda: all(len(rig.heard[n]) >= len(sent) for n in (FILTERED, REJECTED, "objects")))
    answers = zip(rig.heard[FILTERED], rig.heard[REJECTED], strict=True)
    assert [len(kept.detections) + len(lost.detections) for kept, lost in answers] == sent


def test_replay_waits_for_a_subscriber_then_loops_with_a_clock(rig, bag):
    rig.start("replay_node", input=bag, loop=True, clock=True)
    rig.until_said("Waiting for a node that reads", "replay_node")
    rig.listen(LEFT, "/clock")
    rig.until(lambda: len(rig.heard[LEFT]) >= 9 and rig.heard["/clock"])
    for message, index in zip(rig.heard[LEFT][:9], itertools.cycle(range(5))):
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
