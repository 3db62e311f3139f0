"""An input topic that adapts to its publishers, and says why it is silent."""

from __future__ import annotations

import difflib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from rclpy.subscription import Subscription, SubscriptionEventCallbacks

from context_proposals.messages.stamps import NS_PER_SECOND, stamp_ns
from context_proposals.ros.conversion import is_installed, message_class
from context_proposals.ros.deduplicator import Deduplicator
from context_proposals.ros.diagnostics import RateMeter
from context_proposals.ros.qos import is_latched, is_reliable, mismatch, overriding, profile
from context_proposals.ros.topics import COMPRESSED, topic

# Longer than discovery takes, and than a slow camera's period.
SILENT_SECONDS = 2.0
# The other nodes of a launch file are starting too.
_START_SECONDS = 0.9
# Stamps this far from the ROS clock come from another, and say nothing of latency.
_OTHER_CLOCK_SECONDS = 600


@dataclass(frozen=True)
class _Plan:
    """One subscription."""

    name: str
    kind: str
    reliable: bool
    latched: bool = False


class AdaptiveSubscription:
    """Follows its publishers' reliability, durability and type, and finds `<topic>/compressed`.

    Attributes:
        enabled: whether to subscribe at all.
        without: what the lack of this input costs. Empty if silence is never a fault.
        is_needed: whether silence is a fault at present.
    """

    def __init__(
        self, node: Any, name: str, deliver: Callable[..., None], without: str = ""
    ) -> None:
        self.name = name
        self.without = without
        self.enabled = self.is_needed = True
        self.meter = RateMeter()
        self.resolved = node.resolve_topic_name(name)
        self._node = node
        self._deliver = deliver
        self._topic = topic(name)
        self._kinds = list(filter(is_installed, self._topic.kinds))
        self._overrides = overriding(node, name, "subscription")
        self._subscriptions: dict[_Plan, Any] = {}
        self._publishers: list[Any] = []
        self._source = name
        self._since = time.monotonic() + _START_SECONDS
        node.inputs.append(self)

    @property
    def connected(self) -> bool:
        return self.enabled and bool(self._usable())

    def is_expected(self) -> bool:
        """As `connected`, but it also sees a publisher that is newer than the last `refresh`."""
        if self.enabled and not self._publishers and self._node.count_publishers(self.resolved):
            self._source, self._publishers = self._find_publishers()
        return self.connected

    def refresh(self) -> None:
        """Look at the graph, and subscribe anew if the publishers have changed."""
        was_alone = not self._publishers
        self._source, self._publishers = self._find_publishers()
        plans = self._plans() if self.enabled else []
        # A publisher, such as replay_node, may be waiting for this node to become active.
        is_early = self.connected and not (self._node.is_active or self._mismatch())
        if not self.enabled or (was_alone and self._publishers) or is_early:
            self._since = time.monotonic()
        for plan in [plan for plan in self._subscriptions if plan not in plans]:
            self._node.destroy_subscription(self._subscriptions.pop(plan))
        for plan in plans:
            if plan not in self._subscriptions:
                self._subscriptions[plan] = self._subscribe(plan)

    def fault(self, now: float) -> str:
        """Why nothing arrives, or ""."""
        if not self.enabled or now - max(self.meter.last, self._since) < SILENT_SECONDS:
            return ""
        if self._publishers and not self._usable():
            kind = _kind(self._publishers[0])
            remedy = f"remap it to a topic of {' or '.join(self._topic.kinds)}"
            if kind in self._topic.kinds:
                remedy = f"source the workspace that has {kind.split('/')[0]}, and start again"
            return f"{self.resolved} carries {kind}: {remedy}."
        if reason := self._mismatch():
            return f"QoS mismatch on {self.resolved} ({reason}): remove its qos_overrides."
        if not (self.without and self.is_needed) or (self._topic.latched and self.meter.count):
            return ""
        if not self._publishers:
            return f"No publisher on {self.resolved}, so {self.without}: {self._remedy()}"
        return (
            f"No messages on {self.resolved}, though it has a publisher, so {self.without}: "
            "check that publisher and the link to it."
        )

    def note_stamp(self, stamp: int) -> None:
        """Count a message, and its age by the ROS clock."""
        age = (self._node.get_clock().now().nanoseconds - stamp) / NS_PER_SECOND
        self.meter.add(time.monotonic(), age if abs(age) < _OTHER_CLOCK_SECONDS else math.nan)

    def _find_publishers(self) -> tuple[str, list[Any]]:
        names = [self.name]
        if COMPRESSED in self._topic.kinds:
            names += [f"{self.resolved}/compressed", f"{self.resolved}/compressedDepth"]
        for name in names:
            if publishers := self._node.get_publishers_info_by_topic(name):
                return name, publishers
        return self.name, []

    def _usable(self) -> list[Any]:
        return [each for each in self._publishers if _kind(each) in self._kinds]

    def _plans(self) -> list[_Plan]:
        usable = self._usable()
        if not usable:
            return list(self._subscriptions) or [_Plan(self.name, self._topic.kinds[0], True)]
        reliable = all(is_reliable(each.qos_profile) for each in usable)
        latched = self._topic.latched and all(is_latched(each.qos_profile) for each in usable)
        return [_Plan(self._source, _kind(usable[0]), reliable, latched)]

    def _subscribe(self, plan: _Plan) -> Any:
        return self._create(plan, self._receive, raw=False)

    def _create(self, plan: _Plan, callback: Callable[..., None], raw: bool) -> Any:
        return self._node.create_subscription(
            message_class(plan.kind),
            plan.name,
            callback,
            profile(self._topic.depth, reliable=plan.reliable, latched=plan.latched),
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            qos_overriding_options=self._overrides if plan.name == self.name else None,
            raw=raw,
        )

    def _receive(self, message: Any) -> None:
        self.note_stamp(stamp_ns(message.header))
        with self._node.diagnostics.guard(self.resolved):
            self._deliver(message)

    def _mismatch(self) -> str:
        reasons = [
            mismatch(publisher.qos_profile, subscription.qos_profile)
            for publisher in self._usable()
            for subscription in self._subscriptions.values()
        ]
        return reasons[0] if reasons and all(reasons) else ""

    def _remedy(self) -> str:
        ours = set(map(self._node.resolve_topic_name, self._node.outputs.names))
        ours |= {each.resolved for each in self._node.inputs}
        others = [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if name not in ours
            and kinds[0].replace("/msg/", "/") in self._topic.kinds
            and self._node.count_publishers(name)
        ]
        # Another robot's topic has nearly the same name, so this namespace goes first.
        namespace = f"{self._node.get_namespace().rstrip('/')}/"
        closest = partial(difflib.get_close_matches, self.resolved, n=2, cutoff=0.5)
        close = closest([name for name in others if name.startswith(namespace)]) or closest(others)
        return (
            f"start it, or remap the topic{', perhaps to ' if close else ''}{' or '.join(close)}."
        )


