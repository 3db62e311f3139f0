"""A confidence map for each class, from semantics_node's class probabilities."""

from __future__ import annotations

from typing import Any

import numpy as np

from context_proposals.core.classes import LABELS
from context_proposals.core.settings import Settings
from context_proposals.messages.builder import context_topic
from context_proposals.ros import internal_topics
from context_proposals.ros.conversion import build
from context_proposals.ros.frame_cache import CachedFrame
from context_proposals.ros.nodes.stage import StageNode
from context_proposals.ros.topics import IMAGE_SIZE, outputs_of


class ContextNode(StageNode):
    def __init__(self) -> None:
        super().__init__("context_node", internal_topics.PROBABILITIES, internal_topics.NO_NETWORK)
        self.add_partner(IMAGE_SIZE)
        self.outputs.advertise([*outputs_of("context"), internal_topics.CONTEXT])

    def load(self, settings: Settings) -> Any:
        from context_proposals.context import Context

        context = Context(settings)
        context.maps(np.zeros((48, 80, len(LABELS)), np.uint8))
        self.outputs.advertise(map(context_topic, context.names))  # A model may add classes.
        return context

    def process(self, frame: CachedFrame) -> None:
        from context_proposals.messages.results import context_messages

        names = [internal_topics.CONTEXT, *map(context_topic, self.stage.names)]
        if self.outputs.is_wanted(*names) and IMAGE_SIZE in frame.others:
            size, probabilities = internal_topics.to_probabilities(frame)
            maps = self.stage.maps(probabilities)
            self.outputs.offer(internal_topics.from_context(frame.header, maps))
            self.outputs.offer(context_messages(build, frame.header, maps, size))
