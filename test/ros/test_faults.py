"""Real processes under faults. The `pipeline` fixture checks the safety rule after each test."""

import os
import random
import re
import signal
from pathlib import Path

import pytest
from ros_rig import PERIOD_NS, SIZE, UNHURRIED, Rig, frame

from context_proposals.ros.history import MAX_PIXELS
from context_proposals.ros.settings import SEPARATE_NODES
from context_proposals.ros.topics import (
    DETECTIONS,
    FILTERED,
    LEFT,
    LEFT_INFO,
    REJECTED,
    RIGHT,
    RIGHT_INFO,
)

QUICK = {**UNHURRIED, "timeout": 1.0}


@pytest.mark.parametrize("name", [LEFT, RIGHT, DETECTIONS])
def test_an_input_stops_and_returns(pipeline, name):
    pipeline.until_filtering()
    silence = f"No messages on {pipeline.namespace}/{name}"
    pipeline.until_said(silence, action=lambda: pipeline.feed(without=[name]))
    if name != LEFT:
        pipeline.until_heard("overlay", without=[name])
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
    assert all(answer.detections for answer in pipeline.heard[REJECTED][-3:])


@pytest.mark.parametrize(("stamp", "word"), [(0, "zero"), (5 * PERIOD_NS, "repeated")])
def test_frames_with_one_stamp_are_processed_but_judge_nothing(pipeline, stamp, word):
    pipeline.listen("points2")
    pipeline.until_said(f"{word} stamps", action=lambda: pipeline.feed(stamp=stamp))
    pipeline.until(lambda: len(pipeline.heard["points2"]) > 2, lambda: pipeline.feed(stamp=stamp))
    assert pipeline.feed(stamp=stamp)[DETECTIONS] == pipeline.heard[FILTERED][-1]


def test_a_flood_drops_frames_but_no_detection_and_memory_stays_flat(pipeline):
    for name in (LEFT, RIGHT, LEFT_INFO, RIGHT_INFO):
        pipeline.advertise(name, qos=200)  # Fast DDS may refuse to publish into a full history.
    pipeline.listen("proposals")
    pipeline.until_filtering()

    def flood():
        for _ in range(2):
            for messages in [pipeline.messages() for _ in range(60)]:
                pipeline.publish(messages)
            pipeline.settle()
        return pipeline.processes[0].resident_mb

    kept_frames = MAX_PIXELS / (SIZE[0] * SIZE[1])
    pipeline.until(lambda: len(pipeline.heard["proposals"]) > kept_frames, pipeline.feed)
    before = flood()
    assert flood() - before < 30
    pipeline.until_said("dropped frames")
    assert int(pipeline.values()["dropped frames"]) > 0


def test_a_seeded_jumble_of_messages(pipeline):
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


def test_bytes_that_are_no_message_are_survived(pipeline):
    from rclpy.serialization import serialize_message

    pipeline.until_filtering()
    pipeline.audit()
    pipeline.deafen(FILTERED)
    pipeline.forget()
    for messages in (pipeline.messages(), pipeline.messages()):
        pipeline.publish(messages, without=[DETECTIONS])
        for name in (DETECTIONS, LEFT):
            whole = serialize_message(messages[name])
            for damaged in (whole[:8], whole[:60], whole[:12] + b"\xff" * 52):
                pipeline.publishers[name].publish(damaged)
    pipeline.until(lambda: len(pipeline.heard[REJECTED]) == 6)
    pipeline.listen(FILTERED)


@pytest.mark.parametrize("name", SEPARATE_NODES)
def test_a_killed_stage_is_missed_and_filtering_resumes_when_it_respawns(separate, name):
    rig, processes = separate
    rig.connect()
    rig.until_filtering()
    rig.audit()
    processes[name].stop(signal.SIGKILL)
    if name != "fusion_node":
        rig.until_said(name, "fusion_node", rig.feed)
        rig.audit()
        if name != "depth_node":
            assert rig.heard[FILTERED][-1] == rig.sent[-1]
    processes[name] = rig.start(name, **QUICK)
    rig.connect()
    rig.until_heard("semantics/points2")
    rig.until_filtering()
    rig.audit()


@pytest.fixture(scope="module")
def separate(tmp_path_factory):
    with Rig(tmp_path_factory.mktemp("separate")) as rig:
        yield rig, dict(zip(SEPARATE_NODES, rig.start_ready(*SEPARATE_NODES, **QUICK), strict=True))


def test_detections_pass_while_the_kernels_compile_and_ctrl_c_interrupts_that(rig):
    node = rig.start("pipeline_node", env={"NUMBA_CACHE_DIR": str(rig.folder / "empty")})
    rig.connect()
    for _ in range(10):
        rig.feed()
    assert "Ready." not in node.log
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
    assert not any(map(os.path.exists, segments))


def test_sigterm_is_as_clean_as_the_ctrl_c_that_ends_every_other_test(rig):
    process = rig.start("context_node")
    rig.until(lambda: rig.status("context_node"))
    assert process.stop(signal.SIGTERM) == 0
