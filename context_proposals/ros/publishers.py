"""Output topics, whose messages are built only if somebody listens."""

from __future__ import annotations

import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from rclpy.duration import Duration
from rclpy.publisher import PublisherEventCallbacks

from context_proposals.messages.verdicts import LazyMessages
from context_proposals.ros.conversion import message_class
from context_proposals.ros.qos import mismatch, overriding, profile
from context_proposals.ros.topics import topic

# In a burst that fills its history, Fast DDS now and then refuses a message for a moment.
_RETRIES, _RETRY_SECONDS = 5, 0.002


class LazyPublishers:
    """A node's publishers, by topic. They are reliable, unless `qos_overrides` say otherwise."""

    def __init__(self, node: Any) -> None:
        self._node = node
        self._publishers: dict[str, Any] = {}

    @property
    def names(self) -> list[str]:
        return list(self._publishers)

    def advertise(self, names: Iterable[str]) -> None:
        for name in (name for name in names if name not in self._publishers):
            declared = topic(name)
            self._publishers[name] = self._node.create_publisher(
                message_class(declared.kinds[0]),
                name,
                profile(declared.depth, reliable=True, latched=declared.latched),
                # Each event handler is one more thing for the executor to poll at every message.
                event_callbacks=PublisherEventCallbacks(use_default_callbacks=False),
                qos_overriding_options=overriding(self._node, name, "publisher"),
            )

    def is_wanted(self, *names: str) -> bool:
        """Whether any of these topics is advertised and has a subscriber."""
        advertised = (self._publishers[name] for name in names if name in self._publishers)
        return any(publisher.get_subscription_count() for publisher in advertised)

    def publish(self, name: str, message: Any) -> None:
        """A message, or its serialised bytes."""
        for _ in range(_RETRIES):
            with suppress(RuntimeError):
                return self._publishers[name].publish(message)
            time.sleep(_RETRY_SECONDS)
        return self._publishers[name].publish(message)

    def offer(self, messages: LazyMessages, always: Iterable[str] = ()) -> None:
        """Build and publish those that are wanted. It never raises: a failure is a diagnosis."""
        for name, make in messages.items():
            if name in always or self.is_wanted(name):
                with self._node.diagnostics.guard(name):
                    self.publish(name, make())

    def drain(self, names: Iterable[str], seconds: float) -> None:
        """Wait until the subscribers have what was sent, as before an exit."""
        for name in names:
            self._publishers[name].wait_for_all_acked(Duration(seconds=seconds))

    def fault(self, name: str) -> str:
        """What keeps a subscriber from hearing this topic, or ""."""
        if self.is_wanted(name) or name.startswith("/"):
            return ""
        publisher = self._publishers[name]
        for subscriber in self._node.get_subscriptions_info_by_topic(name):
            if reason := mismatch(publisher.qos_profile, subscriber.qos_profile):
                return (
                    f"QoS mismatch on {publisher.topic_name} with the subscriber "
                    f"{subscriber.node_name} ({reason}): change its QoS, or set qos_overrides."
                )
        return ""
