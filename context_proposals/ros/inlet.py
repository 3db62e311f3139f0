"""An input topic that adapts to its publishers, and says why it is silent."""

from __future__ import annotations

import difflib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks

from context_proposals.messages.stamps import NS_PER_SECOND, stamp_ns
from context_proposals.ros.conversion import message_class
from context_proposals.ros.copies import Copies
from context_proposals.ros.health import Meter
from context_proposals.ros.qos import is_latched, is_reliable, mismatch, overriding
from context_proposals.ros.topics import COMPRESSED, topic

# Longer than discovery takes, and than a slow camera's period.
SILENT_SECONDS = 2.0
# The other nodes of a launch file are starting too.
_START_SECONDS = 0.9
# Stamps this far from the ROS clock come from another, and say nothing of latency.
_OTHER_CLOCK_SECONDS = 600
# Messages taken in one go, before the other inputs get their turn.
_MAX_DRAIN = 200


@dataclass(frozen=True)
class _Plan:
    """One subscription."""

    name: str
    kind: str
    reliable: bool
    latched: bool = False


class Inlet:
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
        self.meter = Meter()
        self.resolved = node.resolve_topic_name(name)
        self._node = node
        self._deliver = deliver
        self._topic = topic(name)
        self._overrides = overriding(node, name, "subscription")
        self._subscriptions: dict[_Plan, Any] = {}
        self._publishers: list[Any] = []
        self._source = name
        self._since = time.monotonic() + _START_SECONDS
        node.inlets.append(self)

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
        if not self.enabled or (was_alone and self._publishers):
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
            return (
                f"{self.resolved} carries {_kind(self._publishers[0])}: remap it to a topic of "
                f"{' or '.join(self._topic.kinds)}."
            )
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

    def take_waiting(self) -> None:
        """Deliver what must not queue behind the other inputs."""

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
        return [each for each in self._publishers if _kind(each) in self._topic.kinds]

    def _plans(self) -> list[_Plan]:
        usable = self._usable()
        if not usable:
            return list(self._subscriptions) or [_Plan(self.name, self._topic.kinds[0], True)]
        reliable = all(is_reliable(each.qos_profile) for each in usable)
        latched = self._topic.latched and all(is_latched(each.qos_profile) for each in usable)
        return [_Plan(self._source, _kind(usable[0]), reliable, latched)]

    def _subscribe(self, plan: _Plan) -> Any:
        return self._create(plan, self._receive, raw=False)

    def _create(self, plan: _Plan, callback: Callable[[Any], None], raw: bool) -> Any:
        qos = QoSProfile(
            depth=self._topic.depth,
            reliability=(
                ReliabilityPolicy.RELIABLE if plan.reliable else ReliabilityPolicy.BEST_EFFORT
            ),
            durability=(
                DurabilityPolicy.TRANSIENT_LOCAL if plan.latched else DurabilityPolicy.VOLATILE
            ),
        )
        return self._node.create_subscription(
            message_class(plan.kind),
            plan.name,
            callback,
            qos,
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            qos_overriding_options=self._overrides if plan.name == self.name else None,
            raw=raw,
        )

    def _receive(self, message: Any) -> None:
        for inlet in self._node.inlets:
            inlet.take_waiting()
        self.note_stamp(stamp_ns(message.header))
        with self._node.health.guard(self.resolved):
            self._deliver(message)

    def _mismatch(self) -> str:
        reasons = [
            mismatch(publisher.qos_profile, subscription.qos_profile)
            for publisher in self._usable()
            for subscription in self._subscriptions.values()
        ]
        return reasons[0] if reasons and all(reasons) else ""

    def _remedy(self) -> str:
        ours = {self._node.resolve_topic_name(each.name) for each in self._node.outlets}
        ours |= {each.resolved for each in self._node.inlets}
        others = [
            name
            for name, kinds in self._node.get_topic_names_and_types()
            if name not in ours
            and kinds[0].replace("/msg/", "/") in self._topic.kinds
            and self._node.count_publishers(name)
        ]
        close = difflib.get_close_matches(self.resolved, others, n=2, cutoff=0.5)
        return (
            f"start it, or remap the topic{', perhaps to ' if close else ''}{' or '.join(close)}."
        )


class LosslessInlet(Inlet):
    """Delivers every message once, as serialised bytes, with the seconds for which DDS held it.

    Subscribing anew would lose the messages in between. So while the publishers are unknown or
    differ, it holds a reliable and a best-effort subscription together.
    """

    def __init__(
        self, node: Any, name: str, deliver: Callable[[bytes, float], None], without: str = ""
    ) -> None:
        super().__init__(node, name, deliver, without)
        self._copies = Copies()
        self._reliable_works = False

    def take_waiting(self) -> None:
        for plan in self._subscriptions:
            self._drain(plan)

    def refresh(self) -> None:
        super().refresh()
        if not any(is_reliable(each.qos_profile) for each in self._publishers):
            self._reliable_works = False
            # An empty graph says nothing: messages can arrive before it shows their publisher.
            if self._publishers:
                self._copies = Copies()

    def _plans(self) -> list[_Plan]:
        reliable, lossy = (_Plan(self.name, self._topic.kinds[0], mode) for mode in (True, False))
        usable = self._usable()
        settled = (
            self._reliable_works and usable and all(is_reliable(p.qos_profile) for p in usable)
        )
        overridden = bool(self._overrides.policy_kinds)
        return [reliable] if settled or overridden else [reliable, lossy]

    def _subscribe(self, plan: _Plan) -> Any:
        def receive(message: bytes) -> None:
            self._accept(message, plan, 0.0)  # Humble tells a callback nothing of the time.
            self._drain(plan)

        return self._create(plan, receive, raw=True)

    def _drain(self, plan: _Plan) -> None:
        """The executor takes one message a topic each round, which a burst would outrun."""
        subscription = self._subscriptions[plan]
        for _ in range(_MAX_DRAIN):
            with subscription.handle:
                taken = subscription.handle.take_message(subscription.msg_type, True)
            if taken is None:
                return
            message, received = taken[0], taken[1]["received_timestamp"]
            held = (time.time_ns() - received) / NS_PER_SECOND if received else 0.0
            self._accept(message, plan, max(held, 0.0))

    def _accept(self, message: bytes, plan: _Plan, held: float) -> None:
        self._reliable_works |= plan.reliable
        if self._copies.is_new(
            message, plan.reliable, time.monotonic(), len(self._subscriptions) > 1
        ):
            with self._node.health.guard(self.resolved):
                self._deliver(message, held)


def _kind(publisher: Any) -> str:
    return str(publisher.topic_type).replace("/msg/", "/")
