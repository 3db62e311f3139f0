"""What real cameras and detectors send gives the right result, or a message naming the cause."""

import array
import copy
import math
import time
from dataclasses import replace

import cv2
import numpy as np
import pytest
from ros_rig import BEST_EFFORT, LATCHED, PERIOD_NS, SIZE, UNHURRIED, frame, outcomes, street

from context_proposals.ros.conversion import build, message_class
from context_proposals.ros.frame_cache import MAX_AGE_SECONDS
from context_proposals.ros.topics import (
    DETECTIONS,
    DRIVER_DEPTH,
    FILTERED,
    LEFT,
    LEFT_INFO,
    RIGHT,
    RIGHT_INFO,
    VERDICTS,
)

CompressedImage = message_class("sensor_msgs/CompressedImage")


def depth_error(rig, **options):
    """The median relative error of the `depth` topic."""
    message = rig.until_heard("depth", shown=frame(0), **options)
    metres = np.frombuffer(message.data, np.float32).reshape(SIZE)
    return np.nanmedian(np.abs(metres / frame(0).camera.depth(street().truth(0).disparity) - 1))


def restamp(message, shift_ns):
    header = message.header
    stamp = header.stamp.sec * 10**9 + header.stamp.nanosec + shift_ns
    message.header = build.header(stamp, header.frame_id)


def jpeg(image):
    pixels = np.frombuffer(image.data, np.uint8).reshape(image.height, image.width, 3)
    data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 98])[1]
    return CompressedImage(header=image.header, format="jpeg", data=build.octets(data.ravel()))


def padded_bgra_and_mono16(messages):
    rows = cv2.cvtColor(frame(0).left, cv2.COLOR_BGR2BGRA).reshape(SIZE[0], -1)
    rows = np.pad(rows, ((0, 0), (0, 10)))
    grey = cv2.cvtColor(frame(0).right, cv2.COLOR_BGR2GRAY).astype(np.uint16) * 257
    for name, pixels, encoding in ((LEFT, rows, "bgra8"), (RIGHT, grey, "mono16")):
        image = messages[name]
        image.encoding, image.step = encoding, pixels.strides[0]
        image.data = array.array("B", pixels.tobytes())


def like_kitti(messages):
    restamp(messages[RIGHT], 600_000)
    for name in (LEFT_INFO, RIGHT_INFO):
        messages[name].p[3] += 44.857
        messages[name].k[:] = 900


def compressed_in_place(messages):
    messages[LEFT], messages[RIGHT] = jpeg(messages[LEFT]), jpeg(messages[RIGHT])


def compressed_beside(messages):
    for name in (LEFT, RIGHT):
        messages[f"{name}/compressed"] = jpeg(messages.pop(name))


def driver_millimetres(messages):
    metres = np.nan_to_num(frame(0).camera.depth(street().truth(0).disparity))
    image = messages.pop(RIGHT)
    image.encoding, image.step = "16UC1", 2 * SIZE[1]
    image.data = array.array("B", np.clip(metres * 1000, 0, 65535).astype("<u2").tobytes())
    messages[DRIVER_DEPTH] = image
    del messages[RIGHT_INFO]


def zed_disparity(messages):
    driver_disparity(messages)
    message = messages[DRIVER_DEPTH]
    message.image = build.image(message.header, -street().truth(0).disparity)
    message.t = -message.t


def driver_disparity(messages):
    header, truth = messages.pop(RIGHT).header, street().truth(0).disparity
    messages[DRIVER_DEPTH] = build.disparity(header, truth, frame(0).camera)


@pytest.mark.parametrize(
    "change",
    [
        padded_bgra_and_mono16,
        like_kitti,
        compressed_in_place,
        compressed_beside,
        driver_millimetres,
        driver_disparity,
        zed_disparity,
    ],
)
def test_cameras_of_each_kind_give_true_depth(pipeline, change):
    # The first frames can come before their new publishers' partners are discovered.
    pipeline.until_heard("depth", shown=frame(0), change=change)
    assert all(depth_error(pipeline, change=change) < 0.04 for _ in range(3))


def test_inputs_follow_their_publishers_qos(pipeline):
    rig = pipeline
    rig.withdraw(DETECTIONS)

    def reliabilities(name):
        found = rig.node.get_subscriptions_info_by_topic(name)
        return {each.qos_profile.reliability.name for each in found}

    for name in (LEFT, RIGHT):
        rig.advertise(name, qos=BEST_EFFORT)
    for name in (LEFT_INFO, RIGHT_INFO):
        rig.advertise(name, qos=LATCHED).publish(rig.messages()[name])
    rig.connect(qos=BEST_EFFORT)
    assert depth_error(rig, without=[LEFT_INFO, RIGHT_INFO]) < 0.04
    assert reliabilities(LEFT) == {"BEST_EFFORT"}
    rig.until_filtering(without=[LEFT_INFO, RIGHT_INFO])
    rig.audit()
    rig.withdraw(LEFT, RIGHT, DETECTIONS)
    rig.connect()
    rig.until(lambda: reliabilities(LEFT) == reliabilities(DETECTIONS) == {"RELIABLE"}, rig.feed)
    rig.until_filtering()
    rig.audit()


