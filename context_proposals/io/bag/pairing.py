"""Gathers the messages that belong to each left image, holding only a short window of the bag."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from context_proposals.messages.stamps import is_same_frame, stereo_gap_ns

# How long after their image detections may be recorded: a slow detector answers frames late.
WINDOW_NS = 3_000_000_000
# How long before or after the left image any other message of its moment may be recorded.
LEAD_NS = 1_000_000_000
# The window is cut short before it holds more. KITTI's colour pair fills this in 7 s.
WINDOW_BYTES = 200_000_000
WINDOW_MESSAGES = 2000

PARTNERS = ("right", "depth")
LATCHED = ("left_info", "right_info", "label_info")


@dataclass(eq=False)
class Entry:
    """A message with its role (a field of `Topics`), its times in nanoseconds and its bytes."""

    role: str
    stamp_ns: int
    recorded_ns: int
    size: int
    message: Any

    def after(self, other: Entry) -> int:
        """By their stamps or, if either has none, by when they were recorded."""
        if self.stamp_ns and other.stamp_ns:
            return self.stamp_ns - other.stamp_ns
        return self.recorded_ns - other.recorded_ns


@dataclass(eq=False)
class Moment:
    """A left image, the message of each other role that goes with it, and its detection arrays."""

    left: Entry
    others: dict[str, Any] = field(default_factory=dict)
    detections: list[Any] = field(default_factory=list)

    @property
    def stamp_ns(self) -> int:
        return self.left.stamp_ns or self.left.recorded_ns


class Pairing:
    """Turns entries in the order of recording into moments.

    `on_unmatched` is given each detection array that belongs to none.

    Attributes:
        unmatched: by role, messages that belong to no left image.
    """

    def __init__(
        self, has_detector: bool = True, on_unmatched: Callable[[Entry], None] = lambda _: None
    ) -> None:
        self._has_detector, self._on_unmatched = has_detector, on_unmatched
        self.unmatched: Counter[str] = Counter()
        self._lefts: deque[Entry] = deque()
        self._others: list[Entry] = []
        self._latched: dict[str, Any] = {}
        self._previous: Entry | None = None

    def moments(self, entries: Iterable[Entry]) -> Iterator[Moment]:
        for entry in entries:
            (self._lefts if entry.role == "left" else self._others).append(entry)
            while self._lefts or self._others:
                oldest = self._lefts[0] if self._lefts else self._others[0]
                if self._may_wait(oldest, entry.recorded_ns - oldest.recorded_ns):
                    break
                if self._lefts:
                    yield self._next_moment()
                else:
                    self._discard(oldest)
        while self._lefts:
            yield self._next_moment()
        while self._others:
            self._discard(self._others[0])

    def _may_wait(self, oldest: Entry, waited_ns: int) -> bool:
        held = [*self._lefts, *self._others]
        if len(held) > WINDOW_MESSAGES or sum(entry.size for entry in held) > WINDOW_BYTES:
            return False
        if waited_ns <= LEAD_NS:
            return True
        answered = any(_same_stamp(entry, oldest) for entry in self._held("detections"))
        return self._has_detector and not answered and waited_ns <= WINDOW_NS

    def _next_moment(self) -> Moment:
        left = self._lefts.popleft()
        following = self._lefts[0] if self._lefts else None
        skew = stereo_gap_ns(left.after(other) for other in (self._previous, following) if other)
        moment = Moment(left)
        for role in PARTNERS:
            if near := [e for e in self._held(role) if abs(e.after(left)) <= skew]:
                best = min(near, key=lambda entry: abs(entry.after(left)))
                if self._is_nearest(left, best):
                    moment.others[role] = self._take(best)
        for role in LATCHED:
            for entry in self._held(role):
                if entry.recorded_ns <= left.recorded_ns or abs(entry.after(left)) <= skew:
                    self._latched[role] = self._take(entry)
        moment.others |= self._latched
        moment.detections = [
            self._take(entry)
            for entry in self._held("detections")
            if _same_stamp(entry, left) and self._is_nearest(left, entry)
        ]
        for stale in [entry for entry in self._others if self._is_stale(entry, left)]:
            self._discard(stale)
        self._previous = left
        return moment

    def _is_stale(self, entry: Entry, left: Entry) -> bool:
        """Detections of a lost image go in its place, where the tracks may still know them."""
        return left.recorded_ns - entry.recorded_ns > LEAD_NS or (
            entry.role == "detections"
            and self._previous is not None
            and self._previous.stamp_ns < entry.stamp_ns < left.stamp_ns
            and not any(_same_stamp(entry, later) for later in self._lefts)
        )

    def _is_nearest(self, left: Entry, entry: Entry) -> bool:
        """Of the left images with one stamp, whether this was recorded nearest to the entry."""
        twins = [other for other in self._lefts if other.stamp_ns == left.stamp_ns != 0]
        wait = abs(entry.recorded_ns - left.recorded_ns)
        return all(wait <= abs(entry.recorded_ns - twin.recorded_ns) for twin in twins)

    def _held(self, role: str) -> list[Entry]:
        return [entry for entry in self._others if entry.role == role]

    def _take(self, entry: Entry) -> Any:
        self._others.remove(entry)
        return entry.message

    def _discard(self, entry: Entry) -> None:
        message = self._take(entry)
        if entry.role in LATCHED:
            self._latched[entry.role] = message
        else:
            self.unmatched[entry.role] += 1
            if entry.role == "detections":
                self._on_unmatched(entry)


def _same_stamp(detections: Entry, left: Entry) -> bool:
    return is_same_frame(detections.stamp_ns, left.stamp_ns)
