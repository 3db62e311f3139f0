"""The benchmark's camera and listener, which is here because only `ros` imports ROS."""

from __future__ import annotations

import itertools
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.serialization import deserialize_message
from std_msgs.msg import Header

from context_proposals.core.boxes import Boxes
from context_proposals.core.frame import Frame
from context_proposals.messages.stamps import stamp_ns
from context_proposals.ros import topics
from context_proposals.ros.conversion import build, message_class

_HEADER_BYTES = 256


class Probe:
    """Publishes the frames, and notes when each answer arrives without unpacking it."""

    def __init__(self, frames: Sequence[Frame], namespace: str, also: Sequence[str]) -> None:
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context)
        self._node = rclpy.create_node("camera", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self._node)
        self._header = build.header(0, "camera")
        messages = [
            build.frame(self._header, replace(frame, detections=frame.detections or Boxes.empty()))
            for frame in frames
        ]
        self._messages = itertools.cycle(messages)
        self._publishers = {
            name: self._node.create_publisher(_class_of(name), name, topics.topic(name).depth)
            for name in set().union(*messages)
        }
        outputs = ["proposals", topics.FILTERED, topics.REJECTED, *also]
        if all(frame.camera and frame.right is not None for frame in frames):
            outputs.append("points2")
        self.arrivals: dict[str, dict[int, float]] = {name: {} for name in outputs}
        for name in outputs:
            self._node.create_subscription(
                _class_of(name), name, partial(self._note, name), 5, raw=True
            )

    def close(self) -> None:
        self._executor.shutdown()
        self._node.destroy_node()
        rclpy.shutdown(context=self._context)

    def feed(self, count: int, rate_hz: float) -> dict[int, float]:
        """When each stamp was sent."""
        sent, began = {}, time.monotonic()
        for number in range(1, count + 1):
            # Every message shares this one header.
            self._header.stamp = self._node.get_clock().now().to_msg()
            sent[stamp_ns(self._header)] = time.monotonic()
            for name, message in next(self._messages).items():
                with suppress(RuntimeError):  # Refused by DDS, the frame counts as unanswered.
                    self._publishers[name].publish(message)
            self.spin(began + number / rate_hz)
        return sent

    def spin(self, until: float, is_done: Callable[[], bool] = lambda: False) -> None:
        while (left := until - time.monotonic()) > 0 and not is_done():
            self._executor.spin_once(left)

    def has(self, stamp: int) -> bool:
        return all(stamp in times for times in self.arrivals.values())

    def answered(self, stamp: int) -> float:
        return max(times[stamp] for times in self.arrivals.values())

    def _note(self, name: str, message: bytes) -> None:
        header = deserialize_message(message[:_HEADER_BYTES], Header)
        self.arrivals[name][stamp_ns(header)] = time.monotonic()


def _class_of(name: str) -> Any:
    return message_class(topics.topic(name).kinds[0])
