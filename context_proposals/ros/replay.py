"""Plays a recording on the topics that the other nodes read."""

from __future__ import annotations

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any

from rosgraph_msgs.msg import Clock

from context_proposals.core.errors import InputError
from context_proposals.core.frame import UnmatchedDetections
from context_proposals.io import Frame, Topics, open_recording
from context_proposals.messages.stamps import NS_PER_SECOND
from context_proposals.ros import topics
from context_proposals.ros.conversion import build
from context_proposals.ros.health import Meter
from context_proposals.ros.inlet import SILENT_SECONDS, Inlet
from context_proposals.ros.node import BaseNode
from context_proposals.ros.outlet import Outlet
from context_proposals.ros.settings import ReplaySettings

# For stamps that do not advance, or that leap, as between the pictures of an object folder.
_USUAL_PERIOD, _LONGEST_PERIOD = 0.1, 1.0
# One subscriber has been found. The others, and the other topics, follow within this time.
_DISCOVERY_SECONDS, _MATCHING_SECONDS = 0.7, 5.0
# The first frame may have to wait for every kernel to compile.
_ANSWER_SECONDS = 300.0
_POLL_SECONDS = 0.005
_DRAIN_SECONDS = 1.0

_log = logging.getLogger(__name__)


class ReplayNode(BaseNode):
    """Starts when somebody subscribes, and pauses while it is inactive."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        options = self.settings[ReplaySettings]
        self._recording = open_recording(
            options.input,
            options.detections or None,
            options.calibration or None,
            Topics(options.left_topic, options.right_topic, detections=options.detections_topic),
            options.classes,
        )
        self._strays: list[UnmatchedDetections] = []
        if hasattr(self._recording, "on_unmatched"):  # A bag.
            self._recording.on_unmatched = self._strays.append
        self._outlets: dict[str, Outlet] = {}
        self._sent = Meter()
        self._answers: Counter[str] = Counter()
        self._frame_id: str | None = None
        self._awaited = {
            answer: Inlet(self, answer, partial(self._count, answer))
            for answer in (("proposals", topics.FILTERED) if options.lockstep else ())
        }
        self._outlet(topics.LEFT)

    def start(self) -> None:
        super().start()
        threading.Thread(target=self._run, name="player", daemon=True).start()

    def report(self, now: float) -> dict[str, str]:
        return {"frame rate (Hz)": f"{self._sent.rate(now):.1f}", "frames": str(self._sent.count)}

    def _run(self) -> None:
        code = 2
        with self.health.guard("replay"):
            self._play()
            while self.settings[ReplaySettings].loop:
                self._play()
            for outlet in self._outlets.values():
                outlet.drain(_DRAIN_SECONDS)
            _log.info("Played %d frames.", self._sent.count)
            code = 0
        self.exit_code = code

    def _play(self) -> None:
        previous: int | None = None
        due = time.monotonic()
        for frame in self._recording:
            messages = self._messages(frame)
            if not self._sent.count:
                self._await_listeners(messages)
            period = (frame.stamp_ns - previous) / NS_PER_SECOND if previous is not None else 0.0
            period = period if 0 < period <= _LONGEST_PERIOD else _USUAL_PERIOD
            previous = frame.stamp_ns
            # After a delay it goes on at its pace, and does not rush to catch up.
            due = max(due + period / self.settings[ReplaySettings].rate, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
            self._wait(lambda: self.is_active)
            self._send_strays()
            self._send(messages)
            self._sent.add(time.monotonic())
        if previous is None:
            raise InputError("The recording has no readable frame: check the input.")
        self._send_strays()

    def _send_strays(self) -> None:
        while self._strays:
            strays = self._strays.pop(0)
            header = build.header(strays.stamp_ns, strays.frame_id)
            self._send({topics.DETECTIONS: build.detections(header, strays.detections)})

    def _messages(self, frame: Frame) -> dict[str, Any]:
        """In the order in which to send them."""
        options, header = (
            self.settings[ReplaySettings],
            build.header(frame.stamp_ns, frame.frame_id),
        )
        if frame.frame_id != self._frame_id:
            self._frame_id = frame.frame_id
            self._outlet("/tf_static").send(build.transforms(header, options.camera_height))
        clock = {"/clock": Clock(clock=header.stamp)} if options.clock else {}
        return clock | build.frame(header, frame)

    def _await_listeners(self, messages: dict[str, Any]) -> None:
        for name in messages:
            self._outlet(name)
        left = self._outlet(topics.LEFT)
        self._wait(
            lambda: left.wanted and all(inlet.connected for inlet in self._awaited.values()),
            f"Waiting for a node that reads {self.resolve_topic_name(topics.LEFT)}: start "
            "pipeline_node in this namespace.",
        )
        time.sleep(_DISCOVERY_SECONDS)
        # On a busy computer, matching can lag the graph. A subscriber of another QoS never matches.
        limit = time.monotonic() + _MATCHING_SECONDS
        heard = [
            self._outlet(n) for n in messages if self.count_subscribers(self.resolve_topic_name(n))
        ]
        self._wait(lambda: all(each.wanted for each in heard) or time.monotonic() > limit)

    def _send(self, messages: dict[str, Any]) -> None:
        answers = {topics.LEFT: "proposals", topics.DETECTIONS: topics.FILTERED}
        for name, message in messages.items():
            answer = answers.get(name, "")
            before, is_new = self._answers[answer], name not in self._outlets
            outlet = self._outlet(name)
            if is_new:
                time.sleep(_DISCOVERY_SECONDS)
            outlet.send(message)
            if answer in self._awaited:
                self._await_answer(answer, before)

    def _await_answer(self, name: str, before: int) -> None:
        limit = time.monotonic() + _ANSWER_SECONDS
        self._wait(lambda: self._answers[name] > before or time.monotonic() > limit)
        if self._answers[name] == before:
            raise InputError(
                f"No answer came on {name} in {_ANSWER_SECONDS:.0f} s: see the other nodes' logs."
            )

    def _wait(self, condition: Callable[[], bool], complaint: str = "") -> None:
        began = time.monotonic()
        while not condition():
            if complaint and time.monotonic() - began > SILENT_SECONDS:
                self.health.note("waiting", complaint)
            time.sleep(_POLL_SECONDS)

    def _count(self, name: str, _message: Any) -> None:
        self._answers[name] += 1

    def _outlet(self, name: str) -> Outlet:
        """Made on first use: the other nodes would wait for a topic that the recording lacks."""
        if name not in self._outlets:
            self._outlets[name] = Outlet(self, name)
        return self._outlets[name]
