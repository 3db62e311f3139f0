"""Gathers the messages of one frame: a leading one, and whichever partners come in time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import message_filters

from context_proposals.messages.stamps import stamp_ns

# Messages of one topic that may await their partners.
QUEUE = 12


@dataclass(eq=False)
class Bundle:
    """The messages of one frame, by topic. `arrived` is in `time.monotonic` seconds."""

    header: Any
    arrived: float
    messages: dict[str, Any] = field(default_factory=dict)


class Partner:
    """Matches one topic to the leading one.

    Attributes:
        connected: whether anything publishes the topic. If not, no frame waits for it.
        unmatched_since: when the first leading message since the last match arrived.
        last: the stamp and the arrival of the last leading (True) and own (False) message.
    """

    def __init__(self, slop: float) -> None:
        self.connected = True
        self.unmatched_since = math.inf
        self.last: dict[bool, tuple[int, float]] = {}
        self._periods = {True: math.inf, False: math.inf}
        self._slop = slop
        self._matches: list[tuple[Bundle, Bundle]] = []
        self._restart()

    def add(self, bundle: Bundle, leading: bool) -> None:
        stamp, now = stamp_ns(bundle.header), bundle.arrived
        if self._is_stale(stamp, now, leading):
            self._restart()
        if leading in self.last:
            self._periods[leading] = now - self.last[leading][1]
        self.last[leading] = (stamp, now)
        self._heard[leading] = True
        if leading:
            self.unmatched_since = min(self.unmatched_since, now)
        self._inputs[leading].signalMessage(bundle)
        while self._matches:
            leader, own = self._matches.pop()
            leader.messages.update(own.messages)
            self.unmatched_since = math.inf

    def _is_stale(self, stamp: int, now: float, leading: bool) -> bool:
        """Whether the synchronizer holds messages that it must not match with this one."""
        if leading not in self.last:
            return False
        own_stamp, own_time = self.last[leading]
        if stamp != own_stamp:
            # It discards its lowest stamps first, so it would starve after a jump back.
            return stamp < own_stamp and self._heard[leading]
        # Only the time of arrival tells frames with one stamp apart. Without this, one lost
        # message would shift every later pair by a frame.
        _, other_time = self.last.get(not leading, (0, now))
        return now - other_time > min(now - own_time, self._periods[not leading]) / 2

    def _restart(self) -> None:
        # Which sides have spoken since: the other side's first message repeats the same jump.
        self._heard = {True: False, False: False}
        self._inputs = {side: message_filters.SimpleFilter() for side in (True, False)}
        synchronizer = message_filters.ApproximateTimeSynchronizer(
            list(self._inputs.values()), QUEUE, self._slop
        )
        # Some versions keep their lock if the callback raises, so it only takes note.
        synchronizer.registerCallback(lambda *pair: self._matches.append(pair))


class Pairing:
    """A frame leaves when it is complete, or without a partner that is `wait` seconds late.

    Once a partner has been missing that long no frame waits for it, until it matches again.
    """

    def __init__(self, release: Callable[[Bundle], None], wait: float) -> None:
        self.partners: dict[str, Partner] = {}
        self.dropped = 0
        self._release = release
        self._wait = wait
        self._waiting: deque[Bundle] = deque()

    def lead(self, topic: str, message: Any, now: float) -> None:
        bundle = Bundle(message.header, now, {topic: message})
        self._waiting.append(bundle)
        if len(self._waiting) > QUEUE:
            self._take()
            self.dropped += 1
        for partner in self.partners.values():
            partner.add(bundle, leading=True)
        self.advance(now)

    def follow(self, topic: str, message: Any, now: float) -> None:
        self.partners[topic].add(Bundle(message.header, now, {topic: message}), leading=False)
        self.advance(now)

    def advance(self, now: float) -> None:
        """Release the newest frame that need not wait, and drop those before it."""
        awaited = {
            topic
            for topic, partner in self.partners.items()
            if partner.connected and not self.has_given_up(topic, now)
        }
        due = [
            at
            for at, bundle in enumerate(self._waiting)
            if awaited <= bundle.messages.keys() or now - bundle.arrived > self._wait
        ]
        if due:
            self.dropped += due[-1]
            self._release([self._take() for _ in range(due[-1] + 1)][-1])

    def has_given_up(self, topic: str, now: float) -> bool:
        return now - self.partners[topic].unmatched_since > self._wait

    def _take(self) -> Bundle:
        """The oldest frame. A synchronizer may hold on to the original, which is left empty."""
        bundle = self._waiting.popleft()
        messages, bundle.messages = bundle.messages, {}
        return Bundle(bundle.header, bundle.arrived, messages)
