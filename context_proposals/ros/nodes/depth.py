"""Disparity, depth and the cloud, from a stereo pair or from the driver's own depth."""

from __future__ import annotations

from typing import Any

from context_proposals.core.settings import Settings
from context_proposals.ros import internal_topics
from context_proposals.ros.camera_source import CameraSource
from context_proposals.ros.conversion import build
from context_proposals.ros.frame_cache import CachedFrame
from context_proposals.ros.nodes.stage import StageNode
from context_proposals.ros.topics import outputs_of

OUTPUTS = (*outputs_of("depth"), *internal_topics.DEPTH)


class DepthNode(StageNode):
    def __init__(self) -> None:
        super().__init__("depth_node")
        self.outputs.advertise(OUTPUTS)
        self.camera = CameraSource(self)

    def load(self, settings: Settings) -> Any:
        from context_proposals.depth import StereoMatcher

        matcher = StereoMatcher(settings)
        matcher.warm_up()
        return matcher

    def process(self, frame: CachedFrame) -> None:
        from context_proposals.messages.results import depth_messages

        images = self.camera.read(frame)
        if self.outputs.is_wanted(*OUTPUTS) and (depth := self.stage.depth_of(*images)):
            stride, fault = self.options.cloud_stride, self.camera.check_wiring(images, depth)
            self.outputs.offer(internal_topics.from_depth(frame.header, depth, fault))
            self.outputs.offer(
                depth_messages(build, frame.header, depth, images.left, stride, fault)
            )

    def tick(self, now: float) -> None:
        self.camera.choose_inputs()
        super().tick(now)
