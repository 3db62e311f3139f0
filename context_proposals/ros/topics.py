"""Every topic's type and meaning. Publishers, subscriptions and the manual all read it here."""

from __future__ import annotations

import re
from dataclasses import dataclass

from context_proposals.core.classes import OBJECTS
from context_proposals.messages.builder import (
    DETECTIONS,
    DRIVER_DEPTH,
    LEFT,
    LEFT_INFO,
    RIGHT,
    RIGHT_INFO,
)

IMAGE, COMPRESSED = "sensor_msgs/Image", "sensor_msgs/CompressedImage"
DISPARITY, CLOUD = "stereo_msgs/DisparityImage", "sensor_msgs/PointCloud2"
CAMERA_INFO, LABEL_INFO = "sensor_msgs/CameraInfo", "vision_msgs/LabelInfo"
BOXES = "vision_msgs/Detection2DArray"

DETECTION_CLASSES = "detections/label_info"
SCENE_SIZE = "semantics/internal/size"
FILTERED, REJECTED = "detections_filtered", "detections_rejected"


@dataclass(frozen=True)
class Topic:
    """One row of the manual's table.

    Attributes:
        kinds: the message type, then any others that a subscription accepts.
        source: "in", or the stage or node that publishes it.
        depth: the length of the QoS history.
        latched: published as transient local, and subscribed so if its publisher is.
    """

    kinds: tuple[str, ...]
    source: str
    about: str
    depth: int = 5
    latched: bool = False


# A burst of detection arrays must not overwrite one that is still on its way.
_BURST = 100

TOPICS = {
    LEFT: Topic((IMAGE, COMPRESSED), "in", "The rectified left image, or the only one."),
    RIGHT: Topic((IMAGE, COMPRESSED), "in", "The rectified right image. Optional."),
    LEFT_INFO: Topic(
        (CAMERA_INFO,), "in", "P is used, not K, D or R. It may come once.", latched=True
    ),
    RIGHT_INFO: Topic((CAMERA_INFO,), "in", "As the left one.", latched=True),
    DRIVER_DEPTH: Topic(
        (IMAGE, COMPRESSED, DISPARITY),
        "in",
        "A driver's depth or disparity, aligned to the left image. Optional: while it has a "
        "publisher it replaces the right image and the matcher.",
    ),
    DETECTIONS: Topic(
        (BOXES,), "in", "In the left image's pixels, with its stamp. Optional.", 10 * _BURST
    ),
    DETECTION_CLASSES: Topic(
        (LABEL_INFO,), "in", "Names for numeric class ids. Optional.", latched=True
    ),
    "disparity": Topic((DISPARITY,), "depth", "Pixels; -1 where unknown."),
    "depth": Topic((IMAGE,), "depth", "32FC1 metres; NaN where unknown."),
    "points2": Topic((CLOUD,), "depth", "Organised x, y, z, rgb in the left optical frame."),
    "semantics/labels": Topic((IMAGE,), "semantics", "mono8 label ids."),
    "semantics/color": Topic((IMAGE,), "semantics", "The labels in bgr8."),
    "semantics/label_info": Topic((LABEL_INFO,), "semantics", "Their names.", 1, latched=True),
    **{
        f"context/{name}": Topic((IMAGE,), "context", f"32FC1, 0 to 1: where a {name} is likely.")
        for name in OBJECTS
    },
    "proposals": Topic((BOXES,), "fusion", "Boxes likely to hold a road user, best first."),
    "objects": Topic((BOXES,), "fusion", "The forest detector's Car, Pedestrian and Cyclist."),
    FILTERED: Topic((BOXES,), "fusion", "The detections kept, rescored or unchanged.", _BURST),
    REJECTED: Topic((BOXES,), "fusion", "The others.", _BURST),
    "detections_missed": Topic((BOXES,), "fusion", "Confident objects that match no detection."),
    "detections_3d": Topic(
        ("vision_msgs/Detection3DArray",),
        "fusion",
        "The kept detections that have depth, in metres.",
    ),
    "markers": Topic(("visualization_msgs/MarkerArray",), "fusion", "The same, for RViz."),
    "overlay": Topic((IMAGE,), "fusion", "The image with kept, rejected and missed boxes."),
    "semantics/points2": Topic((CLOUD,), "fusion", "The cloud, coloured by label."),
    "/diagnostics": Topic(
        ("diagnostic_msgs/DiagnosticArray",), "all", "Rates, latency and faults, once a second."
    ),
    "/tf_static": Topic(
        ("tf2_msgs/TFMessage",),
        "replay",
        "base_link to the camera. Fusion adds its `view_frame`, if that is set.",
        1,
        latched=True,
    ),
    "/clock": Topic(("rosgraph_msgs/Clock",), "replay", "If `clock` is set."),
}


def topic(name: str) -> Topic:
    """The others pass between separate nodes, or are the context maps of a user's classes."""
    return TOPICS.get(name) or Topic((CAMERA_INFO if name == SCENE_SIZE else IMAGE,), "", "")


def context_topic(class_name: str) -> str:
    """A class name may hold characters, or begin with a digit, as a topic name may not."""
    return "context/" + re.sub(r"[^A-Za-z0-9]+|^(?=\d)", "_", class_name)
