"""Real processes under faults. The `pipeline` fixture checks the safety rule after each test."""

import os
import random
import re
import signal
from pathlib import Path

import pytest
from ros_rig import LATCHED, PERIOD_NS, SIZE, UNHURRIED, build, frame, message_class, outcomes

from context_proposals.ros.frame_cache import MAX_PIXELS
from context_proposals.ros.topics import (
    DETECTIONS,
    FILTERED,
    LEFT,
    LEFT_INFO,
    REJECTED,
    RESCORED,
    RIGHT,
    RIGHT_INFO,
    VERDICTS,
)

GetState = pytest.importorskip("lifecycle_msgs.srv").GetState
Clock, Detection2DArray = map(
    message_class, ("rosgraph_msgs/Clock", "vision_msgs/Detection2DArray")
)


@pytest.mark.parametrize("name", [LEFT, RIGHT, DETECTIONS])
def test_an_input_stops_and_returns(pipeline, name):
    pipeline.until_filtering()
    if name == LEFT:
        pipeline.hurry()
    silence = f"No messages on {pipeline.namespace}/{name}"
    pipeline.until_said(silence, action=lambda: pipeline.feed(without=[name]))
    if name != LEFT:
        pipeline.until_heard("overlay", without=[name])
    pipeline.set_parameter("timeout", UNHURRIED["timeout"])
    pipeline.leap()
    pipeline.until_filtering()


def test_the_image_size_changes(pipeline):
    for size in ((240, 480), SIZE, (150, 501)):
        cloud = pipeline.until_heard("points2", shown=frame(0, size))
        assert (cloud.height, cloud.width) == size


@pytest.mark.parametrize(
    "stamps",
    [
        pytest.param([10, 11, 12, 13] * 3, id="loop"),
        pytest.param([10**7, 10**7 + 1, 50, 51, 52], id="jump back"),
        pytest.param([71, 70, 73, 72, 75, 74], id="out of order"),
    ],
)
def test_filtering_goes_on_when_time_does_not(pipeline, stamps):
    pipeline.until_filtering()
    for stamp in stamps:
        pipeline.feed(shown=frame(stamp), stamp=stamp * PERIOD_NS)
    assert all("kept" in outcomes(answer) for answer in pipeline.heard[VERDICTS][-3:])


@pytest.mark.parametrize(("stamp", "word"), [(0, "zero"), (5 * PERIOD_NS, "repeated")])
def test_frames_with_one_stamp_are_processed_but_judge_nothing(pipeline, stamp, word):
    pipeline.listen("points2")
    pipeline.hurry()
    pipeline.until_said(f"{word} stamps", action=lambda: pipeline.feed(stamp=stamp))
    pipeline.until(lambda: len(pipeline.heard["points2"]) > 2, lambda: pipeline.feed(stamp=stamp))
    pipeline.set_parameter("timeout", 0.5)
    pipeline.until(
        lambda: all(each.startswith("unjudged") for each in outcomes(pipeline.heard[VERDICTS][-1])),
        lambda: pipeline.feed(stamp=stamp),
    )


def test_a_flood_drops_frames_but_no_detection_and_memory_stays_bounded(pipeline):
    for name in (LEFT, RIGHT, LEFT_INFO, RIGHT_INFO):
        pipeline.advertise(name, qos=200)  # Fast DDS may refuse to publish into a full history.
    pipeline.listen("proposals")
    pipeline.until_filtering()

    def flood():
        for messages in [pipeline.messages() for _ in range(80)]:
            pipeline.publish(messages)
        pipeline.settle()
        return pipeline.processes[0].resident_mb

    kept_frames = MAX_PIXELS / (SIZE[0] * SIZE[1])
    pipeline.until(lambda: len(pipeline.heard["proposals"]) > kept_frames, pipeline.feed)
    dropped = int(pipeline.values()["dropped frames"])
    pipeline.hurry()
    before = pipeline.processes[0].resident_mb
    # Each flood is 220 MB of images, and the cache may hold about one.
    assert max(flood() for _ in range(3)) - before < 400
    pipeline.until(lambda: int(pipeline.values()["dropped frames"]) > dropped, flood)


def test_a_seeded_jumble_of_messages(pipeline):
    pipeline.set_parameter("timeout", 0.5)
    chance = random.Random(5)
    for _ in range(8):
        batch = []
        for _ in range(5):
            stamp = chance.choice([None, None, None, 0, chance.randrange(20) * PERIOD_NS])
            size = chance.choice([SIZE, SIZE, SIZE, (150, 501)])
            batch += pipeline.messages(frame(chance.randrange(4), size), stamp).items()
        chance.shuffle(batch)
        for name, message in batch:
            for _ in range(chance.choice([0, 1, 1, 1, 2])):
                pipeline.publish({name: message})
            pipeline.spin(chance.choice([0, 0, 0.02]))
    pipeline.audit()


