"""message_filters' synchronizer, made to cope with optional inputs and with time that jumps."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from message_filters import ApproximateTimeSynchronizer, SimpleFilter
from rclpy.duration import Duration

from context_proposals.messages.stamps import NS_PER_SECOND, stamp_ns, stereo_gap_ns
from context_proposals.ros.frame_cache import CachedFrame

# Messages of one topic that may await their partners.
QUEUE = 12
_IMAGE, _PARTNER = 0, 1


class Partner:
    """Matches one topic, such as the right image, to the image that starts each frame.

    Attributes:
        is_expected: whether anything publishes the topic. If not, no frame waits for it.
        unmatched_since: when the first image since the last match arrived.
        last: the stamp and the arrival of the last image and of the last own message.
    """

    def __init__(self, slop: float, is_expected: Callable[[], bool]) -> None:
        """`slop` is in seconds; 0 follows the camera's period."""
        self.is_expected = is_expected
        self.unmatched_since = math.inf
        self.last: dict[int, tuple[int, float]] = {}
        self._slop = slop
        self._stamp_steps: deque[int] = deque(maxlen=QUEUE)
        self._periods = [math.inf, math.inf]
        self._matches: list[tuple[Any, Any]] = []
        self._restart()

    def add(self, side: int, message: Any, now: float) -> list[tuple[Any, Any]]:
        """The (image, own message) pairs that this message completes."""
        stamp = stamp_ns(message.header)
        if side in self.last:
            if self._is_stale(side, stamp, now):
                self._restart()
            self._stamp_steps.append(stamp - self.last[side][0])
            self._periods[side] = now - self.last[side][1]
        self.last[side], self._heard[side] = (stamp, now), True
        if side == _IMAGE:
            self.unmatched_since = min(self.unmatched_since, now)
        slop_ns = round(self._slop * NS_PER_SECOND) or stereo_gap_ns(self._stamp_steps)
        self._synchronizer.slop = Duration(nanoseconds=slop_ns + 1)  # Its bound is exclusive.
        self._inputs[side].signalMessage(message)
        matches, self._matches = self._matches, []
        if matches:
            self.unmatched_since = math.inf
        return matches

    def _is_stale(self, side: int, stamp: int, now: float) -> bool:
        """Whether the synchronizer holds messages that it must not match with this one."""
        own_stamp, own_time = self.last[side]
        if stamp != own_stamp:
            # It discards its lowest stamps first, so it would starve after a jump back.
            return stamp < own_stamp and self._heard[side]
        # Only the time of arrival tells frames with one stamp apart. Without this, one lost
        # message would shift every later pair by a frame.
        _, other_time = self.last.get(1 - side, (0, now))
        return now - other_time > min(now - own_time, self._periods[1 - side]) / 2

    def _restart(self) -> None:
        # Which sides have spoken since: the other side's first message repeats the same jump.
        self._heard = [False, False]
        self._inputs = [SimpleFilter(), SimpleFilter()]
        self._synchronizer = ApproximateTimeSynchronizer(self._inputs, QUEUE, self._slop)
        # Some versions keep their lock if the callback raises, so it only takes note.
        self._synchronizer.registerCallback(lambda *pair: self._matches.append(pair))


class FrameSynchronizer:
    """A frame leaves when it is complete, or without a partner that is `wait` seconds late.

    Once a partner has been missing that long no frame waits for it, until it matches again.
    """

    def __init__(self, release: Callable[[CachedFrame], None], wait: float) -> None:
        self.partners: dict[str, Partner] = {}
        self.waiting: deque[CachedFrame] = deque()
        self.dropped = 0
        self._release = release
        self._wait = wait

    def add_image(self, image: Any, now: float) -> None:
        frame = CachedFrame(image, now)
        self.dropped += len(self.waiting) == QUEUE
        self.waiting = deque([*self.waiting, frame][-QUEUE:])
        for topic in self.partners:
            # Not the frame itself, which a silent partner's synchronizer would keep in memory.
            self._add(topic, _IMAGE, SimpleNamespace(header=image.header), now)
        self.advance(now)

    def add_partner(self, topic: str, message: Any, now: float) -> None:
        self._add(topic, _PARTNER, message, now)
        self.advance(now)

    def advance(self, now: float) -> None:
        """Release the newest frame that need not wait, and drop those before it."""
        awaited = {
            topic
            for topic, partner in self.partners.items()
            if now - partner.unmatched_since <= self._wait and partner.is_expected()
        }
        due = [
            at
            for at, frame in enumerate(self.waiting)
            if awaited <= frame.others.keys() or now - frame.arrived > self._wait
        ]
        if due:
            self.dropped += due[-1]
            self._release([self.waiting.popleft() for _ in range(due[-1] + 1)][-1])

    def stamp_offset(self, topic: str, now: float, patience: float) -> float | None:
        """The seconds between the latest stamps, if both sides arrive and have long not matched."""
        partner = self.partners[topic]
        if len(partner.last) < 2:
            return None
        stamps, times = zip(*partner.last.values(), strict=True)
        unmatched = min(times) - partner.unmatched_since
        if now - min(times) > patience or unmatched <= max(self._wait, patience / 2):
            return None
        return abs(stamps[0] - stamps[1]) / NS_PER_SECOND

    def _add(self, topic: str, side: int, message: Any, now: float) -> None:
        for image, partner in self.partners[topic].add(side, message, now):
            for frame in self.waiting:
                if frame.header is image.header:
                    frame.others[topic] = partner
