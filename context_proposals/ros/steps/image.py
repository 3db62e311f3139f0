"""The left image, which starts each frame."""

from __future__ import annotations

from context_proposals.messages.pixels import to_image
from context_proposals.ros.conversion import bridge
from context_proposals.ros.flow import FlowNode, Step, Work
from context_proposals.ros.topics import LEFT


class ImageStep(Step):
    gives = frozenset({"left"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        node.lead(LEFT, without="no frame is processed")

    def is_wanted(self) -> bool:
        """Always: it costs nothing for plain images, and a malformed one gets reported."""
        return True

    def compute(self, work: Work) -> None:
        work.left = to_image(work.messages[LEFT], "left", bridge)
