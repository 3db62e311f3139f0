"""The network's pass over the left image."""

from __future__ import annotations

from typing import Any

import numpy as np

from context_proposals.core.settings import Settings
from context_proposals.messages.pixels import to_image
from context_proposals.ros import internal_topics
from context_proposals.ros.conversion import bridge, build
from context_proposals.ros.frame_cache import CachedFrame
from context_proposals.ros.nodes.stage import StageNode
from context_proposals.ros.topics import LABEL_NAMES, outputs_of

OUTPUTS = (*outputs_of("semantics"), *internal_topics.NETWORK)


class SemanticsNode(StageNode):
    def __init__(self) -> None:
        super().__init__("semantics_node")
        self.outputs.advertise([*OUTPUTS, LABEL_NAMES])
        self.outputs.publish(LABEL_NAMES, build.label_info(build.header(0, "")))

    def load(self, settings: Settings) -> Any:
        from context_proposals.semantics import Semantics, labels

        semantics = Semantics(settings)
        labels(semantics.infer(np.zeros((96, 256), np.uint8)))
        self.is_prepared = semantics.device == "cpu"
        return semantics

    def prepare(self, frame: CachedFrame) -> None:
        self.stage.prepare(to_image(frame.image, "left", bridge))

    def process(self, frame: CachedFrame) -> None:
        from context_proposals.messages.results import semantics_messages

        left = to_image(frame.image, "left", bridge)
        if self.outputs.is_wanted(*OUTPUTS):
            output = self.stage.infer(left)
            self.outputs.offer(internal_topics.from_network(frame.header, output))
            self.outputs.offer(semantics_messages(build, frame.header, output))
