"""Users' QoS overrides, and why two profiles cannot talk."""

from __future__ import annotations

from typing import Any

from rclpy.qos import DurabilityPolicy, QoSPolicyKind, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions

from context_proposals.core.errors import InputError

_CHOICES = {
    QoSPolicyKind.RELIABILITY: ("reliable", "best_effort"),
    QoSPolicyKind.DURABILITY: ("volatile", "transient_local"),
    QoSPolicyKind.HISTORY: ("keep_last", "keep_all"),
    QoSPolicyKind.DEPTH: range(1, 100_000),
}


def profile(depth: int, *, reliable: bool, latched: bool) -> QoSProfile:
    return QoSProfile(
        depth=depth,
        reliability=ReliabilityPolicy.RELIABLE if reliable else ReliabilityPolicy.BEST_EFFORT,
        durability=DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE,
    )


def overriding(node: Any, name: str, side: str) -> QoSOverridingOptions:
    """Only the policies that the user set: rclpy would pin the others to their first value."""
    prefix = f"qos_overrides.{node.resolve_topic_name(name)}.{side}"
    given = node.get_parameters_by_prefix(prefix)
    policies = []
    for policy, choices in _CHOICES.items():
        if (key := policy.name.lower()) in given:
            with node.checking_settings():
                if given[key].value not in choices:
                    remedy = (
                        " or ".join(choices) if isinstance(choices, tuple) else "a whole number"
                    )
                    raise InputError(f"{prefix}.{key} is {given[key].value!r:.60}: give {remedy}.")
                policies.append(policy)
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