def test_without_a_calibration_all_but_metric_depth_works_and_a_file_supplies_it(rig):
    without = [LEFT_INFO, RIGHT_INFO, DETECTIONS]
    (node,) = rig.start_ready("pipeline_node", **UNHURRIED)
    rig.listen("points2", "obstacles", "detections_3d", "markers", "tracks_3d")
    assert rig.until_heard("disparity", without=without).f == 0
    assert rig.until_heard("proposals", without=without).detections
    rig.connect()
    rig.until_heard("detections_missed", without=[LEFT_INFO, RIGHT_INFO])
    rig.audit()
    assert not any(
        rig.heard[n] for n in ("points2", "obstacles", "detections_3d", "markers", "tracks_3d")
    )
    rig.until_said("left/camera_info, so there is no depth in metres")
    node.stop()
    rig.forget()
    infos = build.camera_infos(build.header(0, ""), frame(0).camera, SIZE)
    rows = [f"P{n}: {' '.join(map(str, info.p))}\r\n" for n, info in enumerate(infos, 2)]
    (rig.folder / "calib.txt").write_text("\ufeff" + "".join(rows))
    rig.start("depth_node", calibration=rig.folder / "calib.txt", **UNHURRIED)
    assert depth_error(rig, without=without) < 0.04
    other = frame(0, (SIZE[0], SIZE[1] // 2))
    status = rig.until_said(
        "for another size", "depth_node", lambda: rig.feed(without, shown=other)
    )
    assert status.level == status.WARN


def test_one_camera_alone_works(pipeline):
    for name in ("proposals", "semantics/labels", "context/car", "overlay"):
        pipeline.until_heard(name, without=[RIGHT, RIGHT_INFO])
    pipeline.until_said("'filtering': 'active'", action=lambda: pipeline.feed([RIGHT, RIGHT_INFO]))


def test_with_no_camera_detections_come_out_unchanged_and_the_lack_is_named(pipeline):
    pipeline.advertise("left/image_rect_color")
    pipeline.advertise(f"{pipeline.namespace}b/left/image_rect")
    pipeline.hurry()
    status = pipeline.until_said(
        f"No publisher on {pipeline.namespace}/left/image_rect,",
        action=lambda: pipeline.feed([LEFT, RIGHT, LEFT_INFO, RIGHT_INFO]),
    )
    assert f"perhaps to {pipeline.namespace}/left/image_rect_color" in status.message
    assert status.level == status.WARN
    assert pipeline.values()["filtering"] == "inactive: there is no camera"
    assert pipeline.heard[FILTERED] == pipeline.sent
    assert "No publisher on" in pipeline.logs()


def test_a_detector_may_be_slow_and_several_frames_late(pipeline):
    pipeline.listen("proposals")
    pipeline.until_filtering()
    frames = [pipeline.messages() for _ in range(6)]
    for messages in frames:
        pipeline.publish(messages, without=[DETECTIONS])
        header = messages[LEFT].header
        pipeline.until(lambda h=header: any(m.header == h for m in pipeline.heard["proposals"]))
    for messages in frames[::3]:
        pipeline.publish({DETECTIONS: messages[DETECTIONS]})
    pipeline.settle()
    assert all("kept" in outcomes(answer) for answer in pipeline.heard[VERDICTS][-2:])


def test_the_frames_that_a_slow_detector_skips_are_not_called_missed(pipeline):
    skipped = []

    def skips_five_in_time():
        """On a busy machine they can outlast the node's patience, and are then rightly missed."""
        pipeline.until_heard("detections_missed")
        pipeline.spin(2)  # Its period. The node then has 5 s of patience, in place of 1 s.
        began = time.monotonic()
        pipeline.feed()
        pipeline.spin(1)
        skipped[:] = (
            pipeline.until_heard("proposals", without=[DETECTIONS]).header for _ in range(5)
        )
        pipeline.feed()  # Its answer shows that the node is done with them.
        return time.monotonic() - began < MAX_AGE_SECONDS

    pipeline.listen("proposals")
    pipeline.until(skips_five_in_time)
    pipeline.until_heard("detections_missed")
    assert not [each for each in pipeline.heard["detections_missed"] if each.header in skipped]


def test_odd_detections_leave_intact(pipeline):
    def change(messages):
        detections = messages[DETECTIONS].detections
        odd = [copy.deepcopy(detections[0]) for _ in range(6)]
        odd[0].results = []
        odd[1].results.append(copy.deepcopy(odd[1].results[0]))
        odd[1].results[1].hypothesis.class_id = "<b>giraffe</b>"
        odd[2].bbox.size_x = 0.0
        odd[3].bbox.center.position.x = math.nan
        odd[4].results[0].hypothesis.score = 87.0
        odd[5].bbox.size_y = math.inf
        for number, detection in enumerate(odd):
            detection.id = f"odd {number}"
        messages[DETECTIONS].detections = [*detections, *odd]

    pipeline.listen("overlay", "markers", "detections_3d", "detections_missed")
    pipeline.until_filtering(change=change)
    pipeline.until_said("scores outside 0 to 1", action=lambda: pipeline.feed(change=change))


def test_detections_past_the_limits_pass_unjudged(pipeline):
    from context_proposals.fusion import MAX_DETECTIONS

    def feed(count):
        pipeline.forget()
        pipeline.leap()
        pipeline.feed(
            change=lambda m: setattr(
                m[DETECTIONS], "detections", m[DETECTIONS].detections[:1] * count
            )
        )
        assert len(pipeline.heard[FILTERED][0].detections) == count
        return outcomes(pipeline.heard[VERDICTS][0])

    pipeline.until_filtering()
    pipeline.set_parameter("timeout", 60.0)
    *_, last_judged, first_past = feed(MAX_DETECTIONS + 1)
    assert (last_judged, first_past[:9]) == ("kept", "unjudged:")
    assert set(feed(5000)) == {"unjudged: the array is too large"}
    assert "past the limit of 2 MB" in pipeline.logs()
    pipeline.forget()


def swap(messages):
    messages[LEFT], messages[RIGHT] = messages[RIGHT], messages[LEFT]


def unrectify(messages):
    messages[RIGHT] = build.image(messages[RIGHT].header, np.roll(frame(0).right, 9, axis=0))


def no_baseline(messages):
    messages[RIGHT_INFO].p[3] = 0


def other_size(messages):
    messages[RIGHT] = build.image(messages[RIGHT].header, frame(0).right[:, :-8])


def cut_off(messages):
    del messages[LEFT].data[1000:]


def too_large(messages):
    messages[LEFT].height = messages[LEFT].width = 50_000


FAULTS = {
    "look swapped": swap,
    "look unrectified": unrectify,
    "baseline is zero": no_baseline,
    "use the rectified images of one stereo pair": other_size,
    "right/image_rect never match": lambda m: restamp(m[RIGHT], PERIOD_NS // 2),
    "detections never match": lambda m: restamp(m[DETECTIONS], PERIOD_NS // 3),
    "encoding is 'h264'": lambda m: setattr(m[LEFT], "encoding", "h264"),
    "correct its publisher": cut_off,
    "past the limit": too_large,
}


@pytest.mark.parametrize("text", FAULTS)
def test_a_fault_is_named_in_diagnostics_and_in_the_log(pipeline, text):
    pipeline.listen("disparity")
    pipeline.set_parameter("timeout", 0.1 if text == "detections never match" else 5.0)
    status = pipeline.until_said(
        text, action=lambda: pipeline.feed(shown=frame(0), change=FAULTS[text])
    )
    assert status.level != status.OK
    pipeline.until(lambda: text in pipeline.logs(), lambda: pipeline.feed(change=FAULTS[text]))
    if FAULTS[text] in (swap, unrectify):
        assert pipeline.heard[FILTERED] == pipeline.sent


def test_the_fusions_own_warning_reaches_the_diagnostics(pipeline):
    with pipeline.faulty("warn"):
        status = pipeline.until_said("Planted warning.", action=pipeline.feed)
    assert status.level != status.OK


def test_a_misspelt_topic_a_wrong_type_and_forced_qos_mismatches_are_named(rig):
    override = f"qos_overrides.{rig.namespace}/left/image_rect.subscription.reliability"
    rig.start("depth_node", "-r", "left/depth:=aligned_dpeth", **{override: "reliable"})
    rig.advertise(LEFT, qos=BEST_EFFORT)
    message = rig.until_said("aligned_dpeth, so there is no depth", "depth_node").message
    assert RIGHT not in message
    rig.advertise(RIGHT, message_class("sensor_msgs/CameraInfo"))
    rig.listen("points2", qos=LATCHED)
    rig.until_said(
        f"QoS mismatch on {rig.namespace}/left/image_rect (the publisher is best", "depth_node"
    )
    rig.until_said("right/image_rect carries sensor_msgs/CameraInfo", "depth_node")
    rig.until_said(f"QoS mismatch on {rig.namespace}/points2 with the subscriber rig", "depth_node")


def test_a_sound_set_up_reports_ok_with_its_figures(pipeline):
    def is_ok():
        status = pipeline.status("pipeline_node")
        return status and (status.message, pipeline.values()["filtering"]) == ("OK", "active")

    pipeline.until(is_ok, pipeline.feed)
    values = pipeline.values()
    assert values["device"] in ("cpu", "cuda")
    for key in (f"{LEFT} rate (Hz)", f"{DETECTIONS} rate (Hz)", "latency (ms)", "frames"):
        assert float(values[key]) > 0
    assert float(values["detections unjudged (%)"]) <= 5


def test_a_black_camera_rejects_nothing(pipeline):
    black = replace(frame(0), left=frame(0).left * 0, right=frame(0).right * 0)
    pipeline.until_said("stands aside", action=lambda: pipeline.feed(shown=black))
    assert pipeline.heard[FILTERED] == pipeline.sent
