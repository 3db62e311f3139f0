"""A ready detector on the left image."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from context_proposals.core.settings import ComputeSettings, Settings
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.messages.pixels import to_image
from context_proposals.ros.conversion import bridge, build
from context_proposals.ros.frame_cache import CachedFrame
from context_proposals.ros.nodes.stage import StageNode
from context_proposals.ros.topics import DETECTIONS


class DetectorNode(StageNode):
    def __init__(self) -> None:
        super().__init__("detector_node")
        self.outputs.advertise([DETECTIONS])

    def load(self, settings: Settings) -> Any:
        own = Settings(**asdict(self.settings[ComputeSettings]))
        return load_detector(self.settings[DetectorSettings], own)

    def process(self, frame: CachedFrame) -> None:
        left = to_image(frame.image, "left", bridge)
        if self.outputs.is_wanted(DETECTIONS):
            boxes = self.stage.detect(left)
            self.outputs.publish(DETECTIONS, build.detections(frame.header, boxes))
