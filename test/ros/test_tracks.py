"""Verdicts from the tracks, and the tracks' own topics."""

from unittest.mock import MagicMock

import numpy as np
import pytest
from ros_rig import LATCHED, PERIOD_NS, UNHURRIED, build, frame, header_of, message_class, outcomes

from context_proposals.messages.verdicts import NO_FRAME
from context_proposals.ros.frame_cache import NEWEST_SECONDS
from context_proposals.ros.topics import DETECTIONS, FILTERED, LEFT, REJECTED, RIGHT, VERDICTS
from context_proposals.ros.transforms import Transforms

TransformStamped, TFMessage = map(
    message_class, ("geometry_msgs/TransformStamped", "tf2_msgs/TFMessage")
)


def stand_still(rig, frames=5):
    rig.until_heard("tracks_3d", shown=frame(0))
    rig.leap()
    for _ in range(frames):
        header = rig.feed(shown=frame(0))[LEFT].header
    return header


def heard_for(rig, name, header):
    def found():
        return [each for each in rig.heard[name] if header_of(each).stamp == header.stamp]

    rig.until(found)
    return found()[0]


def test_an_array_without_a_frame_takes_fresh_verdicts_and_a_new_box_passes(pipeline):
    def add_a_new_box(messages):
        new = build.standard_array(messages[DETECTIONS]).detections[0]
        new.bbox.center.position.x, new.bbox.center.position.y, new.id = 30.0, 30.0, "new"
        messages[DETECTIONS].detections.append(new)

    stand_still(pipeline)
    with_frame = outcomes(pipeline.heard[VERDICTS][-1])
    assert pipeline.heard[REJECTED][-1].detections
    pipeline.hurry()
    pipeline.feed([LEFT, RIGHT], add_a_new_box, shown=frame(0))
    *known, new = outcomes(pipeline.heard[VERDICTS][-1])
    assert [each.startswith("rejected") for each in known] == [
        each.startswith("rejected") for each in with_frame
    ]
    assert new == "unjudged: the frame is missing or late"
    pipeline.stamp += 3 * PERIOD_NS
    assert pipeline.feed([LEFT, RIGHT], shown=frame(0))[DETECTIONS] == pipeline.heard[FILTERED][-1]


@pytest.mark.parametrize("stamp", [0, 7 * PERIOD_NS])
def test_by_stamps_that_stand_still_no_old_verdict_or_later_frame_is_used(pipeline, stamp):
    pipeline.listen("detections_3d")
    pipeline.set_parameter("match_newest", True)
    for _ in range(3):
        pipeline.until_filtering(stamp=stamp)
    pipeline.hurry()
    pipeline.spin(1.2 * NEWEST_SECONDS)
    alone = pipeline.feed([LEFT, RIGHT], stamp=stamp)[DETECTIONS]
    assert set(outcomes(pipeline.heard[VERDICTS][-1])) == {f"unjudged: {NO_FRAME}"}
    pipeline.spin(1.2 * NEWEST_SECONDS)
    pipeline.until_heard("proposals", without=[DETECTIONS])
    pipeline.until_heard("detections_3d")
    located = {each.id for array in pipeline.heard["detections_3d"] for each in array.detections}
    assert located
    assert not located & {each.id for each in alone.detections}


def test_the_frame_that_the_detector_used_is_processed_before_a_newer_one(pipeline):
    pipeline.listen("proposals")
    stand_still(pipeline)
    pipeline.set_parameter("timeout", 60.0)
    with pipeline.stalled():
        frames = [pipeline.messages(frame(0)) for _ in range(3)]
        for messages in frames:
            pipeline.publish(messages, without=[DETECTIONS])
        pipeline.publish({DETECTIONS: frames[0][DETECTIONS]})
        for _ in range(3):  # By its third report, the node has had time to take all that in.
            pipeline.until_said("active")
    pipeline.settle()
    pipeline.until(lambda: pipeline.heard["proposals"][-1].header == frames[2][LEFT].header)
    processed = [each.header for each in pipeline.heard["proposals"][-2:]]
    assert processed == [frames[0][LEFT].header, frames[2][LEFT].header]


def test_a_node_that_is_slower_than_the_camera_still_rejects_in_every_array(pipeline):
    pipeline.listen("proposals")
    stand_still(pipeline)
    pipeline.settle()
    rejected = len(pipeline.heard[REJECTED][-1].detections)
    pipeline.forget()
    with pipeline.faulty("slow"):
        for number in range(1, 41):  # Stamps so close that the tracks stay fresh on any machine.
            pipeline.publish(pipeline.messages(frame(0), pipeline.stamp + number * 5_000_000))
            pipeline.stamp -= PERIOD_NS
            pipeline.spin(0.02)
        pipeline.settle()
    assert rejected
    assert len(pipeline.heard["proposals"]) < 40
    assert [len(each.detections) for each in pipeline.heard[REJECTED]] == [rejected] * 40


def test_the_fixed_frame_is_found_again_after_a_long_bag_loops():
    node = MagicMock()
    node.options.fixed_frame = "odom"
    transforms = Transforms(node)
    (publish,) = (c.args[2] for c in node.create_subscription.call_args_list if c.args[1] == "/tf")
    for seconds in (100, 1, 2):
        mount = TransformStamped(header=build.header(seconds * 10**9, "odom"), child_frame_id="eye")
        mount.transform.translation.x = float(seconds)
        publish(TFMessage(transforms=[mount]))
        pose, _ = transforms.camera_pose(build.header(seconds * 10**9, "eye"))
    assert pose[0, 3] == 2


def test_ids_stay_and_positions_are_in_the_fixed_frame_once_tf_has_it(rig):
    rig.start_ready("pipeline_node", fixed_frame="odom", **UNHURRIED)
    rig.connect()
    rig.listen("tracks", "tracks_velocities", "tracks_markers")
    header = stand_still(rig)
    before, last = rig.heard["tracks"][-2], heard_for(rig, "tracks", header)
    assert {d.id for d in before.detections} <= {d.id for d in last.detections}
    near = heard_for(rig, "tracks_3d", header)
    assert near.header.frame_id == "camera"
    rig.until_said("TF has no transform from 'camera' to 'odom'", action=rig.feed)

    mount = TransformStamped(header=build.header(0, "odom"), child_frame_id="camera")
    mount.transform.translation.x, turn = 100.0, mount.transform.rotation
    turn.x, turn.y, turn.z, turn.w = -0.5, 0.5, -0.5, 0.5  # A level camera, looking along x.
    rig.advertise("/tf_static", qos=LATCHED).publish(TFMessage(transforms=[mount]))
    rig.until(lambda: rig.heard["tracks_3d"][-1].header.frame_id == "odom", rig.feed)
    header = stand_still(rig)
    fixed, state = (heard_for(rig, name, header) for name in ("tracks_3d", "tracks_velocities"))
    ours = sorted((d.bbox.center.position.x, d.bbox.center.position.y) for d in fixed.detections)
    theirs = sorted(
        (100 + d.bbox.center.position.z, -d.bbox.center.position.x) for d in near.detections
    )
    assert len(ours) >= 2
    np.testing.assert_allclose(ours, theirs, atol=0.1)
    assert (state.header.frame_id, state.joint_names) == ("odom", [d.id for d in fixed.detections])
    assert [twist.linear.x for twist in state.twist] == pytest.approx([0] * len(ours), abs=0.1)
    captions = [m.text for m in heard_for(rig, "tracks_markers", header).markers if m.text]
    assert [caption.split("\n")[0].lstrip("#") for caption in captions] == state.joint_names
