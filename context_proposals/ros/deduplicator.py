"""One stream of messages from two subscriptions that may both deliver each of them."""

from __future__ import annotations

from collections import deque

# A second copy follows within a retransmission, which can await Fast DDS's 3 s heartbeat. Much
# longer, and a short bag's next loop could be taken for copies.
TWIN_SECONDS = 4.0


class Deduplicator:
    """Tells the second copy of a message from a second message with the same bytes."""

    def __init__(self) -> None:
        self._times: deque[float] = deque()
        self._singles: deque[tuple[int, bool]] = deque()

    def is_new(self, message: bytes, reliable: bool, now: float, has_twin: bool = True) -> bool:
        """`has_twin` is whether the other subscription may yet deliver this message."""
        while self._times and now - self._times[0] > TWIN_SECONDS:
            self._times.popleft()
            self._singles.popleft()
        twin = (hash(message), not reliable)
        if twin in self._singles:
            at = self._singles.index(twin)
            del self._times[at], self._singles[at]
            return False
        if has_twin:
            self._times.append(now)
            self._singles.append((hash(message), reliable))
        return True
