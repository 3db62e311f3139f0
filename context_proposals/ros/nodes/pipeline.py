"""All four stages in one process."""

from __future__ import annotations

from typing import Any

from context_proposals.core.settings import Settings
from context_proposals.messages.builder import context_topic
from context_proposals.messages.verdicts import LazyMessages
from context_proposals.ros.camera_source import CameraSource
from context_proposals.ros.conversion import build
from context_proposals.ros.frame_cache import CachedFrame
from context_proposals.ros.nodes.filter import FilterNode
from context_proposals.ros.topics import LABEL_NAMES, outputs_of

DEPTH_OUTPUTS = outputs_of("depth")


class PipelineNode(FilterNode):
    def __init__(self) -> None:
        super().__init__("pipeline_node")
        self._network_outputs = outputs_of("semantics", "context")
        self.outputs.advertise([*DEPTH_OUTPUTS, *self._network_outputs, LABEL_NAMES])
        self.outputs.publish(LABEL_NAMES, build.label_info(build.header(0, "")))
        self.camera = CameraSource(self)

    def load(self, settings: Settings) -> Any:
        pipeline = super().load(settings)
        maps = map(context_topic, pipeline.context.names)  # A model may add classes.
        self._network_outputs = (*outputs_of("semantics"), *maps)
        self.outputs.advertise(self._network_outputs)
        self.is_prepared = pipeline.device == "cpu"
        return pipeline

    def prepare(self, frame: CachedFrame) -> None:
        images = self.camera.read(frame)
        self.stage.semantics.prepare(images.left)
        self.stage.observe(*images)  # Stereo's kernels are compiled for each range.

    def process(self, frame: CachedFrame) -> None:
        from context_proposals.messages import results

        images, header = self.camera.read(frame), frame.header
        depth, fault = None, ""
        messages: LazyMessages = {}
        if self.is_fusion_wanted() or self.outputs.is_wanted(*self._network_outputs):
            evidence = self.stage.observe(*images)
            self.diagnostics.note("wiring", evidence.pair_fault, is_error=True)
            self.fuse(frame, evidence)
            depth, fault, output = evidence.depth, evidence.pair_fault, evidence.scene
            messages |= results.context_messages(build, header, evidence.context, output.size)
            messages |= results.semantics_messages(build, header, output)
        elif self.outputs.is_wanted(*DEPTH_OUTPUTS):
            depth = self.stage.matcher.depth_of(*images)
            fault = self.camera.check_wiring(images, depth)
        if depth:
            stride = self.options.cloud_stride
            messages |= results.depth_messages(build, header, depth, images.left, stride, fault)
        self.publish_frame(frame, messages)

    def tick(self, now: float) -> None:
        self.camera.choose_inputs()
        super().tick(now)
