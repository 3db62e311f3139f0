"""Parameters, the lifecycle, simulated time and start-up errors of real processes."""

import itertools
from dataclasses import fields

import pytest
from ros_rig import SIZE, UNHURRIED, rclpy

from context_proposals.ros.conversion import build, message_class
from context_proposals.ros.settings import GROUPS
from context_proposals.ros.topics import FILTERED

lifecycle = pytest.importorskip("lifecycle_msgs.srv")
services = pytest.importorskip("rcl_interfaces.srv")


def transition(rig, label):
    request = lifecycle.ChangeState.Request()
    request.transition.label = label
    # Not the reply's `success`: a request whose first reply was lost is refused when repeated.
    rig.call(lifecycle.ChangeState, "pipeline_node/change_state", request)
    expected = {"activate": "active", "cleanup": "unconfigured"}.get(label, "inactive")
    rig.until(lambda: state(rig) == expected)


def state(rig):
    reply = rig.call(lifecycle.GetState, "pipeline_node/get_state", lifecycle.GetState.Request())
    return reply.current_state.label


def test_each_setting_is_a_parameter_with_its_help_and_range(pipeline):
    settings = [each for group in GROUPS["pipeline_node"] for each in fields(group)]
    kind = services.DescribeParameters
    request = kind.Request(names=[each.name for each in settings])
    descriptors = pipeline.call(kind, "pipeline_node/describe_parameters", request).descriptors
    for setting, descriptor in zip(settings, descriptors, strict=True):
        ranges = [*descriptor.integer_range, *descriptor.floating_point_range]
        limits = [(each.from_value, each.to_value) for each in ranges]
        assert limits == ([setting.metadata["limits"]] if setting.metadata["limits"] else [])
        assert descriptor.description == setting.metadata["help"]
        assert descriptor.read_only != setting.metadata["live"]


def test_live_parameters_take_effect_and_bad_values_are_refused(pipeline):
    assert pipeline.set_parameter("proposals", 7)
    assert pipeline.set_parameter("cloud_stride", 4)
    assert pipeline.set_parameter("missed_score", 1)
    for name, value in (("proposals", 0), ("timeout", 10**6), ("timeout", "soon"), ("threads", 1)):
        assert not pipeline.set_parameter(name, value)
    assert len(pipeline.until_heard("proposals").detections) == 7
    assert pipeline.until_heard("points2").width == len(range(0, SIZE[1], 4))


def test_match_newest_judges_detections_that_have_no_stamp(pipeline):
    def unstamp(messages):
        array = messages["detections"]
        for each in (array, *array.detections):
            each.header = build.header(0, "")

    assert pipeline.set_parameter("match_newest", True)
    pipeline.until_filtering(change=unstamp)


def test_detections_pass_in_every_lifecycle_state_and_are_judged_in_the_active_one(rig):
    rig.start("pipeline_node", autostart=False, **UNHURRIED)
    rig.listen("proposals")
    rig.connect()
    assert state(rig) == "unconfigured"
    for label in ("configure", "activate", "deactivate", "cleanup", "configure", "activate"):
        transition(rig, label)
        rig.leap()
        if label == "activate":
            rig.until_filtering()
        else:
            assert rig.feed()["detections"] == rig.heard[FILTERED][-1]
    rig.audit()


def test_a_fast_clock_is_read_once_a_tick(rig, monkeypatch):
    from context_proposals.ros.nodes import base

    monkeypatch.setattr(base, "forward_log", lambda _: None)
    rclpy.init(args=["--ros-args", "-p", "use_sim_time:=true", "-p", "autostart:=false"])
    node = base.BaseNode("context_node")
    seconds, seen = itertools.count(1), set()

    def send():
        stamp = build.header(next(seconds) * 10**9, "").stamp
        rig.publish({"/clock": message_class("rosgraph_msgs/Clock")(clock=stamp)})
        rclpy.spin_once(node, timeout_sec=0.002)
        seen.add(node.get_clock().now().nanoseconds)

    try:
        rig.until(lambda: any(seen), send)
        for _ in range(50):
            send()
        assert len(seen - {0}) == 1  # It has not started, so nothing ticks.
        node.start()
        rig.until(lambda: len(seen - {0}) > 1, send)
    finally:
        node.destroy_node()
        rclpy.shutdown()


def test_a_parameter_file_as_people_save_it(rig):
    good, other = rig.folder / "good.yaml", rig.folder / "other.yaml"
    text = "\ufeff/**:\r\n\r\n  ros__parameters:\r\n    timeout: 1\r\n    proposals: 7.0\r\n"
    good.write_bytes(f"{text}    device: CPU\r\n    propsals: 3\r\n    rate: 2\r\n".encode())
    other.write_text("my_node:\n  ros__parameters:\n    proposals: 9\n")
    rig.start("pipeline_node", "--params-file", good, "--params-file", other)
    assert len(rig.until_heard("proposals", without=["detections"]).detections) == 7
    message = rig.until_said("'propsals', which is ignored: did you mean proposals?").message
    assert "other.yaml is for /my_node" in message
    assert "good.yaml" not in message
    assert "'rate'" not in message


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        ("fusion_node", ["-p", "timeout:=500"], "give a value from 0.02 to 60"),
        ("fusion_node", ["-p", "classes:=coco"], "coco_yolo"),
        ("depth_node", ["-p", "calibration:=absent.txt"], "Cannot read absent.txt"),
        ("replay_node", ["-p", "input:=absent"], "absent does not exist"),
        ("context_node", ["--params-file", "absent.yaml"], "absent.yaml"),
    ],
)
def test_a_bad_argument_ends_the_process_with_one_line(rig, name, arguments, text):
    process = rig.start(name, *arguments, plain=True)
    rig.until(lambda: process.popen.poll() is not None)
    (line,) = [line for line in process.log.splitlines() if "[rcl]" not in line]
    assert text in line
    assert process.popen.returncode == 2


@pytest.mark.parametrize(
    ("parameters", "text"),
    [
        ({"model": "."}, "manifest.json"),
        ({"classes": "coco", "stay_up": True}, "coco_yolo"),
        ({"proposals": 0, "stay_up": True}, "from 1 to 2000"),
    ],
)
def test_a_node_that_cannot_be_configured_says_so_and_passes_detections(rig, parameters, text):
    process = rig.start("pipeline_node", **parameters)
    rig.connect()
    status = rig.until_said(text, action=rig.feed)
    assert status.level == status.ERROR
    assert status.message.count(text) == process.log.count(text) == 1
    rig.until(lambda: state(rig) == "unconfigured")
    assert rig.feed()["detections"] == rig.heard[FILTERED][-1]
    assert "Ready." not in process.log
