"""Proposals and verdicts, from the results of the three other stages' nodes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from context_proposals.core.settings import Settings
from context_proposals.messages.pixels import to_image
from context_proposals.ros import internal_topics
from context_proposals.ros.conversion import bridge
from context_proposals.ros.frame_cache import CachedFrame
from context_proposals.ros.nodes.filter import FilterNode
from context_proposals.ros.topics import LEFT, outputs_of

# The tracks tell objects apart by their colours.
OF_THE_IMAGE = ("overlay", *(name for name in outputs_of("fusion") if name.startswith("tracks")))


class FusionNode(FilterNode):
    def __init__(self) -> None:
        super().__init__("fusion_node", internal_topics.PROBABILITIES, internal_topics.NO_NETWORK)
        for name, without in internal_topics.FUSION_PARTNERS.items():
            self.add_partner(name, without)
        self._left = self.add_partner(LEFT)
        self._left.enabled = False

    def load(self, settings: Settings) -> Any:
        return super().load(replace(settings, device="cpu"))  # Its inputs arrive in host memory.

    def process(self, frame: CachedFrame) -> None:
        if self.is_fusion_wanted():
            left = to_image(frame.others[LEFT], "left", bridge) if LEFT in frame.others else None
            if evidence := internal_topics.to_evidence(frame, left):
                self.fuse(frame, evidence)
                self.publish_frame(frame, {})

    def tick(self, now: float) -> None:
        needs_pixels = self.settings[Settings].candidates == "edgeboxes"
        self._left.enabled = needs_pixels or self.outputs.is_wanted(*OF_THE_IMAGE)
        super().tick(now)
