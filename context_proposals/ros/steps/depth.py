"""Depth: from the stereo pair, or from the driver's own depth."""

from __future__ import annotations

import math
import time
from dataclasses import replace
from typing import Any

import numpy as np

from context_proposals.core.images import check_pair
from context_proposals.core.settings import Settings
from context_proposals.messages.pixels import to_disparity, to_image
from context_proposals.ros.conversion import bridge, build
from context_proposals.ros.flow import FlowNode, Step, Work
from context_proposals.ros.outlet import Outlet
from context_proposals.ros.steps.calibration import Calibration
from context_proposals.ros.topics import DRIVER_DEPTH, RIGHT

# The check for swapped or unrectified cameras takes longer than the matcher.
_CHECK_SECONDS = 2.0


class DepthStep(Step):
    gives = frozenset({"depth"})
    uses = frozenset({"left"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._disparity, self._metres, self._cloud = (
            Outlet(node, name) for name in ("disparity", "depth", "points2")
        )
        self._calibration = Calibration(node)
        self._right = node.follow(RIGHT, "there is no depth", node.options.stamp_gap)
        self._driver = node.follow(DRIVER_DEPTH, "there is no depth", node.options.stamp_gap)
        self._is_driver_named = self._driver.resolved != node.resolve_topic_name(
            DRIVER_DEPTH, only_expand=True
        )
        self._checked = -math.inf
        self._miswiring: str | None = None
        self._unchecked: tuple[Any, ...] = ()

    def load(self, settings: Settings) -> Any:
        from context_proposals.depth import StereoMatcher

        return StereoMatcher(settings)

    def rehearse(self, work: Work) -> None:
        self.stage.warm_up()

    def is_wanted(self) -> bool:
        listened = any(outlet.wanted for outlet in (self._disparity, self._metres, self._cloud))
        return listened or self._is_check_due()

    def compute(self, work: Work) -> None:
        from context_proposals.depth import Depth

        is_pair = DRIVER_DEPTH not in work.messages
        if work.left is None or (is_pair and RIGHT not in work.messages):
            return
        size, camera = work.left.shape[:2], None
        with self.node.health.guard("calibration"):
            camera = self._calibration.camera(size, is_pair)
        if not is_pair:
            work.depth = Depth(
                to_disparity(work.messages[DRIVER_DEPTH], camera, size, bridge), camera
            )
            return
        right = to_image(work.messages[RIGHT], "right", bridge)
        check_pair(work.left, right)
        work.depth = self.stage.measure(work.left, right, camera)
        if self._is_check_due():
            self._unchecked = (work.left, right, camera)
            if self._checked == -math.inf:
                self._check_wiring()
        work.is_depth_sound = self._miswiring is None
        if self._miswiring:
            self.node.health.note("wiring", self._miswiring, is_error=True)

    def publish(self, work: Work) -> None:
        if work.depth is None or work.left is None:
            return
        header, left, disparity, camera = (
            work.header,
            work.left,
            work.depth.disparity,
            work.depth.camera,
        )
        if camera:
            self._cloud.offer(lambda: cloud(self.node, header, work.depth, left))
            self._metres.offer(
                lambda: build.image(header, camera.depth(disparity).astype(np.float32))
            )
        self._disparity.offer(lambda: build.disparity(header, disparity, camera))
        self._check_wiring()

    def tick(self, now: float) -> None:
        self._driver.is_needed = self._driver.connected or self._is_driver_named
        self._right.is_needed = not self._is_driver_named
        self._right.enabled = not self._driver.connected
        self._calibration.expect_right(self._right.connected)

    def _is_check_due(self) -> bool:
        return time.monotonic() - self._checked >= _CHECK_SECONDS

    def _check_wiring(self) -> None:
        """After the frame's results are out, but for the first frame, which it must vouch for."""
        from context_proposals.depth import diagnose

        if self._unchecked:
            pair, self._unchecked, self._checked = self._unchecked, (), time.monotonic()
            self._miswiring = diagnose(*pair)
            if self._miswiring:
                self.node.health.note("wiring", self._miswiring, is_error=True)


def cloud(node: FlowNode, header: Any, depth: Any, colours: np.ndarray) -> Any:
    # From a copy, so that the frames kept for late detections do not keep the points too.
    return build.cloud(header, replace(depth).points, colours, stride=node.options.cloud_stride)
