"""Every topic's type and meaning. Publishers, subscriptions and the manual all read it here."""

from __future__ import annotations

from dataclasses import dataclass

from context_proposals.core.classes import OBJECTS
from context_proposals.messages.builder import (
    DETECTION_CLASSES,
    DETECTIONS,
    DRIVER_DEPTH,
    LEFT,
    LEFT_INFO,
    RIGHT,
    RIGHT_INFO,
)
from context_proposals.messages.detections import DETECTION_TYPES, SPATIAL, STANDARD, YOLO
from context_proposals.messages.verdicts import FILTERED, REJECTED, RESCORED, VERDICTS

IMAGE, COMPRESSED = "sensor_msgs/Image", "sensor_msgs/CompressedImage"
DISPARITY, CLOUD = "stereo_msgs/DisparityImage", "sensor_msgs/PointCloud2"
CAMERA_INFO, LABEL_INFO = "sensor_msgs/CameraInfo", "vision_msgs/LabelInfo"
BOXES, BOXES_3D = STANDARD, "vision_msgs/Detection3DArray"
MARKERS = "visualization_msgs/MarkerArray"
DIAGNOSTICS = "diagnostic_msgs/DiagnosticArray"

LABEL_NAMES = "semantics/label_info"
IMAGE_SIZE, CAMERA = "semantics/internal/size", "depth/internal/camera"
# Each input array gives one array on each. The first two leave even with no subscriber in sight.
ANSWERS = (FILTERED, REJECTED, RESCORED, VERDICTS)
GUARANTEED = ANSWERS[:2]
# `detections_filtered` in the detector's own message type.
NATIVE = {YOLO: f"{FILTERED}/yolo", SPATIAL: f"{FILTERED}/spatial"}


@dataclass(frozen=True)
class Topic:
    """One row of the manual's table.

    Attributes:
        kinds: the message type, then any others that a subscription accepts.
        source: "in", or the stage or node that publishes it; "relay" for the answers.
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
        DETECTION_TYPES,
        "in",
        "A detector's boxes, with the left image's stamp. Optional.",
        10 * _BURST,
    ),
    DETECTION_CLASSES: Topic(
        (LABEL_INFO,),
        "in",
        "Names for numeric class ids, unless `classes` is set. Optional.",
        latched=True,
    ),
    "disparity": Topic((DISPARITY,), "depth", "Pixels; -1 where unknown."),
    "depth": Topic((IMAGE,), "depth", "32FC1 metres; NaN where unknown."),
    "points2": Topic((CLOUD,), "depth", "Organised x, y, z, rgb in the left optical frame."),
    "obstacles": Topic((CLOUD,), "depth", "At most 4000 points above the ground, for a costmap."),
    "semantics/labels": Topic((IMAGE,), "semantics", "mono8 label ids."),
    "semantics/color": Topic((IMAGE,), "semantics", "The labels in bgr8."),
    LABEL_NAMES: Topic((LABEL_INFO,), "semantics", "Their names.", 1, latched=True),
    **{
        f"context/{name}": Topic((IMAGE,), "context", f"32FC1, 0 to 1: where a {name} is likely.")
        for name in OBJECTS
    },
    "proposals": Topic((BOXES,), "fusion", "Boxes likely to hold a road user, best first."),
    "objects": Topic(
        (BOXES,), "fusion", "The cars, pedestrians and cyclists that we find ourselves."
    ),
    FILTERED: Topic((BOXES,), "relay", "The detections that stay, exactly as they came.", _BURST),
    REJECTED: Topic((BOXES,), "relay", "The others.", _BURST),
    RESCORED: Topic((BOXES,), "relay", "Those that stay, with fused scores.", _BURST),
    VERDICTS: Topic(
        (BOXES,),
        "relay",
        "Every detection in order. Its class is `kept`, `rejected: REASON` or `unjudged: REASON`.",
        _BURST,
    ),
    **{
        name: Topic((kind,), "relay", "Those that stay, when `detections` has this type.", _BURST)
        for kind, name in NATIVE.items()
    },
    "detections_missed": Topic((BOXES,), "fusion", "Confident objects that match no detection."),
    "detections_missed_3d": Topic(
        (BOXES_3D,), "fusion", "Those of them that have depth, in metres."
    ),
    "detections_3d": Topic(
        (BOXES_3D,), "fusion", "The kept detections that have depth, in metres."
    ),
    "markers": Topic((MARKERS,), "fusion", "The same, for RViz."),
    "tracks": Topic((BOXES,), "fusion", "Objects followed over time, each with a stable `id`."),
    "tracks_3d": Topic((BOXES_3D,), "fusion", "Those that have depth, with a covariance."),
    "tracks_velocities": Topic(
        ("sensor_msgs/MultiDOFJointState",),
        "fusion",
        "Their ids in `joint_names`, positions in `transforms`, and metres a second in `twist`.",
    ),
    "tracks_markers": Topic(
        (MARKERS,), "fusion", "For RViz: each id, and one second's way as an arrow."
    ),
    "overlay": Topic((IMAGE,), "fusion", "The image with kept, rejected and missed boxes."),
    "semantics/points2": Topic((CLOUD,), "fusion", "The cloud, coloured by label."),
    "/diagnostics": Topic((DIAGNOSTICS,), "all", "Rates, latency and faults, once a second."),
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
    kind = {IMAGE_SIZE: CAMERA_INFO, CAMERA: DIAGNOSTICS}.get(name, IMAGE)
    return TOPICS.get(name) or Topic((kind,), "", "")


def outputs_of(*sources: str) -> tuple[str, ...]:
    """The topics that these stages publish frame by frame."""
    return tuple(n for n, each in TOPICS.items() if each.source in sources and not each.latched)
