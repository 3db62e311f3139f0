from dataclasses import replace

import pytest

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
