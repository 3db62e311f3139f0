"""Semantics: the network's pass over the left image."""

from __future__ import annotations

from typing import Any

from context_proposals.core.settings import Settings
from context_proposals.ros.conversion import build
from context_proposals.ros.flow import FlowNode, Step, Work
from context_proposals.ros.outlet import Outlet


class SemanticsStep(Step):
    gives = frozenset({"scene", "probabilities"})
    uses = frozenset({"left"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._labels = Outlet(node, "semantics/labels")
        self._colours = Outlet(node, "semantics/color")
        Outlet(node, "semantics/label_info").send(build.label_info(build.header(0, "")))

    def load(self, settings: Settings) -> Any:
        from context_proposals.semantics import Semantics

        return Semantics(settings)

    def rehearse(self, work: Work) -> None:
        from context_proposals.semantics import colourise, labels

        self.compute(work)
        assert work.scene is not None
        colourise(labels(work.scene))

    def is_wanted(self) -> bool:
        return self._labels.wanted or self._colours.wanted

    def compute(self, work: Work) -> None:
        if work.left is not None:
            work.scene = self.stage.infer(work.left)
            work.size, work.probabilities = work.scene.size, work.scene.probabilities

    def publish(self, work: Work) -> None:
        from context_proposals.semantics import colourise, labels

        if work.scene is not None and self.is_wanted():
            ids = labels(work.scene)
            self._labels.offer(lambda: build.image(work.header, ids))
            self._colours.offer(lambda: build.image(work.header, colourise(ids)))
