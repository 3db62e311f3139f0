"""Header stamps as integers."""

from typing import Any

NS_PER_SECOND = 1_000_000_000


def stamp_ns(header: Any) -> int:
    """Nanoseconds; 0 if the sender left the stamp empty."""
    return int(header.stamp.sec) * NS_PER_SECOND + int(header.stamp.nanosec)
