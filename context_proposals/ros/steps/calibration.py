"""The camera, from a calibration file or from the latest CameraInfo messages."""

from __future__ import annotations

import threading
from functools import partial
from typing import Any

from context_proposals.core.camera import StereoCamera
from context_proposals.messages.cameras import size_suspicion, to_camera
from context_proposals.ros.flow import FlowNode
from context_proposals.ros.inlet import Inlet
from context_proposals.ros.topics import LEFT_INFO, RIGHT_INFO

# Drivers send CameraInfo just after the image, so a frame waits for the first, or a changed one.
_WAIT_SECONDS = 0.2


class Calibration:
    """CameraInfo is not matched by stamp: it may come once, or with stamps of its own."""

    def __init__(self, node: FlowNode) -> None:
        self._health = node.health
        self._from_file = None
        self._infos: dict[str, Any] = {}
        self._arrived = threading.Condition()
        self._waited: set[str] = set()
        self._outdated: set[str] = set()
        self._inlets: dict[str, Inlet] = {}
        if node.options.calibration:
            from context_proposals.io.calibration import read_camera

            self._from_file = read_camera(node.options.calibration)
            return
        for name in (LEFT_INFO, RIGHT_INFO):
            without = "there is no depth in metres unless the calibration parameter names a file"
            self._inlets[name] = Inlet(node, name, partial(self._receive, name), without)

    def expect_right(self, expected: bool) -> None:
        if self._inlets:
            self._inlets[RIGHT_INFO].is_needed = expected

    def camera(self, size: tuple[int, int], is_pair: bool) -> StereoCamera | None:
        """For images of this (height, width). A driver's depth needs only the left CameraInfo."""
        if self._from_file:
            if text := size_suspicion(self._from_file, size):
                self._health.note("calibration file", text)
            return self._from_file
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

    def _receive(self, name: str, info: Any) -> None:
        with self._arrived:
            if name in self._outdated:
                self._outdated.clear()
            elif name in self._infos and bytes(self._infos[name].p) != bytes(info.p):
                self._outdated = {LEFT_INFO, RIGHT_INFO} - {name}
            self._infos[name] = info
            self._arrived.notify()
