"""What pipeline_node and fusion_node share: each detection array meets its frame and is judged."""

from __future__ import annotations

import math
import re
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from context_proposals.core.boxes import Boxes
from context_proposals.core.settings import Settings
from context_proposals.messages.stamps import NS_PER_SECOND, is_same_frame, stamp_ns
from context_proposals.messages.verdicts import NO_FRAME, LazyMessages
from context_proposals.ros.conversion import build
from context_proposals.ros.detection_relay import DetectionRelay, ReceivedArray
from context_proposals.ros.filter_status import LOADING
from context_proposals.ros.frame_cache import MAX_AGE_SECONDS, CachedFrame
from context_proposals.ros.nodes.stage import StageNode
from context_proposals.ros.subscription import SILENT_SECONDS
from context_proposals.ros.topics import outputs_of
from context_proposals.ros.transforms import Transforms

if TYPE_CHECKING:
    from context_proposals.fusion import Verdict
    from context_proposals.proposals.evidence import Evidence
    from context_proposals.tracker import TrackedResult

OUTPUTS = outputs_of("fusion")
# A detector that has said nothing for so long, and for so many of its own periods, is taken to see
# nothing. A slow one's skipped frames are not shown: everything in them would look missed.
_QUIET_SECONDS, _QUIET_PERIODS, _QUIET_FRAMES = 1.0, 3, 3
# For so long after it skipped a frame that the detector used, the node counts as behind.
_BEHIND_SECONDS = 1.0