class LosslessSubscription(AdaptiveSubscription):
    """Delivers every message once, as serialised bytes, with its type and its age in seconds.

    Subscribing anew would lose the messages in between. So while the publishers are unknown or
    differ, it holds a reliable and a best-effort subscription together.
    """

    def __init__(
        self, node: Any, name: str, deliver: Callable[[bytes, str, float], None], without: str = ""
    ) -> None:
        super().__init__(node, name, deliver, without)
        self._deduplicator = Deduplicator()
        self._reliable_works = False

    def refresh(self) -> None:
        super().refresh()
        if not any(is_reliable(each.qos_profile) for each in self._publishers):
            self._reliable_works = False
            # An empty graph says nothing: messages can arrive before it shows their publisher.
            if self._publishers:
                self._deduplicator = Deduplicator()

    def _plans(self) -> list[_Plan]:
        usable, before = self._usable(), next(iter(self._subscriptions), None)
        kind = _kind(usable[0]) if usable else before.kind if before else self._kinds[0]
        reliable, lossy = (_Plan(self.name, kind, mode) for mode in (True, False))
        settled = (
            self._reliable_works and usable and all(is_reliable(p.qos_profile) for p in usable)
        )
        overridden = bool(self._overrides.policy_kinds)
        return [reliable] if settled or overridden else [reliable, lossy]

    def _subscribe(self, plan: _Plan) -> Any:
        def receive(message: bytes, info: Any) -> None:
            received = info["received_timestamp"] if info else 0
            age = max(time.time_ns() - received, 0) / NS_PER_SECOND if received else 0.0
            self._reliable_works |= plan.reliable
            has_twin = len(self._subscriptions) > 1
            if self._deduplicator.is_new(message, plan.reliable, time.monotonic(), has_twin):
                with self._node.diagnostics.guard(self.resolved):
                    self._deliver(message, plan.kind, age)

        # Humble cannot tell a callback how long DDS held its message.
        callback = receive if hasattr(Subscription, "CallbackType") else partial(receive, info=None)
        return self._create(plan, callback, raw=True)


def _kind(publisher: Any) -> str:
    return str(publisher.topic_type).replace("/msg/", "/")
