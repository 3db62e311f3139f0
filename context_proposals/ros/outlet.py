"""An output topic, whose messages are built only if somebody listens."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from rclpy.duration import Duration
from rclpy.publisher import PublisherEventCallbacks
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from context_proposals.ros.conversion import message_class
from context_proposals.ros.qos import mismatch, overriding
from context_proposals.ros.topics import topic

# In a burst that fills its history, Fast DDS now and then refuses a message for a moment.
_RETRIES, _RETRY_SECONDS = 5, 0.002


class Outlet:
    """Reliable, with a short history, unless `qos_overrides` parameters say otherwise."""

    def __init__(self, node: Any, name: str) -> None:
        self.name = name
        self._node = node
        declared = topic(name)
        qos = QoSProfile(
            depth=declared.depth,
            reliability=ReliabilityPolicy.RELIABLE,
            durability=(
                DurabilityPolicy.TRANSIENT_LOCAL if declared.latched else DurabilityPolicy.VOLATILE
            ),
        )
        self._publisher = node.create_publisher(
            message_class(declared.kinds[0]),
            name,
            qos,
            # Each event handler is one more thing for the executor to poll at every message.
            event_callbacks=PublisherEventCallbacks(use_default_callbacks=False),
            qos_overriding_options=overriding(node, name, "publisher"),
        )
        node.outlets.append(self)

    @property
    def wanted(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    def send(self, message: Any) -> None:
        """Publish a message, or its serialised bytes."""
        for _ in range(_RETRIES):
            with suppress(RuntimeError):
                return self._publisher.publish(message)
            time.sleep(_RETRY_SECONDS)
        return self._publisher.publish(message)

    def offer(self, make: Callable[[], Any]) -> None:
        if self.wanted:
            self.send(make())

    def drain(self, seconds: float) -> None:
        """Wait until the subscribers have what was sent, as before an exit."""
        self._publisher.wait_for_all_acked(Duration(seconds=seconds))

    def fault(self) -> str:
        """What keeps a subscriber from hearing this topic, or ""."""
        if self.wanted or self.name.startswith("/"):
            return ""
        for subscriber in self._node.get_subscriptions_info_by_topic(self.name):
            if reason := mismatch(self._publisher.qos_profile, subscriber.qos_profile):
                return (
                    f"QoS mismatch on {self._publisher.topic_name} with the subscriber "
                    f"{subscriber.node_name} ({reason}): change its QoS, or set qos_overrides."
                )
        return ""
