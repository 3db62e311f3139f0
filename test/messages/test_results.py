import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from numba.core.dispatcher import Dispatcher

from context_proposals import Tracker
from context_proposals.io.bag.definitions import BUILDER
from context_proposals.messages.results import result_messages
from context_proposals.synthetic import Street

METRIC = {"depth", "points2", "semantics/points2", "obstacles", "detections_3d", "markers"}
METRIC |= {"detections_missed_3d", "tracks_3d", "tracks_velocities", "tracks_markers"}


def messages_of(tracker, frame):
    header = BUILDER.header(frame.stamp_ns, frame.frame_id)
    inputs = frame.left, frame.right, frame.camera, frame.detections
    result = tracker.process(frame.stamp_ns / 1e9, *inputs)
    return result_messages(BUILDER, header, result, BUILDER.detections_of(header, frame))


@pytest.mark.parametrize("missing", ["camera", "right"])
def test_without_metric_depth_no_message_says_that_nothing_is_there(missing):
    tracker, (frame,) = Tracker(), Street(frames=1, size=(192, 640))
    whole = messages_of(tracker, frame).keys()
    left_out = whole - messages_of(tracker, replace(frame, **{missing: None})).keys()
    assert left_out - {"disparity"} == METRIC


def test_a_faulty_pair_gives_nothing_in_metres():
    tracker, frame = Tracker(), Street()[0]
    swapped = replace(frame, left=frame.right, right=frame.left)
    assert messages_of(tracker, frame).keys() - messages_of(tracker, swapped).keys() == METRIC


def test_under_a_warning_no_box_has_metres_but_the_costmap_is_still_fed():
    frame = Street()[0]
    header = BUILDER.header(frame.stamp_ns, frame.frame_id)
    sound = Tracker().process(1.0, frame.left, frame.right, frame.camera, frame.detections)
    doubted = replace(sound, verdict=replace(sound.verdict, warnings=("The scale is wrong.",)))
    array = BUILDER.detections_of(header, frame)
    whole, rest = (result_messages(BUILDER, header, each, array) for each in (sound, doubted))
    clouds = {"depth", "points2", "semantics/points2", "obstacles"}
    assert whole.keys() - rest.keys() == METRIC - clouds


def test_no_output_waits_for_a_kernel_after_the_warm_up():
    """In a new process, where no other test has loaded the kernels."""
    done = subprocess.run([sys.executable, Path(__file__)], capture_output=True, text=True)
    assert (done.returncode, done.stdout.strip()) == (0, "set()"), done.stderr


def loaded_kernels():
    modules = [module for name, module in sys.modules.items() if "context_proposals" in name]
    kernels = [k for module in modules for k in vars(module).values() if isinstance(k, Dispatcher)]
    return {(k.py_func.__module__, k.__name__, types) for k in kernels for types in k.signatures}


if __name__ == "__main__":
    frames, tracker = list(Street(frames=3, size=(256, 960))), Tracker()
    tracker.pipeline.warm_up()
    tracker.warm_up()
    before = loaded_kernels()
    for frame in (*frames[:2], replace(frames[2], right=None)):
        for make in messages_of(tracker, frame).values():
            make()
        tracker.recall(frame.stamp_ns / 1e9, frame.detections)
    print(loaded_kernels() - before)
