"""The nodes: which steps each one runs."""

from __future__ import annotations

from context_proposals.ros.flow import FlowNode, Step
from context_proposals.ros.node import BaseNode
from context_proposals.ros.replay import ReplayNode
from context_proposals.ros.steps import links
from context_proposals.ros.steps.context import ContextStep
from context_proposals.ros.steps.depth import DepthStep
from context_proposals.ros.steps.detector import DetectorStep
from context_proposals.ros.steps.fusion import FusionStep
from context_proposals.ros.steps.image import ImageStep
from context_proposals.ros.steps.semantics import SemanticsStep

STEPS: dict[str, tuple[type[Step], ...]] = {
    "pipeline_node": (ImageStep, DepthStep, SemanticsStep, ContextStep, FusionStep),
    "depth_node": (ImageStep, DepthStep, links.SendDepth),
    "semantics_node": (ImageStep, SemanticsStep, links.SendScene),
    "context_node": (links.ReceiveProbabilities, ContextStep, links.SendContext),
    "fusion_node": (
        links.ReceiveScene,
        links.ReceiveContext,
        links.ReceiveDepth,
        links.ReceiveImage,
        FusionStep,
    ),
    "detector_node": (ImageStep, DetectorStep),
}


def create(name: str) -> BaseNode:
    return FlowNode(name, STEPS[name]) if name in STEPS else ReplayNode(name)
