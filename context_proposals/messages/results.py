"""Results as messages, by topic: for the nodes and for `run --bag` alike.

A topic is left out when its input is missing, as an empty message would say that nothing is there.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from context_proposals.context import full_size
from context_proposals.core.boxes import Boxes
from context_proposals.depth import Depth, locate
from context_proposals.messages.builder import Builder, context_topic
from context_proposals.messages.metres import metric_depth
from context_proposals.messages.overlay import draw
from context_proposals.messages.stamps import stamp_ns
from context_proposals.messages.verdicts import LazyMessages, verdict_messages
from context_proposals.pipeline import Result
from context_proposals.proposals import Proposed
from context_proposals.proposals.evidence import Evidence
from context_proposals.semantics import NetworkOutput, colourise, labels
from context_proposals.tracker import TrackedResult


def result_messages(
    build: Builder, header: Any, result: Result, array: Any, cloud_stride: int = 1
) -> LazyMessages:
    """Every output of one frame. `array` is the Detection2DArray that was judged, if one came."""
    evidence, proposed = result.evidence, Proposed(result.proposals, result.objects)
    messages = verdict_messages(build, array, result.outcomes, result.rescored) if array else {}
    if evidence is None:
        return messages
    if evidence.depth and evidence.image is not None:
        messages |= depth_messages(
            build, header, evidence.depth, evidence.image, cloud_stride, evidence.pair_fault
        )
    return {
        **messages,
        **semantics_messages(build, header, evidence.scene),
        **context_messages(build, header, evidence.context, evidence.scene.size),
        **proposal_messages(build, header, evidence, proposed, cloud_stride),
        **object_messages(build, header, result, array),
        **(track_messages(build, header, result) if isinstance(result, TrackedResult) else {}),
    }


def depth_messages(
    build: Builder, header: Any, depth: Depth, left: np.ndarray, cloud_stride: int, pair_fault: str
) -> LazyMessages:
    """A faulty pair's disparity is shown, but its metres could clear a costmap."""
    messages: LazyMessages = {}
    if (camera := depth.camera) and not pair_fault:
        messages = {
            "obstacles": lambda: build.points(header, np.asarray(depth.obstacles)),
            "points2": lambda: _cloud(build, header, depth, left, cloud_stride),
            "depth": lambda: build.image(header, camera.depth(depth.disparity).astype(np.float32)),
        }
    return messages | {"disparity": lambda: build.disparity(header, depth.disparity, camera)}


def semantics_messages(build: Builder, header: Any, output: NetworkOutput) -> LazyMessages:
    ids = cache(partial(labels, output))
    return {
        "semantics/labels": lambda: build.image(header, ids()),
        "semantics/color": lambda: build.image(header, colourise(ids())),
    }


def context_messages(
    build: Builder, header: Any, maps: dict[str, np.ndarray], size: tuple[int, int]
) -> LazyMessages:
    def image(name: str) -> Any:
        return build.image(header, full_size(maps[name], size))

    return {context_topic(name): partial(image, name) for name in maps}


def proposal_messages(
    build: Builder, header: Any, evidence: Evidence, proposed: Proposed, cloud_stride: int
) -> LazyMessages:
    """What the fusion publishes for a frame, whatever the detector says."""
    messages: LazyMessages = {
        "proposals": lambda: build.detections(header, proposed.proposals),
        "objects": lambda: build.detections(header, proposed.objects),
    }
    if (depth := evidence.depth) and depth.camera and not evidence.pair_fault:
        messages["semantics/points2"] = lambda: _cloud(
            build, header, depth, colourise(labels(evidence.scene)), cloud_stride
        )
    return messages


def object_messages(build: Builder, header: Any, result: Result, array: Any) -> LazyMessages:
    """What follows from a frame and its detections together, but for the verdicts."""
    depth = metric_depth(result)
    messages: LazyMessages = {"detections_missed": lambda: build.detections(header, result.missed)}

    def in_metres(boxes: Boxes) -> tuple[Any, ...]:
        return header, boxes, *locate(depth, boxes)

    def detections_3d() -> Any:
        message = build.detections_3d(*in_metres(result.detections))
        for detection in message.detections:
            detection.id = array.detections[int(detection.id)].id or detection.id
        return message

    if depth:
        messages["detections_3d"] = detections_3d
        messages["detections_missed_3d"] = lambda: build.detections_3d(*in_metres(result.missed))
        messages["markers"] = lambda: build.markers(*in_metres(result.detections))
    return messages | overlay_messages(build, header, result)


def overlay_messages(build: Builder, header: Any, result: Result) -> LazyMessages:
    left = result.evidence.image if result.evidence else None
    return {} if left is None else {"overlay": lambda: build.image(header, draw(left, result))}


def track_messages(
    build: Builder, header: Any, result: TrackedResult, mount: Any = None
) -> LazyMessages:
    """`mount` is the camera's TransformStamped, if the tracker was given it as its pose."""
    messages: LazyMessages = {"tracks": lambda: build.detections(header, result.tracks)}
    if not metric_depth(result):
        return messages
    known = np.isfinite(result.track_positions + result.track_sizes).all(axis=1)
    fixed = mount and build.header(stamp_ns(header), mount.header.frame_id)
    located = (fixed or header, result.tracks[known], result.track_positions[known])
    velocities = result.track_velocities[known]

    def tracks_3d() -> Any:
        message = build.detections_3d(*located, result.track_sizes[known])
        for each, covariance in zip(
            message.detections, result.track_covariances[known], strict=True
        ):
            each.results[0].pose.covariance.reshape(6, 6)[:3, :3] = covariance
            if mount:  # The sizes lie along the camera's axes.
                each.bbox.center.orientation = mount.transform.rotation
        return message

    return messages | {
        "tracks_3d": tracks_3d,
        "tracks_velocities": lambda: build.velocities(*located, velocities),
        "tracks_markers": lambda: build.arrows(*located, velocities),
    }


def _cloud(build: Builder, header: Any, depth: Depth, colours: np.ndarray, stride: int) -> Any:
    # From a copy, so that the frames kept for late detections do not keep the points too.
    return build.cloud(header, np.asarray(replace(depth).points), colours, stride)
