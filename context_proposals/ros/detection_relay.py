"""The detections' way through the node. It needs no stage, so it works from the first moment."""

from __future__ import annotations

import math
import threading
import time
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import repeat
from typing import TYPE_CHECKING, Any

from rclpy.serialization import deserialize_message
from std_msgs.msg import Header

from context_proposals.core.boxes import Boxes
from context_proposals.core.class_list import ClassList
from context_proposals.core.detection_format import DetectionFormat
from context_proposals.messages.detections import STANDARD, detections_stamp_ns, to_boxes
from context_proposals.messages.stamps import stamp_ns
from context_proposals.messages.verdicts import NO_FRAME, select, verdict_messages, verdicts
from context_proposals.ros import topics
from context_proposals.ros.conversion import build, is_installed, message_class
from context_proposals.ros.deadline_queue import DeadlineQueue
from context_proposals.ros.filter_status import FilterStatus
from context_proposals.ros.frame_cache import CachedFrame
from context_proposals.ros.subscription import AdaptiveSubscription, LosslessSubscription

if TYPE_CHECKING:
    from context_proposals.fusion import Verdict
    from context_proposals.ros.nodes.filter import FilterNode

# The rest of the timeout is for the way in and out, and for a busy computer.
WAIT_SHARE = 0.7
# About 4500 detections, which take rclpy most of the default timeout just to read and write.
MAX_ARRAY_BYTES = 2_000_000
# About 450 detections: few enough to read on arrival, or at the deadline.
_SMALL_ARRAY_BYTES = 200_000
_DRAIN_SECONDS = 0.1


@dataclass(eq=False)
class ReceivedArray:
    """It stays serialised until it is needed, so that passing it on is quick and exact.

    Attributes:
        arrived, deadline: in `time.monotonic` seconds.
        frame: the one that `match_newest` chose for it, if any.
    """

    data: bytes
    kind: str
    arrived: float
    deadline: float
    frame: CachedFrame | None = None

    @cached_property
    def original(self) -> Any:
        """None if it is malformed."""
        return _deserialized(self.data, message_class(self.kind))

    @cached_property
    def header(self) -> Header:
        """A serialised array begins with its header, which can be read alone."""
        return _deserialized(self.data, Header) or Header()

    @cached_property
    def standard(self) -> Any:
        """As a Detection2DArray."""
        if self.original is None:
            return build.array(self.header, [])
        return self.original if self.kind == STANDARD else build.standard_array(self.original)

    @cached_property
    def stamp_ns(self) -> int:
        """0 if it has none."""
        return stamp_ns(self.header) or (detections_stamp_ns(self.standard) if self.is_small else 0)

    @property
    def is_small(self) -> bool:
        return len(self.data) <= _SMALL_ARRAY_BYTES


class DetectionRelay:
    """Answers each array once: with the verdict on its frame, from the tracks, or unchanged."""

    def __init__(self, node: FilterNode) -> None:
        self._node = node
        self._outputs = [*topics.ANSWERS]
        self._outputs += [name for kind, name in topics.NATIVE.items() if is_installed(kind)]
        node.outputs.advertise(self._outputs)
        self.status = FilterStatus(node.diagnostics)
        self.queue = DeadlineQueue(self._pass_on)
        self.subscription = LosslessSubscription(
            node, topics.DETECTIONS, self._receive, "nothing is filtered"
        )
        self._format, self._classes = node.settings[DetectionFormat], ClassList()
        with node.checking_settings():
            self._classes = ClassList.load(self._format.classes)
        if not self._format.classes:
            AdaptiveSubscription(node, topics.DETECTION_CLASSES, self._name_classes)
        threading.Thread(target=self._keep_deadlines, name="deadlines", daemon=True).start()

    def boxes(self, array: ReceivedArray, size: tuple[int, int]) -> Boxes:
        """With class names, in the pixels of a left image of (height, width)."""
        return self._format.to_left(to_boxes(array.standard, self._classes), size)

    def answer(self, array: ReceivedArray, verdict: Verdict) -> None:
        """Send a verdict, unless the array has already left."""
        self.queue.settle(array, partial(self._send, array, verdict))

    def finish(self) -> None:
        self.queue.expire(math.inf)
        self._node.outputs.drain(self._outputs, _DRAIN_SECONDS)

    def _receive(self, data: bytes, kind: str, age: float) -> None:
        node, now = self._node, time.monotonic()
        array = ReceivedArray(data, kind, now, now - age + WAIT_SHARE * node.options.timeout)
        self.queue.enter(array)
        self.subscription.note_stamp(array.stamp_ns)
        if len(data) > MAX_ARRAY_BYTES:
            self.queue.settle(array, None)
            node.diagnostics.note(
                "array size",
                f"A detection array is past the limit of {MAX_ARRAY_BYTES // 10**6} MB, and "
                "passes unjudged: raise the detector's score threshold.",
            )
        elif not node.may_meet_frame(array) or (node.is_behind(array) and self._recall(array)):
            self.queue.expire(math.inf)
        node.wake()

    def _recall(self, array: ReceivedArray) -> Verdict | None:
        """What the tracks say of an array without its frame, unless all its boxes are new."""
        with self._node.diagnostics.guard("the tracks"):
            verdict = self._node.recall(array) if array.is_small and array.original else None
            if verdict and (verdict.judged.any() or not verdict.detections):
                return verdict
        return None

    def _pass_on(self, array: ReceivedArray) -> None:
        if verdict := self._recall(array):
            self._send(array, verdict)
            return
        node = self._node
        is_too_large = len(array.data) > MAX_ARRAY_BYTES
        reason = "the array is too large" if is_too_large else node.obstacle() or NO_FRAME
        outcome = f"unjudged: {reason}"

        def unchanged() -> Any:
            return array.data if array.kind == STANDARD else array.standard

        messages = {
            topics.FILTERED: unchanged,
            topics.REJECTED: lambda: build.array(array.header, []),
            topics.RESCORED: unchanged,
            topics.NATIVE.get(array.kind, ""): lambda: array.data,
            topics.VERDICTS: lambda: verdicts(build, array.standard, repeat(outcome)),
        }
        node.outputs.offer(messages, always=topics.GUARANTEED)
        boxes = Boxes.empty() if is_too_large else to_boxes(array.standard, self._classes)
        self.status.add(boxes, [outcome] * len(boxes), is_judged=False)
        if not is_too_large and array.original is None:
            node.diagnostics.note(
                "malformed",
                f"A message on {self.subscription.resolved} is malformed, and passes as it is: "
                "build the detector against this distribution's vision_msgs.",
                is_error=True,
            )

    def _keep_deadlines(self) -> None:
        while True:
            with self._node.diagnostics.guard("the deadlines"):
                self.queue.keep_deadlines()

    def _send(self, array: ReceivedArray, verdict: Verdict) -> None:
        messages = verdict_messages(build, array.standard, verdict.outcomes, verdict.rescored)
        native = partial(select, array.original, verdict.outcomes, rejected=False)
        messages[topics.NATIVE.get(array.kind, "")] = native
        self._node.outputs.offer(messages, always=topics.GUARANTEED)
        self.status.add(verdict.detections, verdict.outcomes, is_judged=True)

    def _name_classes(self, info: Any) -> None:
        names = ClassList.from_label_info(info).names
        self._classes = ClassList({**self._classes.names, **names})


def _deserialized(data: bytes, kind: Any) -> Any:
    try:
        return deserialize_message(data, kind)
    except Exception:  # rclpy's type depends on the distribution and on the damage.
        return None