def test_bytes_that_are_no_message_are_survived(pipeline):
    from rclpy.serialization import serialize_message

    pipeline.listen("proposals")
    pipeline.until_heard("detections_missed")
    pipeline.audit()
    pipeline.hurry()
    pipeline.deafen(FILTERED, RESCORED)
    pipeline.forget()
    raw, sent = [], []
    listener = pipeline.node.create_subscription(
        Detection2DArray, FILTERED, raw.append, 100, raw=True
    )
    pipeline.until(lambda: raw, lambda: (pipeline.publish(pipeline.messages()), pipeline.spin(0.1)))
    pipeline.until(lambda: len(pipeline.heard[REJECTED]) == len(pipeline.sent))
    messages = pipeline.messages()
    pipeline.publish(messages, without=[DETECTIONS])
    pipeline.until(lambda: messages[LEFT].header in [m.header for m in pipeline.heard["proposals"]])
    for name in (DETECTIONS, LEFT):
        whole = serialize_message(messages[name])
        for damaged in (whole[:8], whole[:60], whole[:12] + b"\xff" * 52):
            pipeline.publishers[name].publish(damaged)
            sent += [damaged] * (name == DETECTIONS)
    pipeline.until(lambda: raw[-3:] == sent)
    pipeline.until_said("is malformed, and passes as it is")
    assert messages[LEFT].header not in [m.header for m in pipeline.heard["detections_missed"]]
    pipeline.node.destroy_subscription(listener)
    pipeline.listen(FILTERED, RESCORED)
    pipeline.forget()


def test_an_array_leaves_while_the_worker_hangs_and_simulated_time_stands_still(rig):
    rig.start_ready("pipeline_node", use_sim_time=True, view_frame="view")
    rig.listen("/tf_static", qos=LATCHED)
    clock = Clock(clock=build.header(7 * 10**9, "").stamp)
    rig.until(
        lambda: clock.clock in [array.header.stamp for array in rig.heard["/diagnostics"]],
        lambda: rig.publish({"/clock": clock}),
    )
    rig.connect()
    with rig.stalled():
        assert rig.feed()[DETECTIONS] == rig.heard[FILTERED][-1]
        assert set(outcomes(rig.heard[VERDICTS][-1])) == {"unjudged: the frame is missing or late"}
    rig.until(lambda: rig.heard["/tf_static"], rig.feed)
    rig.audit()
    (view,) = rig.heard["/tf_static"][0].transforms
    assert (view.header.frame_id, view.child_frame_id) == ("camera", "view")
    mount, turn = (
        build.transforms(view.header).transforms[0].transform.rotation,
        view.transform.rotation,
    )
    assert (turn.x, turn.y, turn.z, turn.w) == (-mount.x, -mount.y, -mount.z, mount.w)


def test_an_exception_costs_its_frame_alone_and_is_logged_with_its_traceback(pipeline):
    with pipeline.faulty("fail"):
        pipeline.until_said("Unexpected ZeroDivisionError", action=pipeline.feed)
    assert pipeline.heard[FILTERED] == pipeline.sent
    assert 'node_process.py", line' in pipeline.logs()


def test_killed_stages_are_missed_and_filtering_resumes_when_they_respawn(separate):
    rig = separate
    rig.until_filtering()
    rig.hurry()
    for name in ("depth_node", "context_node", "semantics_node"):
        rig.named[name].stop(signal.SIGKILL)
        rig.until_said(name, "fusion_node", rig.feed)
    rig.leap()
    assert rig.feed()[DETECTIONS] == rig.heard[FILTERED][-1]
    rig.audit()
    rig.start_ready("depth_node", "context_node", "semantics_node", **UNHURRIED)
    rig.set_parameter("timeout", UNHURRIED["timeout"])
    rig.until_heard("semantics/points2")


def test_detections_pass_while_the_kernels_compile_and_ctrl_c_interrupts_that(rig):
    node = rig.start(
        "pipeline_node", plain=True, env={"NUMBA_CACHE_DIR": str(rig.folder / "empty")}
    )
    rig.connect()
    for _ in range(10):
        rig.feed()
    rig.until(lambda: "Compiling the depth kernels" in node.log, rig.feed)
    assert rig.until_said("Loading the models", action=rig.feed).message.count("lower the") == 0
    reply = rig.call(GetState, "pipeline_node/get_state", GetState.Request())
    assert reply.current_state.label == "configuring"
    assert rig.heard[FILTERED] == rig.sent
    assert node.stop() == 0


def test_ctrl_c_lets_waiting_detections_out_and_leaves_no_shared_memory(rig):
    (node,) = rig.start_ready("pipeline_node", timeout=60)
    rig.connect()
    rig.until_filtering()
    own = {
        path.removesuffix("_el")
        for path in map(os.readlink, Path(f"/proc/{node.popen.pid}/fd").iterdir())
    }
    rig.publish({DETECTIONS: rig.messages()[DETECTIONS]})
    rig.publishers[DETECTIONS].wait_for_all_acked()
    assert node.stop() == 0
    rig.audit()
    segments = [path for path in own if re.fullmatch(r"/dev/shm/fast\w+_[0-9a-f]{16}", path)]
    assert segments
    assert not any(map(os.path.exists, segments))


def test_sigterm_is_as_clean_as_the_ctrl_c_that_ends_every_other_test(rig):
    process = rig.start("context_node")
    rig.until(lambda: rig.status("context_node"))
    assert process.stop(signal.SIGTERM) == 0
