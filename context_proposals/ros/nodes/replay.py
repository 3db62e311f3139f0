"""Plays a recording on the topics that the other nodes read."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

from rosgraph_msgs.msg import Clock

from context_proposals.core.errors import InputError
from context_proposals.core.frame import UnmatchedDetections
from context_proposals.io import Frame, Topics, open_recording
from context_proposals.messages.stamps import NS_PER_SECOND
from context_proposals.ros import topics
from context_proposals.ros.conversion import build
from context_proposals.ros.diagnostics import RateMeter
from context_proposals.ros.nodes.base import BaseNode
from context_proposals.ros.settings import ReplaySettings
from context_proposals.ros.subscription import SILENT_SECONDS, AdaptiveSubscription

# For stamps that do not advance, or that leap.
_USUAL_PERIOD, _LONGEST_PERIOD = 0.1, 1.0
# Between the stamps of unrelated pictures, so that no track goes from one to the next.
_UNRELATED_NS = 10 * NS_PER_SECOND
# One subscriber has been found. The others, and the other topics, follow within this time.
_DISCOVERY_SECONDS, _MATCHING_SECONDS = 0.7, 5.0
# One of the separate nodes may still be compiling its kernels.
_ANSWER_SECONDS = 300.0
_POLL_SECONDS = 0.005
_DRAIN_SECONDS = 1.0
# In lockstep, what is awaited after each of these topics.
_ANSWERS = {topics.LEFT: "proposals", topics.DETECTIONS: topics.FILTERED}

_log = logging.getLogger(__name__)


class ReplayNode(BaseNode):
    """Starts when somebody subscribes, and pauses while it is inactive."""

    def __init__(self) -> None:
        super().__init__("replay_node")
        options = self.settings[ReplaySettings]
        self._recording = open_recording(
            options.input,
            options.detections or None,
            options.calibration or None,
            Topics(options.left_topic, options.right_topic, detections=options.detections_topic),
            options.classes,
            options.right_input or None,
            options.picture_rate,
        )
        self._sent = RateMeter()
        self._frame_id: str | None = None
        self._answers = {
            name: AdaptiveSubscription(self, answer, lambda _: None)
            for name, answer in _ANSWERS.items()
            if options.lockstep
        }
        self.outputs.advertise([topics.LEFT])

    def start(self) -> None:
        super().start()
        threading.Thread(target=self._run, name="player", daemon=True).start()

    def report(self, now: float) -> dict[str, str]:
        return {"frame rate (Hz)": f"{self._sent.rate(now):.1f}", "frames": str(self._sent.count)}

    def _run(self) -> None:
        code = 2
        with self.diagnostics.guard("replay"):
            self._play()
            while self.settings[ReplaySettings].loop:
                self._play()
            self.outputs.drain(self.outputs.names, _DRAIN_SECONDS)
            _log.info("Played %d frames.", self._sent.count)
            code = 0
        self.exit_code = code

    def _play(self) -> None:
        previous: int | None = None
        early: list[dict[str, Any]] = []  # They wait for the next frame, and so for a listener.
        due = time.monotonic()
        for frame in self._recording.with_unmatched():
            if isinstance(frame, UnmatchedDetections):
                early.append(build.unmatched(frame))
                continue
            messages = self._messages(frame)
            if not self._sent.count:
                self._await_listeners(messages)
            period = (frame.stamp_ns - previous) / NS_PER_SECOND if previous is not None else 0.0
            is_usable = 0 < period <= _LONGEST_PERIOD or self.settings[ReplaySettings].picture_rate
            period = period if is_usable else _USUAL_PERIOD
            previous = frame.stamp_ns
            # After a delay it goes on at its pace, and does not rush to catch up.
            due = max(due + period / self.settings[ReplaySettings].rate, time.monotonic())
            time.sleep(max(due - time.monotonic(), 0))
            self._wait(lambda: self.is_active)
            for each in (*early, messages):
                self._send(each)
            early.clear()
            self._sent.add(time.monotonic())
        if previous is None:
            raise InputError("The recording has no readable frame: check the input.")
        for each in early:
            self._send(each)

    def _messages(self, frame: Frame) -> dict[str, Any]:
        """In the order in which to send them."""
        options = self.settings[ReplaySettings]
        leap = 0 if self._recording.is_sequence else self._sent.count * _UNRELATED_NS
        header = build.header(frame.stamp_ns + leap, frame.frame_id)
        if frame.frame_id != self._frame_id:
            self._frame_id = frame.frame_id
            self.outputs.advertise(["/tf_static"])
            self.outputs.publish("/tf_static", build.transforms(header, options.camera_height))
        clock = {"/clock": Clock(clock=header.stamp)} if options.clock else {}
        return clock | build.frame(header, frame)

    def _await_listeners(self, messages: dict[str, Any]) -> None:
        # Only what the recording has: the other nodes would wait for a topic that it lacks.
        self.outputs.advertise(messages)
        self._wait(
            lambda: (
                self.outputs.is_wanted(topics.LEFT)
                and all(each.connected for each in self._answers.values())
            ),
            f"Waiting for a node that reads {self.resolve_topic_name(topics.LEFT)}: start "
            "pipeline_node in this namespace, or let it finish loading.",
        )
        time.sleep(_DISCOVERY_SECONDS)
        # On a busy computer, matching can lag the graph. A subscriber of another QoS never matches.
        limit = time.monotonic() + _MATCHING_SECONDS
        heard = [name for name in messages if self.count_subscribers(self.resolve_topic_name(name))]
        self._wait(lambda: all(map(self.outputs.is_wanted, heard)) or time.monotonic() > limit)

    def _send(self, messages: dict[str, Any]) -> None:
        for name, message in messages.items():
            if name not in self.outputs.names:
                self.outputs.advertise([name])
                time.sleep(_DISCOVERY_SECONDS)
            sent = time.monotonic()
            self.outputs.publish(name, message)
            if name in self._answers:
                self._await_answer(self._answers[name], sent)

    def _await_answer(self, answer: AdaptiveSubscription, sent: float) -> None:
        self._wait(lambda: answer.meter.last > sent or time.monotonic() > sent + _ANSWER_SECONDS)
        if answer.meter.last <= sent:
            raise InputError(
                f"No answer came on {answer.name} in {_ANSWER_SECONDS:.0f} s: see the other "
                "nodes' logs."
            )

    def _wait(self, condition: Callable[[], bool], complaint: str = "") -> None:
        began = time.monotonic()
        while not condition():
            if complaint and time.monotonic() - began > SILENT_SECONDS:
                self.diagnostics.note("waiting", complaint)
            time.sleep(_POLL_SECONDS)
