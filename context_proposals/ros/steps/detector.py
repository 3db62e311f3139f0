"""A ready detector on the left image."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

from context_proposals.core.settings import ComputeSettings, Settings
from context_proposals.detectors import DetectorSettings, load_detector
from context_proposals.ros.conversion import build
from context_proposals.ros.flow import FlowNode, Step, Work
from context_proposals.ros.outlet import Outlet
from context_proposals.ros.topics import DETECTIONS


class DetectorStep(Step):
    uses = frozenset({"left"})

    def __init__(self, node: FlowNode) -> None:
        super().__init__(node)
        self._detections = Outlet(node, DETECTIONS)

    def load(self, settings: Settings) -> Any:
        own = Settings(**asdict(self.node.settings[ComputeSettings]))
        return load_detector(self.node.settings[DetectorSettings], own)

    def is_wanted(self) -> bool:
        return self._detections.wanted

    def publish(self, work: Work) -> None:
        if work.left is not None:
            self._detections.send(build.detections(work.header, self.stage.detect(work.left)))