class FilterNode(StageNode):
    """Its stage is a `Pipeline`. A subclass's `process` calls `fuse`, then `publish_frame`."""

    def __init__(self, *args: str) -> None:
        super().__init__(*args)
        self.outputs.advertise(name for name in OUTPUTS if name != "proposals")
        self.relay = DetectionRelay(self)
        self.transforms = Transforms(self)
        self._size: tuple[int, int] | None = None  # of the last frame
        self._tracker: Any = None
        self._skipped = self._matched = self._published = self._heard = -math.inf
        self._detector_period = math.inf
        self._unmatched_frames = 0

    def load(self, settings: Settings) -> Any:
        import context_proposals.messages.results  # noqa: F401 - not at the first frame
        from context_proposals.pipeline import Pipeline
        from context_proposals.tracker import Tracker

        pipeline = Pipeline(settings)
        pipeline.warm_up()
        self._tracker = Tracker(settings, pipeline)
        self._tracker.warm_up()
        # Only now: replay_node's lockstep starts when it finds this topic.
        self.outputs.advertise(["proposals"])
        return pipeline

    def obstacle(self) -> str:
        """Why an array would leave at once, or ""."""
        if self.stage is None:
            return LOADING
        if not self.is_active:
            return "the node is not active"
        if not self.source.is_expected():
            return "there is no camera"
        return "" if self.is_prepared else LOADING

    def may_meet_frame(self, array: ReceivedArray) -> bool:
        return not self.obstacle() and bool(array.stamp_ns or self.options.match_newest)

    def is_behind(self, array: ReceivedArray) -> bool:
        """Whether this array should not wait for its frame, as the node cannot keep up."""
        if array.arrived - self._skipped > _BEHIND_SECONDS:
            return False
        frame = self.frames.find(array.stamp_ns, array.arrived)
        return frame is None or frame.evidence is None

    def recall(self, array: ReceivedArray) -> Verdict | None:
        """The tracks' verdict. By a stamp that stands still, none of theirs would ever grow old."""
        stands_still = not array.stamp_ns or is_same_frame(array.stamp_ns, self.repeated_stamp)
        if self._size is None or stands_still or self.obstacle():
            return None
        boxes = self.relay.boxes(array, self._size)
        return self._tracker.recall(array.stamp_ns / NS_PER_SECOND, boxes, NO_FRAME)

    def is_fusion_wanted(self) -> bool:
        return self.outputs.is_wanted(*OUTPUTS) or self.relay.subscription.is_expected()

    def process_pending(self, preferred: CachedFrame | None = None) -> None:
        """The newest frame that the detector used goes before any other."""
        self.stage.change_settings(self.settings[Settings])
        self._judge_arrays()
        awaited = [frame for frame in map(self._frame_of, self.relay.queue.unseen()) if frame]
        if len(set(awaited)) > 1:
            self._skipped = time.monotonic()
        super().process_pending(awaited[-1] if awaited else None)

    def fuse(self, frame: CachedFrame, evidence: Evidence) -> None:
        """Keep a frame's evidence, and answer the arrays that wait for it."""
        frame.proposed = self.stage.proposer.propose(evidence)
        frame.evidence, self._size = evidence, evidence.scene.size
        self.frames.make_room(math.prod(self._size))
        self.transforms.add_view_frame(frame.header)
        self._unmatched_frames += 1
        self._judge_arrays()

    def publish_frame(self, frame: CachedFrame, messages: LazyMessages) -> None:
        """The outputs that need no detections. They never go back to an earlier frame."""
        from context_proposals.messages import results

        if frame.arrived < self._published:
            return
        self._published = frame.arrived
        if frame.evidence:
            stride = self.options.cloud_stride
            self.outputs.offer(
                results.proposal_messages(
                    build, frame.header, frame.evidence, frame.proposed, stride
                )
            )
            if self._is_detector_quiet(time.monotonic()):
                result = self._conclude(frame, None)
                self.outputs.offer(results.object_messages(build, frame.header, result, None))
            elif self._never_matches(MAX_AGE_SECONDS):
                # What the detector found here is not known, and so nor is what it missed.
                result = replace(self._conclude(frame, None), missed=Boxes.empty())
                self.outputs.offer(results.overlay_messages(build, frame.header, result))
        for name, make in messages.items():
            self.outputs.offer({name: make})
            self._judge_arrays()

    def report(self, now: float) -> dict[str, str]:
        detections, obstacle = self.relay.subscription, self.obstacle()
        advice = "lower the camera's rate or size, or raise timeout."
        if now - self.processed.last > SILENT_SECONDS or self._size is None:
            advice = "see the messages on the inputs."
            obstacle = obstacle or "no frames arrive"
        elif now - detections.meter.last > SILENT_SECONDS:
            obstacle = obstacle or "no detections arrive"
        elif self._never_matches(SILENT_SECONDS):
            advice = (
                f"the stamps of {detections.resolved} never match a recent frame's. Copy the "
                "image's header in the detector, or set match_newest."
            )
        if not (self.obstacle() or detections.connected):
            obstacle = "there is no detector"
        return super().report(now) | self.relay.status.report(now, obstacle, advice)

    def finish(self) -> None:
        self.relay.finish()

    def _frame_of(self, array: ReceivedArray) -> CachedFrame | None:
        frame = array.frame or self.frames.find(array.stamp_ns, time.monotonic())
        if frame or not self.options.match_newest:
            return frame
        # A fast detector answers while its frame still waits for the right image.
        if not any(each.arrived <= array.arrived for each in self.synchronizer.waiting.copy()):
            array.frame = self.frames.newest(array.arrived)
        return array.frame

    def _judge_arrays(self) -> None:
        from context_proposals.messages.results import object_messages

        for array in self.relay.queue.unseen():
            if (frame := self._frame_of(array)) and frame.is_taken:
                self._matched, self._unmatched_frames = time.monotonic(), 0
                if frame.evidence and array.original:
                    with self.diagnostics.guard("the fusion"):
                        result = self._conclude(frame, array)
                        messages = object_messages(build, frame.header, result, array.standard)
                        self.outputs.offer(messages)
                # Whatever went wrong, the array leaves, and is not looked at again.
                self.relay.queue.settle(array, None)

    def _conclude(self, frame: CachedFrame, array: ReceivedArray | None) -> TrackedResult:
        """Answer an array from its frame, or go on without one. Update and publish the tracks."""
        from context_proposals.messages.results import track_messages

        header, evidence = frame.header, frame.evidence
        boxes = self.relay.boxes(array, evidence.scene.size) if array else Boxes.empty()
        result = self.stage.conclude(evidence, frame.proposed, boxes)
        pose, mount = self.transforms.camera_pose(header)
        result = self._tracker.update(stamp_ns(header) / NS_PER_SECOND, result, pose)
        if array:
            self.relay.answer(array, result.verdict)
        for text in result.warnings:
            self.diagnostics.note(re.sub(r"[\d.]", "", text), text)  # Its figures may change.
        if result.standing_aside and not result.warnings:
            text = f"The filter stands aside, and passes every detection: {result.standing_aside}."
            self.diagnostics.note("standing aside", text)
        self.outputs.offer(track_messages(build, header, result, mount))
        return result

    def _never_matches(self, seconds: float) -> bool:
        return self._unmatched_frames > _QUIET_FRAMES and time.monotonic() - self._matched > seconds

    def _is_detector_quiet(self, now: float) -> bool:
        subscription = self.relay.subscription
        if (last := subscription.meter.last) > self._heard:
            self._heard, self._detector_period = last, last - self._heard
        patience = min(max(_QUIET_PERIODS * self._detector_period, _QUIET_SECONDS), MAX_AGE_SECONDS)
        is_silent = now - self._heard > patience and self._unmatched_frames > _QUIET_FRAMES
        return is_silent or not (subscription.connected or now - self._heard < _QUIET_SECONDS)
