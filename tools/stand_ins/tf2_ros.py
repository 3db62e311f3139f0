"""A stand-in for ROS 2's tf2_ros, which has no wheel. Never installed on a robot.

It has upstream's names, but finds only a direct transform that is static or has the very stamp.
"""

from __future__ import annotations

import time
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from tf2_msgs.msg import TFMessage

_CACHE_NS = 10**10


class TransformException(Exception):
    """The frames are not connected at that time."""


class Buffer:
    def __init__(self) -> None:
        self._known: dict[tuple[str, str, int | None], Any] = {}
        self._newest = 0

    def clear(self) -> None:
        """The static transforms stay."""
        self._known = {key: each for key, each in self._known.copy().items() if key[2] is None}
        self._newest = 0

    def set_transform(self, transform: Any, authority: str) -> None:
        stamp = Time.from_msg(transform.header.stamp).nanoseconds
        if stamp >= self._newest - _CACHE_NS:  # Upstream warns of TF_OLD_DATA.
            self._known[transform.header.frame_id, transform.child_frame_id, stamp] = transform
            self._newest = max(stamp, self._newest)

    def set_transform_static(self, transform: Any, authority: str) -> None:
        self._known[transform.header.frame_id, transform.child_frame_id, None] = transform

    def lookup_transform(self, target: str, source: str, when: Time, timeout: Any) -> Any:
        for wait in (0, timeout.nanoseconds / 1e9):
            time.sleep(wait)
            for stamp in (when.nanoseconds, None):
                if found := self._known.get((target, source, stamp)):
                    return found
        raise TransformException(f"{target} and {source} are not connected")


class TransformListener:
    def __init__(self, buffer: Buffer, node: Any) -> None:
        latched = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        for topic, add, qos in (
            ("/tf", buffer.set_transform, 100),
            ("/tf_static", buffer.set_transform_static, latched),
        ):
            node.create_subscription(
                TFMessage, topic, lambda m, add=add: [add(t, "") for t in m.transforms], qos
            )
