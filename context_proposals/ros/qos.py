"""Users' QoS overrides, and why two profiles cannot talk."""

from __future__ import annotations

from typing import Any

from rclpy.qos import DurabilityPolicy, QoSPolicyKind, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

from context_proposals.core.errors import InputError

_CHOICES = {
    QoSPolicyKind.RELIABILITY: ("reliable", "best_effort"),
    QoSPolicyKind.DURABILITY: ("volatile", "transient_local"),
    QoSPolicyKind.HISTORY: ("keep_last", "keep_all"),
    QoSPolicyKind.DEPTH: range(1, 100_000),
}


def overriding(node: Any, name: str, side: str) -> QoSOverridingOptions:
    """Only the policies that the user set: rclpy would pin the others to their first value."""
    prefix = f"qos_overrides.{node.resolve_topic_name(name)}.{side}"
    given = node.get_parameters_by_prefix(prefix)
    policies = [policy for policy in _CHOICES if policy.name.lower() in given]
    for policy in policies:
        key, choices = policy.name.lower(), _CHOICES[policy]
        if given[key].value not in choices:
            remedy = " or ".join(choices) if isinstance(choices, tuple) else "a whole number"
            raise InputError(f"{prefix}.{key} is {given[key].value!r:.60}: give {remedy}.")
    return QoSOverridingOptions(policies)


def is_reliable(qos: Any) -> bool:
    return bool(qos.reliability != ReliabilityPolicy.BEST_EFFORT)


def is_latched(qos: Any) -> bool:
    return bool(qos.durability == DurabilityPolicy.TRANSIENT_LOCAL)


def mismatch(offered: Any, requested: Any) -> str:
    """Why a publisher's profile does not satisfy a subscription's, or ""."""
    if is_reliable(requested) and not is_reliable(offered):
        return "the publisher is best effort and the subscription reliable"
    if is_latched(requested) and not is_latched(offered):
        return "the publisher is volatile and the subscription transient local"
    return ""
