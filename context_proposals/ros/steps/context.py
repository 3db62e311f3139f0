"""Context: a map for each class that the model has one for."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from context_proposals.core.classes import LABELS, OBJECTS
from context_proposals.core.settings import Settings
from context_proposals.ros.conversion import build
from context_proposals.ros.flow import FlowNode, Step, Work
from context_proposals.ros.outlet import Outlet
from context_proposals.ros.topics import context_topic

_REHEARSAL_SHAPE = (48, 80, len(LABELS))


class ContextStep(Step):
    gives = frozenset({"context"})
    uses = frozenset({"probabilities"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._outlets = {name: Outlet(node, context_topic(name)) for name in OBJECTS}

    def load(self, settings: Settings) -> Any:
        from context_proposals.context import Context

        return Context(settings)

    def rehearse(self, work: Work) -> None:
        if work.probabilities is None:
            work = replace(work, probabilities=np.zeros(_REHEARSAL_SHAPE, np.uint8))
        self.compute(work)
        for name in (work.context or {}).keys() - self._outlets.keys():
            self._outlets[name] = Outlet(self.node, context_topic(name))

    def is_wanted(self) -> bool:
        return any(outlet.wanted for outlet in self._outlets.values())

    def compute(self, work: Work) -> None:
        if work.probabilities is not None:
            work.context = self.stage.maps(work.probabilities)

    def publish(self, work: Work) -> None:
        from context_proposals.context import full_size

        for name, confidence in (work.context or {}).items():
            if work.size and self._outlets[name].wanted:
                self._outlets[name].send(build.image(work.header, full_size(confidence, work.size)))
