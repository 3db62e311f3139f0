"""A camera's topics as the pipeline's arguments: the images, the calibration, a driver's depth."""

from __future__ import annotations

import threading
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from context_proposals.core.camera import StereoCamera, size_suspicion
from context_proposals.core.images import check_pair
from context_proposals.messages.cameras import to_camera
from context_proposals.messages.driver_depth import to_disparity
from context_proposals.messages.pixels import to_image
from context_proposals.ros.conversion import bridge
from context_proposals.ros.frame_cache import CachedFrame
from context_proposals.ros.nodes.stage import StageNode
from context_proposals.ros.subscription import AdaptiveSubscription
from context_proposals.ros.topics import DRIVER_DEPTH, LEFT_INFO, RIGHT, RIGHT_INFO

if TYPE_CHECKING:
    from context_proposals.depth import Depth

# Drivers send CameraInfo just after the image, so a frame waits for the first, or a changed one.
_WAIT_SECONDS = 0.2


class Images(NamedTuple):
    """The arguments of `Pipeline.observe`."""

    left: np.ndarray
    right: np.ndarray | None = None
    camera: StereoCamera | None = None
    disparity: np.ndarray | None = None


class CameraInfos:
    """The latest two. They are not matched by stamp: they may come once, or with other stamps."""

    def __init__(self) -> None:
        self._infos: dict[str, Any] = {}
        self._arrived = threading.Condition()
        self._waited: set[str] = set()
        self._outdated: set[str] = set()

    def receive(self, name: str, info: Any) -> None:
        with self._arrived:
            if name in self._outdated:
                self._outdated.clear()
            elif name in self._infos and bytes(self._infos[name].p) != bytes(info.p):
                self._outdated = {LEFT_INFO, RIGHT_INFO} - {name}
            self._infos[name] = info
            self._arrived.notify()

    def camera(self, size: tuple[int, int], is_pair: bool) -> StereoCamera | None:
        """For images of this (height, width). A driver's depth needs only the left CameraInfo."""
        names = {LEFT_INFO, RIGHT_INFO} if is_pair else {LEFT_INFO}
        with self._arrived:
            if not names <= self._waited:
                self._waited |= names
                self._arrived.wait_for(lambda: names <= self._infos.keys(), _WAIT_SECONDS)
            # One camera's new P beside the other's old one would give a wrong baseline.
            if is_pair and not self._arrived.wait_for(lambda: not self._outdated, _WAIT_SECONDS):
                self._outdated.clear()
            infos = dict(self._infos)
        if not names <= infos.keys():
            return None
        return to_camera(infos[LEFT_INFO], infos[RIGHT_INFO] if is_pair else None, size)


class CameraSource:
    """Subscribes to all that goes with a node's left image."""

    def __init__(self, node: StageNode) -> None:
        self._diagnostics, options = node.diagnostics, node.options
        self._right = node.add_partner(RIGHT, "there is no depth", options.stamp_gap)
        self._driver = node.add_partner(DRIVER_DEPTH, "there is no depth", options.stamp_gap)
        unremapped = node.resolve_topic_name(DRIVER_DEPTH, only_expand=True)
        self._is_driver_named = self._driver.resolved != unremapped
        self._infos, self._from_file = CameraInfos(), None
        without = "there is no depth in metres unless the calibration parameter names a file"
        self._left_info, self._right_info = (
            AdaptiveSubscription(node, name, partial(self._infos.receive, name), without)
            for name in (LEFT_INFO, RIGHT_INFO)
        )
        if options.calibration:
            from context_proposals.io.calibration import read_calibration

            self._left_info.enabled = self._right_info.enabled = False
            with node.checking_settings():
                self._from_file = read_calibration(options.calibration)
                self._from_file.camera()  # A baseline that no image size could mend.

    def choose_inputs(self) -> None:
        """A driver's depth replaces the right image while it has a publisher."""
        self._driver.is_needed = self._driver.connected or self._is_driver_named
        self._right.is_needed = not self._is_driver_named
        self._right.enabled = not self._driver.connected
        self._right_info.is_needed = self._right.connected

    def read(self, frame: CachedFrame) -> Images:
        """Any input but the left image is left out if it is bad, and reported."""
        left = to_image(frame.image, "left", bridge)
        size = (left.shape[0], left.shape[1])
        with self._diagnostics.guard("depth"):
            if DRIVER_DEPTH in frame.others:
                camera = self._camera(size, is_pair=False)
                disparity = to_disparity(frame.others[DRIVER_DEPTH], camera, size, bridge)
                return Images(left, None, camera, disparity)
            if RIGHT in frame.others:
                right = to_image(frame.others[RIGHT], "right", bridge)
                check_pair(left, right)
                return Images(left, right, self._camera(size, is_pair=True))
        return Images(left)

    def check_wiring(self, images: Images, depth: Depth | None) -> str:
        """Report, and return, why the pair cannot give depth: swapped or unrectified cameras."""
        from context_proposals.depth import pair_fault

        fault = (
            pair_fault(images.left, images.right, depth)
            if depth and images.right is not None
            else ""
        )
        self._diagnostics.note("wiring", fault, is_error=True)
        return fault

    def _camera(self, size: tuple[int, int], is_pair: bool) -> StereoCamera | None:
        with self._diagnostics.guard("calibration"):
            if self._from_file is None:
                return self._infos.camera(size, is_pair)
            camera = self._from_file.camera(size)
            self._diagnostics.note("calibration file", size_suspicion(camera, size))
            return camera
        return None
