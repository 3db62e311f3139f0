"""The detections' way through the node. It needs no stage, so it works from the first moment."""

from __future__ import annotations

import threading
import time
from collections import Counter
from typing import Any

from rclpy.serialization import deserialize_message, serialize_message
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from context_proposals.core.class_list import ClassList
from context_proposals.core.errors import InputError
from context_proposals.messages.detections import detections_stamp_ns
from context_proposals.messages.stamps import stamp_ns
from context_proposals.ros.flow import FlowNode
from context_proposals.ros.inlet import Inlet, LosslessInlet
from context_proposals.ros.ledger import Entry, Ledger
from context_proposals.ros.outlet import Outlet
from context_proposals.ros.topics import DETECTION_CLASSES, DETECTIONS, FILTERED, REJECTED

# The rest of the timeout is for the way in and out, and for a busy computer.
WAIT_SHARE = 0.7
# About 4500 detections, which take rclpy most of the default timeout just to read and write.
MAX_ARRAY_BYTES = 2_000_000
# About 200 detections: few enough to read on arrival, in search of a stamp.
_SMALL_ARRAY_BYTES = 100_000
_DRAIN_SECONDS = 0.15


class Gate:
    """Arrays stay serialised unless they are judged, so passing one on is quick and exact.

    Attributes:
        counts: how many arrays were "judged" and "passed".
    """

    def __init__(self, node: FlowNode) -> None:
        self._node = node
        self._kept, self._rejected = Outlet(node, FILTERED), Outlet(node, REJECTED)
        self.classes = ClassList.load(node.options.classes)
        self.counts: Counter[str] = Counter()
        self.ledger = Ledger(self._pass_on)
        self.inlet = LosslessInlet(node, DETECTIONS, self._receive, "nothing is filtered")
        if not node.options.classes:
            Inlet(node, DETECTION_CLASSES, self._name_classes)
        threading.Thread(target=self.ledger.keep_deadlines, name="deadlines", daemon=True).start()

    def obstacle(self) -> str:
        """Why an array would leave at once, or ""."""
        if not self._node.is_active:
            return "the node is not active"
        if not self._node.is_whole:
            return "the models are not loaded"
        return "" if self._node.has_camera else "there is no camera"

    def read(self, entry: Entry) -> Detection2DArray:
        try:
            return deserialize_message(entry.array, Detection2DArray)
        except Exception:  # rclpy's type depends on the distribution and on the damage.
            raise InputError(
                f"A message on {self.inlet.resolved} is malformed, and passes as it is: build "
                "the detector against this distribution's vision_msgs."
            ) from None

    def answer(self, entry: Entry, kept: Detection2DArray, rejected: Detection2DArray) -> bool:
        """Send a verdict and return True, unless the array has already left."""
        kept_bytes, rejected_bytes = serialize_message(kept), serialize_message(rejected)
        return self.ledger.settle(entry, lambda: self._send(kept_bytes, rejected_bytes, "judged"))

    def finish(self) -> None:
        self.inlet.take_waiting()
        self.ledger.expire(float("inf"))
        self._kept.drain(_DRAIN_SECONDS)
        self._rejected.drain(_DRAIN_SECONDS)

    def _receive(self, array: bytes, held: float) -> None:
        deadline = time.monotonic() - held + WAIT_SHARE * self._node.options.timeout
        entry = Entry(_stamp_of(array), deadline, array)
        self.ledger.enter(entry)
        self.inlet.note_stamp(entry.stamp_ns)
        if len(array) > MAX_ARRAY_BYTES:
            self.ledger.settle(entry, None)
            self._node.health.note(
                "array size",
                f"A detection array is past the limit of {MAX_ARRAY_BYTES // 10**6} MB, and "
                "passes unjudged: raise the detector's score threshold.",
            )
        elif self.obstacle():
            self.ledger.expire(float("inf"))
        self._node.wake()

    def _pass_on(self, entry: Entry) -> None:
        self._send(entry.array, Detection2DArray(header=_header_of(entry.array)), "passed")

    def _send(self, kept: Any, rejected: Any, outcome: str) -> None:
        """It must not raise, or the ledger would answer the array a second time."""
        for outlet, array in ((self._kept, kept), (self._rejected, rejected)):
            with self._node.health.guard(outlet.name):
                outlet.send(array)
        self.counts[outcome] += 1

    def _name_classes(self, info: Any) -> None:
        self.classes = ClassList.from_label_info(info)


def _header_of(array: bytes) -> Header:
    """A serialised array begins with its header, which can be read alone."""
    try:
        return deserialize_message(array, Header)
    except Exception:  # As in Gate.read, which reports it.
        return Header()


def _stamp_of(array: bytes) -> int:
    stamp = stamp_ns(_header_of(array))
    if stamp or len(array) > _SMALL_ARRAY_BYTES:
        return stamp
    try:
        return detections_stamp_ns(deserialize_message(array, Detection2DArray))
    except Exception:  # As above.
        return 0
