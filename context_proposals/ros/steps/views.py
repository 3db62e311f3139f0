"""Fusion's outputs other than the two verdict topics."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from geometry_msgs.msg import TransformStamped
from tf2_msgs.msg import TFMessage

from context_proposals.core.boxes import Boxes
from context_proposals.core.settings import Settings
from context_proposals.ros.conversion import build
from context_proposals.ros.flow import FlowNode
from context_proposals.ros.outlet import Outlet
from context_proposals.ros.steps.depth import cloud

if TYPE_CHECKING:
    from context_proposals.proposals.evidence import Evidence

# If the frames stop, so do the orders to delete the markers.
_MARKER_SECONDS = 2
# (x, y, z, w). REP 103: from a camera's z forward and y down to a body's x forward and z up.
_OPTICAL_TO_BODY = (0.5, -0.5, 0.5, 0.5)


@dataclass(eq=False)
class Seen:
    """A processed frame. `evidence` is None if a stage failed or its node did not answer."""

    header: Any
    left: np.ndarray | None
    evidence: Evidence | None
    propose: Callable[[Any], Any]

    @cached_property
    def proposed(self) -> Any:
        return self.propose(self.evidence)


class Views:
    def __init__(self, node: FlowNode) -> None:
        self._node = node
        self._of_frame = [Outlet(node, n) for n in ("proposals", "objects", "semantics/points2")]
        self._of_detections = [
            Outlet(node, n) for n in ("detections_missed", "detections_3d", "markers", "overlay")
        ]
        self._transforms = Outlet(node, "/tf_static") if node.options.view_frame else None
        self._camera_frame = ""

    @property
    def wanted(self) -> bool:
        return any(outlet.wanted for outlet in (*self._of_frame, *self._of_detections))

    def show_frame(self, seen: Seen) -> None:
        from context_proposals.semantics import colourise, labels

        self._place_view_frame(seen.header)
        if seen.evidence is None:
            return
        (proposals, objects, labelled), header = self._of_frame, seen.header
        proposals.offer(lambda: build.detections(header, seen.proposed.proposals))
        objects.offer(lambda: build.detections(header, seen.proposed.objects))
        depth, scene = seen.evidence.depth, seen.evidence.scene
        if depth is not None and depth.camera is not None:
            labelled.offer(lambda: cloud(self._node, header, depth, colourise(labels(scene))))

    def show_detections(
        self,
        seen: Seen,
        kept: Boxes,
        rejected: Boxes,
        missed: Callable[[], Boxes],
        names: list[str],
    ) -> None:
        """`names` are the detections' `id` fields, by input row."""
        from context_proposals.depth import locate
        from context_proposals.messages.overlay import draw

        (additions, boxes_3d, markers, overlay), header = self._of_detections, seen.header
        additions.offer(lambda: build.detections(header, missed()))
        if boxes_3d.wanted or markers.wanted:
            located = (header, kept, *locate(seen.evidence.depth if seen.evidence else None, kept))
            boxes_3d.offer(lambda: _with_ids(build.detections_3d(*located), names))
            markers.offer(lambda: _lapsing(build.markers(*located)))
        if (left := seen.left) is not None:
            overlay.offer(lambda: build.image(header, draw(left, kept, rejected, missed())))

    def _place_view_frame(self, header: Any) -> None:
        """A new leaf of the TF tree, which gives RViz an upright fixed frame on any robot."""
        if self._transforms and header.frame_id not in ("", self._camera_frame):
            self._camera_frame = header.frame_id
            view = TransformStamped(header=header, child_frame_id=self._node.options.view_frame)
            turn = view.transform.rotation
            turn.x, turn.y, turn.z, turn.w = _OPTICAL_TO_BODY
            self._transforms.send(TFMessage(transforms=[view]))


def needs_image(node: FlowNode) -> bool:
    """Whether fusion has a use for the left image itself."""
    drawn = any(outlet.name == "overlay" and outlet.wanted for outlet in node.outlets)
    return drawn or node.settings[Settings].candidates == "edgeboxes"


def _with_ids(array: Any, names: list[str]) -> Any:
    for detection in array.detections:
        detection.id = names[int(detection.id)] or detection.id
    return array


def _lapsing(array: Any) -> Any:
    for marker in array.markers:
        marker.lifetime.sec = _MARKER_SECONDS
    return array
